/* The calling end: connecting, sending in order, and matching replies. */
#include "wire/peers_private.h"

#include "base/timeouts.h"

/* A request that waits for its connection. */
struct peer_unsent {
	struct message message;
	uint8_t body[];
};

struct dialling {
	struct handshake handshake;
	struct peer_line *line;
};

static struct peer_unsent *keep_unsent(struct heap *heap, const struct message *message)
{
	size_t body_bytes = message->body.left_bytes;
	struct peer_unsent *unsent = heap_alloc(heap, 1, sizeof(*unsent) + body_bytes);
	if (body_bytes > 0)
		memcpy(unsent->body, message->body.bytes, body_bytes);
	unsent->message = *message;
	unsent->message.body = reader_of(unsent->body, body_bytes);
	unsent->message.data = slice_hold(message->data);
	return unsent;
}

static void drop_unsent(struct peers *peers, struct peer_call *call)
{
	if (call->unsent == NULL)
		return;
	slice_release(&call->unsent->message.data);
	heap_free(peers->heap, call->unsent);
	call->unsent = NULL;
}

void peers_abandon(struct peers *peers, struct peer_call *call)
{
	if (!list_is_linked(&call->link))
		return;
	list_remove(&call->link);
	table_remove(&peers->calls, &call->by_id);
	drop_unsent(peers, call);
}

static void tell_failures(struct io_task *task)
{
	struct peers *peers = CONTAINER_OF(task, struct peers, fail_task);
	/* Only those that have failed so far: a callback may call, and fail, again. */
	struct list failed;
	list_init(&failed);
	list_splice(&failed, &peers->failed_calls);
	struct peer_call *call;
	while ((call = LIST_FIRST(&failed, struct peer_call, link)) != NULL) {
		struct message reply = {.type = call->type,
					.is_reply = true,
					.status = STATUS_UNREACHABLE,
					.id = call->by_id.key.low};
		peers_abandon(peers, call);
		call->done(call, &reply);
	}
}

static void end_dialling(struct peer_line *line)
{
	heap_free(line->peer->peers->heap,
		  CONTAINER_OF(line->handshake, struct dialling, handshake));
	line->handshake = NULL;
}

void peer_line_close(struct peer_line *line)
{
	struct peers *peers = line->peer->peers;
	if (line->handshake != NULL) {
		io_socket_close(line->handshake->socket);
		end_dialling(line);
	}
	channel_close(line->channel);
	line->channel = NULL;
	line->owed_count = 0;
	io_timer_stop(&line->redial);
	if (list_is_empty(&line->calls))
		return;
	list_splice(&peers->failed_calls, &line->calls);
	io_defer(peers->io, &peers->fail_task, tell_failures);
}

static void line_failed(void *context, const struct error *error)
{
	struct peer_line *line = context;
	if (!list_is_empty(&line->calls) || error->status != STATUS_UNREACHABLE)
		peers_complain(line->peer->peers, "to", line->peer->address, error);
	peer_line_close(line);
}

static struct table_key call_key(uint32_t member, uint16_t type, uint64_t id)
{
	return TABLE_KEY((uint64_t)member << 16 | type, id);
}

static void line_received(void *context, struct message *reply)
{
	struct peer_line *line = context;
	struct peers *peers = line->peer->peers;
	if (reply->type == PEER_HEARTBEAT)
		return;
	if (!reply->is_reply || reply->type >> 8 != line->service || line->owed_count == 0) {
		struct error error;
		error_format(&error, STATUS_INVALID, "it sent message type %u unasked",
			     reply->type);
		line_failed(line, &error);
		return;
	}
	line->owed_count--;
	struct peer_call *call =
		TABLE_FIND(&peers->calls, call_key(line->peer->member, reply->type, reply->id),
			   struct peer_call, by_id);
	if (call == NULL)
		return;
	peers_abandon(peers, call);
	call->done(call, reply);
}

