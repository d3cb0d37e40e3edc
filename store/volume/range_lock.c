#include "volume/range_lock.h"

static bool conflict(const struct range_lock *a, const struct range_lock *b)
{
	return a->first_block < b->end_block && b->first_block < a->end_block &&
	       (a->exclusive || b->exclusive);
}

void range_locks_init(struct range_locks *locks, struct io *io)
{
	*locks = (struct range_locks){.io = io};
	list_init(&locks->all);
	list_init(&locks->granted);
}

void range_locks_destroy(struct range_locks *locks)
{
	ASSERT(list_is_empty(&locks->all));
	io_cancel(&locks->task);
}

bool range_lock(struct range_locks *locks, struct range_lock *lock, range_lock_fn granted)
{
	lock->granted = granted;
	lock->blocker_count = 0;
	if (lock->exclusive || locks->exclusive_count > 0)
		LIST_FOR_EACH (earlier, &locks->all, struct range_lock, link)
			lock->blocker_count += conflict(earlier, lock);
	list_append(&locks->all, &lock->link);
	locks->exclusive_count += lock->exclusive;
	locks->blocked_count += lock->blocker_count > 0;
	return lock->blocker_count == 0;
}

static void tell_granted(struct io_task *task)
{
	struct range_locks *locks = CONTAINER_OF(task, struct range_locks, task);
	struct range_lock *lock;
	while ((lock = LIST_POP(&locks->granted, struct range_lock, granted_link)) != NULL)
		lock->granted(lock);
}

void range_unlock(struct range_locks *locks, struct range_lock *lock)
{
	if (!list_is_linked(&lock->link))
		return;
	locks->exclusive_count -= lock->exclusive;
	locks->blocked_count -= lock->blocker_count > 0;

	for (struct list *link = lock->link.next; locks->blocked_count > 0 && link != &locks->all;
	     link = link->next) {
		struct range_lock *later = CONTAINER_OF(link, struct range_lock, link);
		if (!conflict(lock, later) || --later->blocker_count > 0)
			continue;
		locks->blocked_count--;
		list_append(&locks->granted, &later->granted_link);
		io_defer(locks->io, &locks->task, tell_granted);
	}
	list_remove(&lock->link);
	list_remove(&lock->granted_link);
}
