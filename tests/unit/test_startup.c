/* The table of start-up decisions, a row at a time. */
#include "node/startup.h"
#include "tests/unit/unit.h"

enum {
	NO = 1,
	YES = 2,
	ANY = NO | YES
};

static const struct row {
	enum disk_finding finding;
	unsigned alone, known, only_copies, given_up;
	enum disk_action action;
} rows[] = {
	{FOUND_OURS, ANY, ANY, ANY, ANY, ACTION_USE},
	{FOUND_BUSY, ANY, ANY, ANY, ANY, ACTION_REFUSE},

	{FOUND_BLANK, ANY, NO, ANY, ANY, ACTION_FORMAT},
	{FOUND_BLANK, YES, YES, YES, NO, ACTION_REFUSE},
	{FOUND_BLANK, YES, YES, NO, NO, ACTION_WITHOUT},
	{FOUND_BLANK, NO, YES, ANY, NO, ACTION_WITHOUT},
	{FOUND_BLANK, ANY, YES, ANY, YES, ACTION_FORGET},

	{FOUND_DAMAGED, YES, NO, ANY, ANY, ACTION_REFUSE},
	{FOUND_DAMAGED, YES, YES, YES, NO, ACTION_REFUSE},
	{FOUND_DAMAGED, YES, YES, NO, NO, ACTION_WITHOUT},
	{FOUND_DAMAGED, YES, YES, ANY, YES, ACTION_FORGET},
	{FOUND_DAMAGED, NO, ANY, ANY, NO, ACTION_WITHOUT},
	{FOUND_DAMAGED, NO, ANY, ANY, YES, ACTION_FORGET},

	{FOUND_FOREIGN, YES, ANY, ANY, ANY, ACTION_REFUSE},
	{FOUND_FOREIGN, NO, ANY, ANY, ANY, ACTION_WITHOUT},

	{FOUND_AHEAD, YES, ANY, ANY, ANY, ACTION_REFUSE},
	{FOUND_AHEAD, NO, ANY, ANY, ANY, ACTION_USE},

	{FOUND_LEFT_OUT, YES, ANY, YES, NO, ACTION_REFUSE},
	{FOUND_LEFT_OUT, YES, ANY, YES, YES, ACTION_FORGET},
	{FOUND_LEFT_OUT, YES, ANY, NO, ANY, ACTION_FORGET},
	{FOUND_LEFT_OUT, NO, ANY, ANY, ANY, ACTION_FORGET},
};

#define CASE_COUNT (16 * (FOUND_LEFT_OUT + 1))

static struct disk_case case_numbered(unsigned number)
{
	return (struct disk_case){number / 16, number & 1, number & 2, number & 4, number & 8};
}

static bool matches(const struct row *row, struct disk_case disk)
{
	return row->finding == disk.finding && (row->alone >> disk.is_alone & 1) &&
	       (row->known >> disk.is_known & 1) &&
	       (row->only_copies >> disk.has_only_copies & 1) &&
	       (row->given_up >> disk.is_given_up & 1);
}

START_TEST(a_row_holds)
{
	for (unsigned i = 0; i < CASE_COUNT; i++)
		if (matches(&rows[_i], case_numbered(i)))
			ck_assert_int_eq(startup_decide(case_numbered(i)), rows[_i].action);
}
END_TEST

START_TEST(every_case_has_exactly_one_row)
{
	for (unsigned i = 0; i < CASE_COUNT; i++) {
		unsigned count = 0;
		for (size_t j = 0; j < ARRAY_COUNT(rows); j++)
			count += matches(&rows[j], case_numbered(i));
		ck_assert_msg(count == 1, "case %u has %u rows", i, count);
	}
}
END_TEST

static const struct {
	enum disk_finding finding;
	enum disk_action actions[3]; /* by debt: none, here, elsewhere */
} ssd_rows[] = {
	{FOUND_OURS, {ACTION_USE, ACTION_WITHOUT, ACTION_REFUSE}},
	{FOUND_BLANK, {ACTION_FORMAT, ACTION_WITHOUT, ACTION_REFUSE}},
	{FOUND_DAMAGED, {ACTION_WITHOUT, ACTION_WITHOUT, ACTION_REFUSE}},
	{FOUND_FOREIGN, {ACTION_WITHOUT, ACTION_WITHOUT, ACTION_REFUSE}},
	{FOUND_LEFT_OUT, {ACTION_WITHOUT, ACTION_WITHOUT, ACTION_REFUSE}},
	{FOUND_BUSY, {ACTION_REFUSE, ACTION_REFUSE, ACTION_REFUSE}},
};

START_TEST(a_row_for_the_ssd_holds)
{
	for (enum ssd_debt debt = DEBT_NONE; debt <= DEBT_ELSEWHERE; debt++)
		ck_assert_int_eq(startup_decide_ssd(ssd_rows[_i].finding, debt),
				 ssd_rows[_i].actions[debt]);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_row_holds, 0, ARRAY_COUNT(rows));
	tcase_add_test(tests, every_case_has_exactly_one_row);
	tcase_add_loop_test(tests, a_row_for_the_ssd_holds, 0, ARRAY_COUNT(ssd_rows));
	return "startup";
}
