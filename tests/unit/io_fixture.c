#include "tests/unit/io_fixture.h"

#include "base/checksum.h"
#include "tests/unit/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct io_fixture fixture;

static char folder[SCRATCH_PATH_BYTES];
static uint64_t random_state;

static void keep_line(void *context, enum io_log_level level, const char *line)
{
	(void)context;
	(void)level;
	size_t length = strlen(fixture.log);
	snprintf(fixture.log + length, sizeof(fixture.log) - length, "%s\n", line);
}

static void set_up(void)
{
	scratch_create(folder);
	ck_assert_int_eq(chdir(folder), 0);
	ASSERT_DONE(io_create("test", &fixture.io, &fixture.error));
	io_set_log_sink(fixture.io, keep_line, NULL);
}

static void tear_down(void)
{
	turns_end_clean(fixture.io);
	scratch_remove(folder);
}

void io_fixture_add(TCase *tests)
{
	const char *seed = getenv("SEED");

	random_state = seed != NULL ? strtoull(seed, NULL, 10) : 1;
	printf("SEED=%" PRIu64 "\n", random_state);
	fflush(stdout);
	tcase_add_checked_fixture(tests, set_up, tear_down);
}

void add_root_test(TCase *tests, const TTest *test)
{
	if (geteuid() == 0)
		tcase_add_test(tests, test);
	else
		printf("SKIP %s: needs root\n", test->name);
	fflush(stdout);
}

uint64_t random_number(void)
{
	return hash_mix(random_state += 0x9e3779b97f4a7c15ULL);
}

void fill_randomly(void *bytes, size_t size_bytes)
{
	for (size_t done = 0; done < size_bytes; done += sizeof(uint64_t))
		memcpy((uint8_t *)bytes + done, &(uint64_t){random_number()},
		       min_u64(sizeof(uint64_t), size_bytes - done));
}

void make_file(const char *path, const void *bytes, size_t size_bytes)
{
	FILE *file = fopen(path, "w");
	ck_assert_ptr_nonnull(file);
	ck_assert_uint_eq(fwrite(bytes, 1, size_bytes, file), size_bytes);
	ck_assert_int_eq(fclose(file), 0);
}
