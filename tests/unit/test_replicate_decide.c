/* The pure decisions of replication. */
#include "tests/unit/unit.h"

#include "base/timeouts.h"
#include "replicate/blocks.h"
#include "replicate/decide.h"

/* A word for each copy, whose disk and member are its position from 1. `t`: a target; `-`: not one;
 * then `f`: failed; `b`: broken, and so failed; `d`: draining; `1`: on member 1. */
static struct set_facts facts_of(const char *words, uint32_t copies, uint32_t min_copies,
				 uint32_t target_count)
{
	struct set_facts facts = {
		.wanted_copies = copies, .min_copies = min_copies, .target_count = target_count};
	struct copy_facts *copy = facts.copies;

	for (const char *letter = words; *letter != '\0'; letter++) {
		if (*letter == 't' || *letter == '-') {
			copy = &facts.copies[facts.count++];
			*copy = (struct copy_facts){.disk = facts.count,
						    .member = facts.count,
						    .healthy = true,
						    .is_target = *letter == 't'};
		}
		copy->healthy &= *letter != 'f' && *letter != 'b';
		copy->broken |= *letter == 'b';
		copy->draining |= *letter == 'd';
		copy->member = *letter == '1' ? 1 : copy->member;
	}
	return facts;
}

struct set_case {
	const char *words;
	uint32_t copies;
	uint32_t min_copies;
	uint32_t target_count;
	uint32_t leaver;
};

static const struct set_case drops[] = {
	{"t t t", 3, 2, 3, 0},       /* nothing has failed */
	{"t t tf", 3, 2, 3, 3},      /* R2 */
	{"t tf", 3, 2, 3, 0},        /* R3 */
	{"t tf tf", 3, 2, 3, 0},     /* dropping one would not let I/O go on */
	{"t tf", 2, 1, 2, 2},        /* two copies go on with one */
	{"tf", 1, 1, 1, 0},          /* never the last */
	{"t -1 tf", 2, 2, 2, 0},     /* two disks of one node are one copy */
	{"t tf t tf t", 5, 3, 5, 2}, /* one at a time */
};

static const struct set_case swaps[] = {
	{"t t", 3, 2, 3, 0},    /* a returning node only adds */
	{"t -", 3, 2, 3, 0},    /* a short set keeps what it has */
	{"t t -", 3, 2, 3, 3},  /* rebalancing */
	{"t - -f", 3, 2, 3, 3}, /* the failed one goes first */
	{"t - -d", 3, 2, 3, 3}, /* then the draining one */
	{"t -b", 2, 2, 2, 2},   /* stuck at min_copies (R3) */
	{"tf -", 2, 1, 2, 2},   /* a target keeps its place */
};

static const struct set_case trims[] = {
	{"t t t", 3, 2, 3, 0},    /* in place */
	{"t t tf", 3, 2, 3, 0},   /* only when I/O waits on it */
	{"t t -", 2, 1, 2, 3},    /* copies was lowered */
	{"t tf -", 2, 1, 2, 0},   /* not while a target is down */
	{"t - -", 2, 1, 2, 0},    /* nor before every target is current */
	{"t t -f", 3, 2, 2, 0},   /* away, with no other target */
	{"t t -b", 3, 2, 3, 3},   /* a missing disk goes at once */
	{"t -b", 2, 2, 1, 0},     /* but not below min_copies */
	{"t t -d", 3, 2, 2, 3},   /* drained, with no other target */
	{"t t - -f", 2, 1, 2, 4}, /* the failed one goes first */
};

static struct set_facts facts_of_case(const struct set_case *row)
{
	return facts_of(row->words, row->copies, row->min_copies, row->target_count);
}

START_TEST(drops_a_failed_copy_only_if_enough_are_left)
{
	struct set_facts facts = facts_of_case(&drops[_i]);
	ck_assert_uint_eq(decide_drop(&facts), drops[_i].leaver);
}
END_TEST

START_TEST(swaps_out_the_least_needed_copy)
{
	struct set_facts facts = facts_of_case(&swaps[_i]);
	ck_assert_uint_eq(decide_swap(&facts, MEMBERS_MAX), swaps[_i].leaver);
}
END_TEST

START_TEST(a_move_within_a_node_replaces_that_nodes_disk)
{
	struct set_facts facts = facts_of("- -b", 3, 2, 3);
	ck_assert_uint_eq(decide_swap(&facts, 1), 1);
}
END_TEST

START_TEST(trims_only_what_is_surplus)
{
	struct set_facts facts = facts_of_case(&trims[_i]);
	ck_assert_uint_eq(decide_trim(&facts), trims[_i].leaver);
}
END_TEST

START_TEST(the_highest_undamaged_version_is_the_source)
{
	const struct version versions[] = {{1, 9}, VERSION_DAMAGED, {2, 1}, VERSION_NONE};

	ck_assert_uint_eq(decide_source(versions, 4, VERSION_CEILING), 2);
	ck_assert_uint_eq(decide_source(versions, 4, versions[2]), 0);
	ck_assert_uint_eq(decide_source(versions, 4, versions[0]), 3);
	ck_assert_uint_eq(decide_source(versions, 4, VERSION_NONE), 4);
	ck_assert_uint_eq(decide_source(&versions[1], 1, VERSION_CEILING), 1);
}
END_TEST

static const struct object_id object = {7, 300};

static void put_chunk(struct object_summary *summary, uint32_t chunk, uint64_t sequence,
		      uint16_t written)
{
	summary->chunk_versions[chunk] = (struct version){1, sequence};
	summary->written.chunks[chunk] = written;
	if (sequence > summary->version.sequence)
		summary->version = summary->chunk_versions[chunk];
}

