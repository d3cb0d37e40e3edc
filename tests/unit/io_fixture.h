/* A real io for each test, working in a scratch folder. The test fails if it leaves memory behind.
 */
#pragma once

#include "tests/unit/turns.h"
#include "tests/unit/unit.h"

struct io_fixture {
	struct io *io;
	struct error error;
	char log[8 * KIB]; /* the lines so far */
};

extern struct io_fixture fixture;

void io_fixture_add(TCase *tests);
/* Reports the test as skipped unless the user is root. */
void add_root_test(TCase *tests, const TTest *test);

/* SEED=N repeats a seed, which io_fixture_add() prints. */
uint64_t random_number(void);
void fill_randomly(void *bytes, size_t size_bytes);
void make_file(const char *path, const void *bytes, size_t size_bytes);

#define TURN_UNTIL(condition)                                                                      \
	while (!(condition))                                                                       \
	turns_run_for(fixture.io, 1)

#define ASSERT_HAS(text, part)                                                                     \
	ck_assert_msg(strstr(text, part) != NULL, "\"%.2000s\" lacks \"%s\"", text, part)
#define ASSERT_DONE(call) ck_assert_msg((call) == STATUS_OK, "%s", fixture.error.message)
#define ASSERT_REFUSED(call, status, part)                                                         \
	do {                                                                                       \
		ck_assert_int_eq(call, status);                                                    \
		ASSERT_HAS(fixture.error.message, part);                                           \
	} while (0)
