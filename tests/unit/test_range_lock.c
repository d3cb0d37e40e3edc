#include "base/checksum.h"
#include "io/system.h"
#include "tests/unit/unit.h"
#include "volume/range_lock.h"

#include <stdio.h>

#define SEED 1
#define HOLDER_COUNT 12

static struct holder {
	struct range_lock lock;
	uint64_t arrival; /* 0 while it wants nothing */
	bool holds;
} holders[HOLDER_COUNT];
static struct io *io;

static void granted(struct range_lock *lock)
{
	struct holder *holder = CONTAINER_OF(lock, struct holder, lock);
	ck_assert(holder->arrival != 0 && !holder->holds);
	holder->holds = true;
}

static void end_turn(struct io_task *task)
{
	(void)task;
	io_stop(io);
}

static bool is_behind_a_conflict(const struct holder *holder)
{
	for (const struct holder *other = holders; other < holders + HOLDER_COUNT; other++)
		for (uint64_t block = holder->lock.first_block; block < holder->lock.end_block;
		     block++)
			if (other->arrival != 0 && other->arrival < holder->arrival &&
			    block >= other->lock.first_block && block < other->lock.end_block &&
			    (other->lock.exclusive || holder->lock.exclusive))
				return true;
	return false;
}

START_TEST(a_lock_is_held_exactly_when_nothing_earlier_conflicts)
{
	printf("seed %d\n", SEED);
	struct error error;
	ck_assert_int_eq(io_create("test", &io, &error), STATUS_OK);
	struct range_locks locks;
	range_locks_init(&locks, io);
	for (uint64_t turn = 1; turn < 5000; turn++) {
		uint64_t draw = hash_mix(turn + ((uint64_t)SEED << 32));
		struct holder *holder = &holders[draw % HOLDER_COUNT];
		if (holder->arrival != 0) {
			range_unlock(&locks, &holder->lock);
			*holder = (struct holder){0};
		} else {
			holder->arrival = turn;
			holder->lock.first_block = (draw >> 16) % 10;
			holder->lock.end_block = holder->lock.first_block + 1 + (draw >> 24) % 4;
			holder->lock.exclusive = (draw >> 32) % 3 == 0;
			holder->holds = range_lock(&locks, &holder->lock, granted);
		}
		if (turn % 3 != 0)
			continue;
		struct io_task task = {0};
		io_defer(io, &task, end_turn);
		io_run(io);
		for (holder = holders; holder < holders + HOLDER_COUNT; holder++)
			ck_assert(holder->arrival == 0 ||
				  holder->holds != is_behind_a_conflict(holder));
	}
	for (size_t i = 0; i < HOLDER_COUNT; i++)
		range_unlock(&locks, &holders[i].lock);
	range_locks_destroy(&locks);
	io_destroy(io);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_lock_is_held_exactly_when_nothing_earlier_conflicts);
	return "range lock";
}
