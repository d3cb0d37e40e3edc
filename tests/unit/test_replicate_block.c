/* The block interface on a lone node, with the real catalog, engine and files. What takes several
 * nodes is in tests/sim. */
#include "tests/unit/unit.h"

#include "cluster/cluster.h"
#include "replicate/page.h"
#include "tests/unit/engine_fixture.h"
#include "tests/unit/scratch.h"
#include "tests/unit/turns.h"

#include <stdio.h>

#define PATIENCE_MS 100000

static struct {
	struct engine_fixture disk;
	struct peers *peers;
	struct cluster *cluster;
	struct cluster_watch watch;
	struct replicate *replicate;
	struct block_device *device;
	uint64_t layers[2]; /* the catalog has no snapshots, so the top one is another volume's */
	uint64_t top_volume;
	uint32_t answer_count;
} node;

#define BOTH ((struct layer_chain){&node.layers[0], 2})
#define TOP ((struct layer_chain){&node.layers[0], 1})
#define BOTTOM ((struct layer_chain){&node.layers[1], 1})

static void wake(void *context)
{
	(void)context;
	io_stop(node.disk.io);
}

static void cluster_changed(struct cluster_watch *watch, unsigned events)
{
	(void)watch;
	(void)events;
	replicate_cluster_changed(node.replicate);
}

static void proposed(struct cluster_proposal *proposal)
{
	wake(proposal);
}

static void change_catalog(enum catalog_change_kind kind, const struct volume_change *volume)
{
	struct cluster_proposal proposal = {.change = {.kind = kind, .volume = *volume}};
	cluster_propose(node.cluster, &proposal, proposed);
	io_run(node.disk.io);
	ck_assert_msg(proposal.error.status == STATUS_OK, "%s", proposal.error.message);
}

static struct catalog_volume create_volume(char letter)
{
	struct volume_change volume = {.uuid = io_new_uuid(node.disk.io),
				       .name = {letter},
				       .size_bytes = VOLUME_BYTES_MAX};
	change_catalog(CATALOG_CREATE_VOLUME, &volume);
	return *catalog_volume_named(cluster_catalog(node.cluster), volume.name);
}

static void start_cluster(void)
{
	struct engine_fixture *disk = &node.disk;
	char state_dir[PATH_BYTES + 8];
	snprintf(state_dir, sizeof(state_dir), "%s/state", disk->folder);
	struct peers_options peers = {.serving_bytes_max = 32 * MIB};
	struct cluster_options cluster = {.state_dir = state_dir, .name = "a", .zone = "a"};

	ck_assert_int_eq(peers_open(disk->io, &peers, &node.peers, &disk->error), STATUS_OK);
	cluster.peers = node.peers;
	ck_assert_int_eq(cluster_open(disk->io, &cluster, &node.cluster, &disk->error), STATUS_OK);
	ck_assert_int_eq(cluster_start(node.cluster, &disk->error), STATUS_OK);
	node.replicate = replicate_open(disk->io, node.cluster, node.peers);
	cluster_watch(node.cluster, &node.watch, cluster_changed);
}

static void set_up(void)
{
	memset(&node, 0, sizeof(node));
	fixture_create(&node.disk);
	ck_assert_int_eq(fixture_format(&node.disk), STATUS_OK);
	ck_assert_int_eq(fixture_open(&node.disk), STATUS_OK);
	start_cluster();

	struct disk_report report = {.path = "disk",
				     .working = true,
				     .uuid = engine_identity(node.disk.engine).disk,
				     .capacity_bytes =
					     engine_stats(node.disk.engine).capacity_bytes};
	replicate_attach(node.replicate, node.disk.engine);
	cluster_set_disks(node.cluster, &report, 1);
	while (!cluster_is_ready(node.cluster))
		turns_run_for(node.disk.io, 1);

	struct catalog_volume bottom = create_volume('b');
	struct catalog_volume top = create_volume('t');
	node.layers[0] = top.layer;
	node.layers[1] = bottom.layer;
	node.top_volume = top.id;
	node.device = replicate_own(node.replicate, bottom.family,
				    cluster_owned_term(node.cluster, bottom.family));
}

