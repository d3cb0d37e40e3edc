#include "node/report.h"

#include "base/timeouts.h"

#define NODE_REPORT MESSAGE_TYPE(SERVICE_NODE, 1)
#define NODE_JUDGE MESSAGE_TYPE(SERVICE_NODE, 2)
#define QUESTION_BYTES_MAX 40
#define VERDICT_BYTES_MAX 80

/* Another node's question, while it waits for the catalog. */
struct order {
	struct node *node;
	struct list link;
	struct peer_request *request;
	struct report_question question;
	struct io_timer timer;
	struct tally *tally;
};

static void put_disk(struct writer *writer, const struct disk_account *disk)
{
	put_u8(writer, disk->condition);
	put_text(writer, disk->path);
	put_text(writer, disk->problem);
	put_uuid(writer, disk->uuid);
	put_u64(writer, disk->capacity_bytes);
	put_u64(writer, disk->used_bytes);
	put_u64(writer, disk->free_bytes);
	put_u64(writer, disk->corrupt_count);
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		put_u64(writer, disk->freshness[group].terms);
		put_u64(writer, disk->freshness[group].sequences);
		put_u64(writer, disk->freshness[group].block_count);
	}
}

static void get_disk(struct reader *reader, struct disk_account *disk)
{
	disk->condition = get_u8(reader);
	reader->failed |= disk->condition < DISK_IS_OK || disk->condition > DISK_IS_BLANK;
	get_text(reader, disk->path, sizeof(disk->path));
	get_text(reader, disk->problem, sizeof(disk->problem));
	disk->uuid = get_uuid(reader);
	disk->capacity_bytes = get_u64(reader);
	disk->used_bytes = get_u64(reader);
	disk->free_bytes = get_u64(reader);
	disk->corrupt_count = get_u64(reader);
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		disk->freshness[group].terms = get_u64(reader);
		disk->freshness[group].sequences = get_u64(reader);
		disk->freshness[group].block_count = get_u64(reader);
	}
}

static void put_cached(struct writer *writer, const struct cache_volume_report *cache)
{
	put_u8(writer, cache->trouble);
	put_u64(writer, cache->dirty_bytes);
	put_u64(writer, cache->oldest_age_ms);
	put_u64(writer, cache->drain_ms);
	put_u64(writer, cache->clean_bytes);
	put_u64(writer, cache->hit_count);
	put_u64(writer, cache->miss_count);
}

static void get_cached(struct reader *reader, struct cache_volume_report *cache)
{
	cache->trouble = get_u8(reader);
	reader->failed |= cache->trouble > CACHE_UNFOLDED;
	cache->dirty_bytes = get_u64(reader);
	cache->oldest_age_ms = get_u64(reader);
	cache->drain_ms = get_u64(reader);
	cache->clean_bytes = get_u64(reader);
	cache->hit_count = get_u64(reader);
	cache->miss_count = get_u64(reader);
}

static void put_volume(struct writer *writer, const struct volume_account *volume)
{
	const struct repair_report *repair = &volume->owned.repair;
	put_u64(writer, volume->id);
	put_u64(writer, volume->owned.used_bytes);
	put_u32(writer, volume->owned.session_count);
	put_u32(writer, repair->pending_groups);
	put_u32(writer, repair->no_space_groups);
	put_uuid(writer, repair->no_space_disk);
	put_u32(writer, repair->damaged_groups);
	put_u64(writer, repair->left_bytes);
	put_cached(writer, &volume->owned.cache);
}

static void get_volume(struct reader *reader, struct volume_account *volume)
{
	struct repair_report *repair = &volume->owned.repair;
	volume->id = get_u64(reader);
	volume->owned.used_bytes = get_u64(reader);
	volume->owned.session_count = get_u32(reader);
	repair->pending_groups = get_u32(reader);
	repair->no_space_groups = get_u32(reader);
	repair->no_space_disk = get_uuid(reader);
	repair->damaged_groups = get_u32(reader);
	repair->left_bytes = get_u64(reader);
	get_cached(reader, &volume->owned.cache);
}