START_TEST(an_install_moves_only_the_chunks_that_differ)
{
	struct object_summary from = {0};
	put_chunk(&from, 0, 1, 0xffff);
	put_chunk(&from, 1, 2, 0x00ff);
	put_chunk(&from, 2, 3, 0x0001);
	struct object_summary to = from;
	put_chunk(&from, 1, 4, 0x00ff); /* overwritten */
	put_chunk(&from, 2, 5, 0);      /* emptied */
	put_chunk(&from, 3, 6, 0);      /* written and emptied */
	put_chunk(&to, 9, 8, 0x0010);   /* never acknowledged */

	struct change change = decide_install(object, &from, &to);
	ck_assert(change_is_valid(&change));
	ck_assert_uint_eq(change.replaced, 1 << 1 | 1 << 2 | 1 << 9);
	ck_assert_uint_eq(block_set_count(&change.written), 8);
	ck_assert_uint_eq(change.follows.sequence, 8);
	ck_assert_uint_eq(change.version.sequence, 6);
}
END_TEST

START_TEST(an_extra_object_is_removed_and_a_damaged_one_replaced)
{
	struct object_summary none = {0};
	struct object_summary damaged = {.version = VERSION_DAMAGED};
	struct object_summary some = {0};
	put_chunk(&some, 5, 1, 0x0003);
	some.unmapped.chunks[5] = 0x0100;

	struct change removal = decide_install(object, &none, &some);
	ck_assert(change_is_valid(&removal));
	ck_assert(version_equal(removal.version, VERSION_NONE));

	struct change whole = decide_install(object, &some, &damaged);
	ck_assert(change_is_valid(&whole));
	ck_assert_uint_eq(whole.replaced, ALL_CHUNKS);
	ck_assert_uint_eq(whole.zeroed.chunks[5], 0x0100);
}
END_TEST

static const struct {
	struct space space;
	uint64_t need_bytes;
	enum space_verdict verdict;
} spaces[] = {
	{{MIB, 0, 0}, MIB, SPACE_ENOUGH}, /* to the last block */
	{{MIB, 0, 0}, MIB + BLOCK_BYTES, SPACE_SHORT},
	{{0, 0, MIB}, 0, SPACE_ENOUGH},       /* an overwrite */
	{{0, 5, 0}, MIB, SPACE_UNSURE},       /* it may have been freed since */
	{{GIB, 60000, 0}, MIB, SPACE_UNSURE}, /* it may have been filled since */
	{{TIB, 60000, 64 * MIB}, MIB, SPACE_ENOUGH},
	{{8 * MIB, 0, 2 * MIB}, MIB, SPACE_UNSURE}, /* other owners have changes in flight too */
};

START_TEST(space_is_refused_only_on_a_fresh_figure)
{
	ck_assert_int_eq(decide_space(spaces[_i].space, spaces[_i].need_bytes), spaces[_i].verdict);
}
END_TEST

START_TEST(background_work_leaves_most_of_the_time_and_some_space)
{
	uint64_t work_ns = 10000000;
	ck_assert_uint_ge(100 * decide_rest_ns(work_ns) / (work_ns + decide_rest_ns(work_ns)), 80);
	ck_assert_uint_eq(decide_rest_ns(1000 * work_ns), BACKGROUND_REST_MAX_MS * 1000000ULL);
	ck_assert_uint_eq(decide_margin_bytes(100 * GIB), 5 * GIB);
}
END_TEST

START_TEST(blocks_are_copied_between_packings)
{
	static uint8_t from[3 * BLOCK_BYTES];
	static uint8_t to[4 * BLOCK_BYTES];
	struct block_set to_set = block_set_range(14, 4);
	struct block_set from_set = block_set_range(2, 1);
	struct block_set first = from_set;
	block_set_add(&from_set, 15);
	block_set_add(&from_set, 17);
	struct block_set chosen = blocks_without(&from_set, &first);
	for (size_t i = 0; i < sizeof(from); i++)
		from[i] = (uint8_t)(1 + i / BLOCK_BYTES);

	blocks_copy(to, &to_set, from, &from_set, &chosen);
	const uint8_t expected[] = {0, 2, 0, 3};
	for (size_t i = 0; i < sizeof(to); i += SECTOR_BYTES)
		ck_assert_uint_eq(to[i], expected[i / BLOCK_BYTES]);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, drops_a_failed_copy_only_if_enough_are_left, 0,
			    ARRAY_COUNT(drops));
	tcase_add_loop_test(tests, swaps_out_the_least_needed_copy, 0, ARRAY_COUNT(swaps));
	tcase_add_test(tests, a_move_within_a_node_replaces_that_nodes_disk);
	tcase_add_loop_test(tests, trims_only_what_is_surplus, 0, ARRAY_COUNT(trims));
	tcase_add_test(tests, the_highest_undamaged_version_is_the_source);
	tcase_add_test(tests, an_install_moves_only_the_chunks_that_differ);
	tcase_add_test(tests, an_extra_object_is_removed_and_a_damaged_one_replaced);
	tcase_add_loop_test(tests, space_is_refused_only_on_a_fresh_figure, 0, ARRAY_COUNT(spaces));
	tcase_add_test(tests, background_work_leaves_most_of_the_time_and_some_space);
	tcase_add_test(tests, blocks_are_copied_between_packings);
	return "replicate decisions";
}