static void tear_down(void)
{
	if (node.device != NULL)
		replicate_release(node.device);
	cluster_unwatch(&node.watch);
	replicate_stop(node.replicate, wake, NULL);
	io_run(node.disk.io);
	cluster_stop(node.cluster, wake, NULL);
	io_run(node.disk.io);
	peers_close(node.peers);
	fixture_stop(&node.disk);
	turns_end_clean(node.disk.io);
	scratch_remove(node.disk.folder);
}

static void answered(struct block_request *request)
{
	wake(request);
}

static struct block_request request_for(enum block_operation operation, struct layer_chain chain,
					uint32_t index, uint32_t first_block, uint32_t block_count)
{
	return (struct block_request){.operation = operation,
				      .chain = chain,
				      .index = index,
				      .first_block = first_block,
				      .block_count = block_count,
				      .index_limit = OBJECT_INDEX_LIMIT,
				      .not_after_ms = io_now_ms(node.disk.io) + PATIENCE_MS};
}

static enum status run(struct block_request *request)
{
	block_submit(node.device, request, answered);
	io_run(node.disk.io);
	return request->status;
}

/* Unmaps if `fill` is 0. */
static enum status put(struct layer_chain chain, uint32_t index, uint32_t first_block,
		       uint32_t block_count, char fill)
{
	struct block_request request = request_for(fill == 0 ? BLOCK_UNMAP : BLOCK_WRITE, chain,
						   index, first_block, block_count);
	if (fill != 0) {
		struct slice data =
			slice_new(io_heap(node.disk.io), (size_t)block_count * BLOCK_BYTES);
		memset(data.bytes, fill, data.size_bytes);
		request.data = data;
	}
	run(&request);
	slice_release(&request.data);
	return request.status;
}

/* A letter for each block from the object's first on, with a dot for zeros. */
static void expect_blocks(struct layer_chain chain, uint32_t index, const char *letters)
{
	struct block_request request =
		request_for(BLOCK_READ, chain, index, 0, (uint32_t)strlen(letters));
	ck_assert_int_eq(run(&request), STATUS_OK);
	ck_assert_uint_eq(request.data.size_bytes, strlen(letters) * BLOCK_BYTES);
	for (size_t i = 0; i < request.data.size_bytes; i += BLOCK_BYTES / 2) {
		char letter = letters[i / BLOCK_BYTES];
		ck_assert_int_eq(request.data.bytes[i], letter == '.' ? 0 : letter);
	}
	slice_release(&request.data);
}

static uint16_t map_of_first_chunk(struct layer_chain chain, uint32_t index)
{
	struct block_request request = request_for(BLOCK_MAP, chain, index, 0, 0);
	ck_assert_int_eq(run(&request), STATUS_OK);
	return request.mapped.chunks[0];
}

/* Goes on from an answer that proves empty, as a caller must. */
static uint32_t next_object(struct layer_chain chain, uint32_t index)
{
	for (unsigned steps = 0; steps < 4; steps++) {
		struct block_request request = request_for(BLOCK_SEEK, chain, index, 0, 0);
		ck_assert_int_eq(run(&request), STATUS_OK);
		index = request.found_index;
		if (index == OBJECT_INDEX_LIMIT || map_of_first_chunk(chain, index) != 0)
			return index;
		index++;
	}
	ck_abort_msg("the seek crawls");
}

START_TEST(each_block_comes_from_the_highest_layer_that_has_it)
{
	ck_assert_int_eq(put(BOTTOM, 5, 1, 6, 'b'), STATUS_OK);
	expect_blocks(BOTH, 5, ".bbbbbb.");
	ck_assert_int_eq(put(BOTH, 5, 2, 1, 't'), STATUS_OK);
	ck_assert_int_eq(put(BOTH, 5, 4, 2, 0), STATUS_OK);
	ck_assert_int_eq(put(BOTH, 5, 7, 1, 'u'), STATUS_OK);

	expect_blocks(BOTH, 5, ".btb..bu.");
	expect_blocks(BOTTOM, 5, ".bbbbbb..");
	expect_blocks(BOTH, 6, "...");
	ck_assert_uint_eq(map_of_first_chunk(BOTH, 5), 0xce);
	ck_assert_uint_eq(replicate_used_bytes(node.device, node.layers[1]), 6 * BLOCK_BYTES);
}
END_TEST