static struct slice encode(struct heap *heap, const struct report *report)
{
	struct writer writer = writer_growing(heap);
	put_text(&writer, report->problem);
	put_u64(&writer, report->moved_bytes);
	put_u64(&writer, report->repaired_count);
	put_u64(&writer, report->lost_count);
	put_u32(&writer, report->disk_count);
	put_u32(&writer, report->volume_count);
	for (uint32_t i = 0; i < report->disk_count; i++)
		put_disk(&writer, &report->disks[i]);
	for (uint32_t i = 0; i < report->volume_count; i++)
		put_volume(&writer, &report->volumes[i]);
	put_u8(&writer, report->ssd != NULL);
	if (report->ssd != NULL)
		put_disk(&writer, report->ssd);
	struct slice data = slice_new(heap, writer.size_bytes);
	memcpy(data.bytes, writer.bytes, writer.size_bytes);
	writer_release(&writer);
	return data;
}

struct report *report_take(struct heap *heap, const struct message *reply)
{
	struct report *report = HEAP_NEW(heap, struct report);
	struct reader reader = reader_of(reply->data.bytes, reply->data.size_bytes);
	get_text(&reader, report->problem, sizeof(report->problem));
	report->moved_bytes = get_u64(&reader);
	report->repaired_count = get_u64(&reader);
	report->lost_count = get_u64(&reader);
	report->disk_count = get_u32(&reader);
	report->volume_count = get_u32(&reader);
	if (reply->status == STATUS_OK && report->disk_count <= MEMBER_DISKS_MAX &&
	    report->volume_count <= VOLUMES_MAX) {
		report->disks = HEAP_NEW_ARRAY(heap, struct disk_account, report->disk_count);
		report->volumes = HEAP_NEW_ARRAY(heap, struct volume_account, report->volume_count);
		for (uint32_t i = 0; i < report->disk_count; i++)
			get_disk(&reader, &report->disks[i]);
		for (uint32_t i = 0; i < report->volume_count; i++)
			get_volume(&reader, &report->volumes[i]);
		if (get_u8(&reader) != 0) {
			report->ssd = HEAP_NEW(heap, struct disk_account);
			get_disk(&reader, report->ssd);
		}
		if (reader_is_done(&reader))
			return report;
	}
	report_free(heap, report);
	return NULL;
}

static void ask(struct node *node, uint32_t member, uint16_t type, const struct writer *body,
		struct peer_call *call, peer_reply_fn done)
{
	struct message message = {.type = type, .body = reader_of(body->bytes, body->size_bytes)};
	peers_call(node->peers, member, call, &message, done);
}

void report_ask(struct node *node, uint32_t member, struct report_question question,
		struct peer_call *call, peer_reply_fn done)
{
	uint8_t bytes[QUESTION_BYTES_MAX];
	struct writer body = writer_fixed(bytes, sizeof(bytes));
	put_u64(&body, question.level.epoch);
	put_u64(&body, question.level.index);
	put_u64(&body, question.layer);
	ask(node, member, NODE_REPORT, &body, call, done);
}

static void put_ticket(struct writer *writer, struct flush_ticket ticket)
{
	put_u64(writer, ticket.term);
	put_u64(writer, ticket.number);
}

static void get_ticket(struct reader *reader, struct flush_ticket *ticket)
{
	ticket->term = get_u64(reader);
	ticket->number = get_u64(reader);
}

void report_ask_owner(struct node *node, uint32_t member, const struct owner_question *question,
		      struct peer_call *call, peer_reply_fn done)
{
	uint8_t bytes[QUESTION_BYTES_MAX];
	struct writer body = writer_fixed(bytes, sizeof(bytes));
	put_uuid(&body, question->volume);
	put_u8(&body, question->ask);
	put_ticket(&body, question->ticket);
	ask(node, member, NODE_JUDGE, &body, call, done);
}

