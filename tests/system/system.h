/* What every system test program shares. It defines system_add_tests(), and main.c runs them.
 *
 * Promise: each test has a folder and processes of its own, and none of them outlives the program,
 *          however the test ends. A test fails if a daemon ends unasked, does not stop cleanly, or
 *          leaves a sanitizer's finding in its log. The logs of a failed test are printed.
 * Context: run from the top of the checkout. KEEP=1 keeps the folders of failed tests, SEED=N
 *          repeats a seed, and CK_RUN_CASE=NAME runs one test.
 * Failure: every helper fails the test by itself, unless its name has `try`.
 *
 * Each test is a process of its own, so what a helper returns need not be freed.
 */
#pragma once

#include "base/core.h"

#include <check.h>

/* How long anything that must happen may take. Only a broken product waits this long. */
#define PATIENCE_MS 90000

/* Adds the program's tests with the macros below and returns the name of its suite. */
const char *system_add_tests(void);

enum test_needs {
	NEEDS_NOTHING = 0,
	NEEDS_ROOT = 1,      /* reported as skipped for other users */
	NEEDS_LONG_RUN = 2,  /* part of the suite only with LONG=1 */
	NEEDS_OPTIMISED = 4, /* not part of the sanitized suite: it measures memory, say */
};

/* Runs the test `count` times, with _i from 0. */
void system_add(const TTest *test, int count, unsigned needs);
#define ADD_TEST(test) system_add(test, 1, NEEDS_NOTHING)
#define ADD_LOOP_TEST(test, count) system_add(test, (int)(count), NEEDS_NOTHING)
#define ADD_ROOT_TEST(test) system_add(test, 1, NEEDS_ROOT)

/* Has `finish` called when the test has passed, last registered first. */
void at_test_end(void (*finish)(void *context), void *context);
bool is_long_run(void);
/* The program's seed, which main.c prints. */
uint64_t test_seed(void);
/* An absolute path in the test's folder. */
const char *test_path(const char *name);
/* An absolute path in build/ or build/san/, whichever holds this program. */
const char *build_path(const char *name);

/* support.c */

char *textf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
void *allocate(size_t size_bytes) __attribute__((returns_nonnull));
uint64_t now_ms(void);
void sleep_ms(uint64_t duration_ms);
uint64_t random_next(uint64_t *state);
/* `size_bytes` that depend only on `seed`. */
uint8_t *random_bytes(uint64_t seed, size_t size_bytes);
uint64_t number_from_environment(const char *name, uint64_t otherwise);

void file_write(const char *path, const void *bytes, size_t size_bytes);
void file_write_text(const char *path, const char *text);
/* Overwrites part of a file that exists. */
void file_patch(const char *path, uint64_t offset, const void *bytes, size_t size_bytes);
/* The whole file, with a terminator after it. `size_bytes` may be NULL. */
char *file_read(const char *path, size_t *size_bytes);
bool file_exists(const char *path);
void folder_make(const char *path);

#define ASSERT_CONTAINS(text, part) assert_contains(text, part, __FILE__, __LINE__)
void assert_contains(const char *text, const char *part, const char *file, int line);

/* Polls until the condition holds. */
#define WAIT_UNTIL(condition)                                                                      \
	for (uint64_t wait_began_ms = now_ms(); !(condition);)                                     \
	wait_a_little(wait_began_ms, #condition, __FILE__, __LINE__)
void wait_a_little(uint64_t began_ms, const char *condition, const char *file, int line);
