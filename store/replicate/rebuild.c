#include "replicate/rebuild.h"

#include "replicate/catchup.h"

/* A healthy target that is not current, or NULL. One that was hindered lets the others go first. */
static struct route *choose_newcomer(const struct group *group)
{
	struct route *choice = NULL;
	for (uint32_t i = 0; i < group->targets.count; i++) {
		if (disk_set_has(&group->current, group->targets.disks[i]))
			continue;
		struct route *route = route_of(group->family->owner, group->targets.disks[i]);
		if (route_is_healthy(route) &&
		    (choice == NULL || choice->disk == group->hindered_disk))
			choice = route;
	}
	return choice;
}

/* False if the group has to wait for its turn. */
static bool start_if_needed(struct group *group, uint64_t now_ms)
{
	catchup_review(group);
	if (group->catchup != NULL || group_is_edited(group))
		return true;

	struct route *newcomer = choose_newcomer(group);
	struct route *source = newcomer == NULL ? NULL : group_source(group, group->number);
	if (source == NULL) {
		group->hindrance = HINDRANCE_NONE;
		return true;
	}
	uint32_t limit = group_is_waited_on(group) ? CATCHUP_URGENT_COUNT_MAX : CATCHUP_COUNT_MAX;
	if (now_ms < group->catchup_not_before_ms || group->family->owner->catchup_count >= limit)
		return false;
	catchup_start(group, source, newcomer);
	return true;
}

void rebuild_review(struct family *family)
{
	uint64_t now_ms = io_now_ms(family->owner->io);
	if (family->owner->catchup_count >= CATCHUP_COUNT_MAX && now_ms >= family->waited_until_ms)
		return;
	family->catchup_due = false;
	for (uint32_t number = 0; number < GROUP_COUNT; number++)
		family->catchup_due |= !start_if_needed(&family->groups[number], now_ms);
}