struct owner_verdict report_take_verdict(const struct message *reply)
{
	struct reader body = reply->body;
	struct owner_verdict verdict = {.status = reply->status};
	verdict.census.count = get_u32(&body);
	verdict.census.gateway = get_u32(&body);
	get_ticket(&body, &verdict.ticket);
	verdict.is_flushed = get_u8(&body) != 0;
	verdict.is_dirty = get_u8(&body) != 0;
	get_cached(&body, &verdict.cache);
	return reader_is_done(&body) ? verdict
				     : (struct owner_verdict){.status = STATUS_UNREACHABLE};
}

static void serve_verdict(struct node *node, struct peer_request *request, struct reader *asked)
{
	struct owner_question question;
	question.volume = get_uuid(asked);
	question.ask = get_u8(asked);
	get_ticket(asked, &question.ticket);
	struct owner_verdict verdict = {.status = STATUS_INVALID};
	if (reader_is_done(asked) && question.ask <= OWNER_FLUSH)
		verdict = owner_judge(node->owner, &question);

	uint8_t bytes[VERDICT_BYTES_MAX];
	struct writer body = writer_fixed(bytes, sizeof(bytes));
	put_u32(&body, verdict.census.count);
	put_u32(&body, verdict.census.gateway);
	put_ticket(&body, verdict.ticket);
	put_u8(&body, verdict.is_flushed);
	put_u8(&body, verdict.is_dirty);
	put_cached(&body, &verdict.cache);
	peers_reply(request, &(struct message){.status = verdict.status,
					       .body = reader_of(bytes, body.size_bytes)});
}

static void end_order(struct order *order, const struct message *reply)
{
	peers_reply(order->request, reply);
	tally_free(order->tally);
	io_timer_stop(&order->timer);
	list_remove(&order->link);
	heap_free(order->node->heap, order);
}

static void fill_order(void *context)
{
	struct order *order = context;
	struct heap *heap = order->node->heap;
	struct report *report = report_own(order->node, order->tally);
	struct message reply = {.data = encode(heap, report)};
	end_order(order, &reply);
	slice_release(&reply.data);
	report_free(heap, report);
}

static void order_expired(struct io_timer *timer)
{
	fill_order(CONTAINER_OF(timer, struct order, timer));
}

void report_cluster_changed(struct node *node)
{
	LIST_FOR_EACH_SAFE (order, &node->report_orders, struct order, link)
		if (order->tally == NULL &&
		    !watermark_is_below(disks_catalog_level(&node->disks), order->question.level))
			fill_order(order);
}

void report_close(struct node *node)
{
	LIST_FOR_EACH_SAFE (order, &node->report_orders, struct order, link)
		end_order(order, &(struct message){.status = STATUS_UNREACHABLE});
}

static void serve_report(struct node *node, struct peer_request *request, struct reader *body)
{
	struct report_question question;
	question.level.epoch = get_u64(body);
	question.level.index = get_u64(body);
	question.layer = get_u64(body);
	if (!reader_is_done(body)) {
		peers_reply(request, &(struct message){.status = STATUS_INVALID});
		return;
	}
	struct order *order = HEAP_NEW(node->heap, struct order);
	*order = (struct order){.node = node, .request = request, .question = question};
	list_append(&node->report_orders, &order->link);
	if (question.layer != 0)
		order->tally = tally_start(&node->disks, question.layer, fill_order, order);
	else
		io_timer_start(node->io, &order->timer, REPORT_CATCH_UP_MS, order_expired);
	report_cluster_changed(node);
}

void report_serve(void *context, struct peer_request *request, struct message *message)
{
	if (message->type == NODE_REPORT)
		serve_report(context, request, &message->body);
	else if (message->type == NODE_JUDGE)
		serve_verdict(context, request, &message->body);
	else
		peers_reply(request, &(struct message){.status = STATUS_UNSUPPORTED});
}