static void send_request(struct peer_line *line, const struct message *request)
{
	struct peers *peers = line->peer->peers;
	if (line->owed_count++ == 0) {
		line->owed_since_ms = io_now_ms(peers->io);
		peers_need_tick(peers);
	}
	channel_send(line->channel, request);
}

static void handshake_ended(struct handshake *handshake, const struct error *error)
{
	static const struct channel_events events = {.received = line_received,
						     .failed = line_failed};
	struct peer_line *line = CONTAINER_OF(handshake, struct dialling, handshake)->line;
	struct peers *peers = line->peer->peers;
	if (error != NULL) {
		line_failed(line, error);
		return;
	}
	line->channel = channel_open(peers->io, handshake->socket, &events, line);
	end_dialling(line);
	LIST_FOR_EACH (call, &line->calls, struct peer_call, link) {
		send_request(line, &call->unsent->message);
		drop_unsent(peers, call);
	}
}

static void dial(struct io_timer *timer)
{
	static const struct handshake_events events = {.ended = handshake_ended};
	struct peer_line *line = CONTAINER_OF(timer, struct peer_line, redial);
	struct peers *peers = line->peer->peers;
	uint64_t now_ms = io_now_ms(peers->io);
	if (now_ms < line->dial_after_ms) {
		io_timer_start(peers->io, &line->redial, line->dial_after_ms - now_ms, dial);
		return;
	}
	line->dial_after_ms = now_ms + PEER_REDIAL_MS;
	line->owed_since_ms = now_ms;

	struct io_socket *socket;
	struct error error;
	if (io_socket_connect(peers->io, line->peer->address, &socket, &error) != STATUS_OK) {
		error.status = STATUS_UNREACHABLE;
		line_failed(line, &error);
		return;
	}
	struct dialling *dialling = HEAP_NEW(peers->heap, struct dialling);
	dialling->line = line;
	dialling->handshake = (struct handshake){
		.socket = socket,
		.secret = &peers->secret,
		.events = &events,
		.is_caller = true,
		.claim = {peers->cluster, peers->self, line->peer->member, (uint8_t)line->service},
	};
	line->handshake = &dialling->handshake;
	handshake_start(peers->io, line->handshake);
	peers_need_tick(peers);
}

void peers_call(struct peers *peers, uint32_t member, struct peer_call *call,
		const struct message *request, peer_reply_fn done)
{
	ASSERT(request->type >> 8 < PEER_SERVICE_COUNT);
	struct message message = *request;
	message.id = ++peers->last_id;
	*call = (struct peer_call){.type = request->type, .done = done};
	table_insert(&peers->calls, &call->by_id, call_key(member, message.type, message.id));

	struct peer *peer = peers->self == 0 ? NULL : peers_find(peers, member);
	if (peer == NULL) {
		list_append(&peers->failed_calls, &call->link);
		io_defer(peers->io, &peers->fail_task, tell_failures);
		return;
	}
	struct peer_line *line = &peer->lines[request->type >> 8];
	list_append(&line->calls, &call->link);
	if (line->channel != NULL) {
		send_request(line, &message);
		return;
	}
	call->unsent = keep_unsent(peers->heap, &message);
	if (line->handshake == NULL && !io_timer_is_running(&line->redial))
		dial(&line->redial);
}

bool peer_line_tick(struct peer_line *line)
{
	if (line->handshake == NULL && line->owed_count == 0)
		return false;
	uint64_t heard_ms = line->channel == NULL ? 0 : channel_heard_ms(line->channel);
	if (!peers_has_lasted(line->peer->peers, max_u64(heard_ms, line->owed_since_ms),
			      PEER_SILENCE_MS))
		return true;
	IO_MARK(line->peer->peers->io, "peers: a silent peer");
	struct error error;
	error_format(&error, STATUS_UNREACHABLE, "it has been silent for %d ms", PEER_SILENCE_MS);
	line_failed(line, &error);
	return false;
}