static struct block_request stat_of(struct layer_chain chain, uint32_t index,
				    struct object_summary *summary)
{
	struct block_request request = request_for(BLOCK_STAT, chain, index, 0, 0);
	request.summary = summary;
	ck_assert_int_eq(run(&request), STATUS_OK);
	return request;
}

/* Of the first chunk of object 5. */
static struct block_request fold_for(uint16_t written, uint16_t zeroed)
{
	struct block_request request = request_for(BLOCK_FOLD, BOTH, 5, 0, 0);
	request.written.chunks[0] = written;
	request.zeroed.chunks[0] = zeroed;
	return request;
}

START_TEST(a_change_is_one_step_whose_versions_are_told)
{
	struct object_summary summary;
	ck_assert(version_equal(stat_of(BOTTOM, 5, &summary).version, VERSION_NONE));
	ck_assert_int_eq(put(BOTTOM, 5, 0, 4, 'a'), STATUS_OK);
	struct version before = stat_of(BOTTOM, 5, NULL).version;

	struct block_request change = request_for(BLOCK_CHANGE, BOTTOM, 5, 0, 0);
	change.written.chunks[0] = 0x21;
	change.zeroed.chunks[0] = 0x04;
	struct slice data = slice_new(io_heap(node.disk.io), 2 * BLOCK_BYTES);
	memset(data.bytes, 'x', BLOCK_BYTES);
	memset(data.bytes + BLOCK_BYTES, 'y', BLOCK_BYTES);
	change.data = data;
	ck_assert_int_eq(run(&change), STATUS_OK);
	slice_release(&change.data);
	expect_blocks(BOTTOM, 5, "xa.a.y.");
	ck_assert(version_equal(change.follows, before));
	ck_assert(version_equal(stat_of(BOTTOM, 5, &summary).version, change.version));
	ck_assert(version_equal(summary.chunk_versions[0], change.version));

	struct block_request read = request_for(BLOCK_READ, BOTTOM, 5, 0, 1);
	summary = (struct object_summary){0};
	read.summary = &summary;
	ck_assert_int_eq(run(&read), STATUS_OK);
	slice_release(&read.data);
	ck_assert(version_equal(read.version, change.version));
	ck_assert_uint_eq(summary.written.chunks[0], 0x2b);
	ck_assert(version_equal(stat_of(BOTH, 5, NULL).version, VERSION_NONE));
}
END_TEST

START_TEST(a_fold_moves_the_chosen_blocks_and_can_be_repeated)
{
	struct block_request fold = fold_for(0x12, 0x04);
	ck_assert_int_eq(put(BOTTOM, 5, 0, 4, 'b'), STATUS_OK);
	ck_assert_int_eq(run(&fold), STATUS_MISSING);
	ck_assert_int_eq(put(BOTH, 5, 1, 1, 't'), STATUS_OK);
	ck_assert_int_eq(run(&fold), STATUS_MISSING);
	expect_blocks(BOTTOM, 5, "bbbb.");
	ck_assert_int_eq(put(BOTH, 5, 1, 5, 't'), STATUS_OK);

	for (int round = 0; round < 2; round++) {
		ck_assert_int_eq(run(&fold), STATUS_OK);
		expect_blocks(BOTTOM, 5, "bt.bt.");
		expect_blocks(TOP, 5, ".ttttt");
		ck_assert(version_equal(stat_of(BOTTOM, 5, NULL).version, fold.version));
	}
}
END_TEST

static void count_answer(struct block_request *request)
{
	ck_assert_int_eq(request->status, STATUS_OK);
	node.answer_count++;
}

START_TEST(a_later_change_does_not_overtake_a_fold)
{
	ck_assert_int_eq(put(BOTTOM, 5, 0, 2, 'b'), STATUS_OK);
	ck_assert_int_eq(put(BOTH, 5, 0, CHUNK_BLOCKS, 't'), STATUS_OK);
	struct block_request fold = fold_for(0x04, 0);
	struct block_request unmap = request_for(BLOCK_UNMAP, BOTTOM, 5, 0, 1);

	/* Has the free space heard afresh, so that neither stops to ask. */
	stat_of(BOTTOM, 5, &(struct object_summary){0});
	block_submit(node.device, &fold, count_answer);
	block_submit(node.device, &unmap, count_answer);
	while (node.answer_count < 2)
		turns_run_for(node.disk.io, 1);
	expect_blocks(BOTTOM, 5, ".bt");
	/* A change that had to be sent again would have taken a third version. */
	ck_assert(version_equal(unmap.follows, fold.version) ||
		  version_equal(fold.follows, unmap.version));
	ck_assert_uint_eq(stat_of(BOTTOM, 5, NULL).version.sequence, 4);
}
END_TEST

START_TEST(the_device_tells_where_data_is_and_what_is_free)
{
	ck_assert_uint_eq(node.device->free_bytes(node.device), UINT64_MAX);
	ck_assert_int_eq(put(BOTTOM, 5, 0, 2, 'b'), STATUS_OK);
	ck_assert_uint_eq(node.device->free_bytes(node.device),
			  engine_stats(node.disk.engine).free_bytes);
	ck_assert(node.device->is_local(node.device, 5));
}
END_TEST

START_TEST(a_seek_crosses_an_empty_volume_and_sees_later_writes)
{
	uint32_t far = OBJECT_INDEX_LIMIT - 3;
	uint32_t middle = OBJECT_INDEX_LIMIT / 2 + 77;

	ck_assert_uint_eq(next_object(BOTH, 0), OBJECT_INDEX_LIMIT);
	ck_assert_int_eq(put(BOTTOM, far, 0, 1, 'f'), STATUS_OK);
	ck_assert_uint_eq(next_object(BOTH, 0), far);
	ck_assert_int_eq(put(BOTH, middle, 0, 1, 'm'), STATUS_OK);
	ck_assert_uint_eq(next_object(BOTH, 0), middle);
	ck_assert_uint_eq(next_object(BOTH, middle), middle);
	ck_assert_uint_eq(next_object(BOTH, middle + 1), far);
	ck_assert_uint_eq(next_object(BOTH, far + 1), OBJECT_INDEX_LIMIT);
}
END_TEST

START_TEST(unmapping_what_was_never_written_stores_nothing)
{
	ck_assert_int_eq(put(BOTTOM, 9, 0, OBJECT_BLOCKS, 0), STATUS_OK);
	ck_assert_uint_eq(engine_usage(node.disk.engine, node.layers[1], 9).object_count, 0);
}
END_TEST

START_TEST(a_full_disk_takes_overwrites_and_unmaps)
{
	uint32_t index = 0;
	while (put(BOTTOM, index, 0, OBJECT_BLOCKS, 'a') == STATUS_OK)
		index++;
	uint32_t left_count = (uint32_t)(engine_stats(node.disk.engine).free_bytes / BLOCK_BYTES);
	if (left_count > 0)
		ck_assert_int_eq(put(BOTTOM, index++, 0, left_count, 'a'), STATUS_OK);
	ck_assert_uint_eq(engine_stats(node.disk.engine).free_bytes, 0);

	ck_assert_int_eq(put(BOTTOM, index, 0, 1, 'n'), STATUS_FULL);
	expect_blocks(BOTTOM, index, ".");
	ck_assert_int_eq(put(BOTTOM, 0, 0, OBJECT_BLOCKS, 'o'), STATUS_OK);
	ck_assert_int_eq(put(BOTTOM, 0, 1, 1, 0), STATUS_OK);
	ck_assert_int_eq(put(BOTTOM, index, 0, 2, 'n'), STATUS_FULL);
	ck_assert_int_eq(put(BOTTOM, 0, 0, 2, 'p'), STATUS_OK);
	expect_blocks(BOTTOM, 0, "ppo");
}
END_TEST

START_TEST(a_forgotten_page_is_settled_again)
{
	ck_assert_int_eq(put(BOTTOM, 0, 0, 1, 'a'), STATUS_OK);
	for (uint32_t i = 1; i <= 2 * PAGE_CACHE_COUNT; i++)
		expect_blocks(BOTTOM, object_index_at(i % GROUP_COUNT, i / GROUP_COUNT, 0), ".");
	ck_assert_uint_le(io_heap(node.disk.io)->allocation_count, PAGE_CACHE_COUNT + 1000);
	ck_assert_int_eq(put(BOTTOM, 0, 1, 1, 'b'), STATUS_OK);
	expect_blocks(BOTTOM, 0, "ab.");
}
END_TEST

START_TEST(a_change_past_its_deadline_is_not_made)
{
	ck_assert_int_eq(put(BOTTOM, 0, 0, 1, 'a'), STATUS_OK);
	struct block_request late = request_for(BLOCK_UNMAP, BOTTOM, 0, 0, 1);
	late.not_after_ms = io_now_ms(node.disk.io) - 1;
	ck_assert_int_eq(run(&late), STATUS_TIMEOUT);
	expect_blocks(BOTTOM, 0, "a");
}
END_TEST

START_TEST(a_detached_disk_is_not_read_as_empty)
{
	ck_assert_int_eq(put(BOTTOM, 0, 0, 1, 'a'), STATUS_OK);
	replicate_detach(node.replicate, node.disk.engine, wake, NULL);
	io_run(node.disk.io);
	for (uint32_t index = 0; index < 2; index++) {
		struct block_request read = request_for(BLOCK_READ, BOTTOM, index, 0, 1);
		read.not_after_ms = io_now_ms(node.disk.io) + 50;
		ck_assert_int_eq(run(&read), STATUS_TIMEOUT);
	}
	replicate_attach(node.replicate, node.disk.engine);
	expect_blocks(BOTTOM, 0, "a");
}
END_TEST

START_TEST(releasing_ends_the_requests_in_flight)
{
	ck_assert_int_eq(put(BOTTOM, 0, 0, 1, 'a'), STATUS_OK);
	struct block_request read = request_for(BLOCK_READ, BOTTOM, (uint32_t)_i, 0, 1);
	block_submit(node.device, &read, answered);
	replicate_release(node.device);
	node.device = NULL;
	io_run(node.disk.io);
	ck_assert_int_eq(read.status, STATUS_NOT_OWNER);
}
END_TEST

START_TEST(a_deleted_layer_is_collected_and_no_other)
{
	ck_assert_int_eq(put(BOTTOM, 0, 0, 1, 'b'), STATUS_OK);
	for (uint32_t i = 0; i < 2 * GROUP_COUNT; i++)
		ck_assert_int_eq(put(TOP, i * 4099, 0, 1, 't'), STATUS_OK);
	change_catalog(CATALOG_DELETE_VOLUME, &(struct volume_change){.id = node.top_volume});
	while (replicate_stats(node.replicate).collected_objects < 2 * GROUP_COUNT)
		turns_run_for(node.disk.io, 10);
	ck_assert_uint_eq(engine_stats(node.disk.engine).used_bytes, BLOCK_BYTES);
	expect_blocks(BOTTOM, 0, "b");
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, each_block_comes_from_the_highest_layer_that_has_it);
	tcase_add_test(tests, a_change_is_one_step_whose_versions_are_told);
	tcase_add_test(tests, a_fold_moves_the_chosen_blocks_and_can_be_repeated);
	tcase_add_test(tests, a_later_change_does_not_overtake_a_fold);
	tcase_add_test(tests, the_device_tells_where_data_is_and_what_is_free);
	tcase_add_test(tests, a_seek_crosses_an_empty_volume_and_sees_later_writes);
	tcase_add_test(tests, unmapping_what_was_never_written_stores_nothing);
	tcase_add_test(tests, a_full_disk_takes_overwrites_and_unmaps);
	tcase_add_test(tests, a_forgotten_page_is_settled_again);
	tcase_add_test(tests, a_change_past_its_deadline_is_not_made);
	tcase_add_test(tests, a_detached_disk_is_not_read_as_empty);
	tcase_add_loop_test(tests, releasing_ends_the_requests_in_flight, 0, 2);
	tcase_add_test(tests, a_deleted_layer_is_collected_and_no_other);
	return "replicate blocks";
}
