#include "node/health.h"

const char *health_text(enum health health)
{
	static const char *const texts[] = {"ok", "degraded", "unavailable"};
	return texts[health];
}

static bool is_in_reach(const struct catalog_disk *disk, const struct member_set *up)
{
	return disk->state == DISK_WORKING && member_set_has(up, disk->member);
}

uint32_t health_copies_in_reach(const struct catalog *catalog, const struct disk_set *set,
				const struct member_set *up)
{
	struct disk_set in_reach = {0};
	for (uint32_t i = 0; i < set->count; i++)
		if (is_in_reach(catalog_disk(catalog, set->disks[i]), up))
			in_reach.disks[in_reach.count++] = set->disks[i];
	return catalog_copy_count(catalog, &in_reach);
}

/* One that may yet come back is the better advice. */
static uint32_t awaited_disk(const struct catalog *catalog, const struct disk_set *set,
			     const struct member_set *up)
{
	uint32_t awaited = 0;
	for (uint32_t i = 0; i < set->count; i++) {
		const struct catalog_disk *disk = catalog_disk(catalog, set->disks[i]);
		if (!is_in_reach(disk, up) && (awaited == 0 || disk->state != DISK_LOST))
			awaited = disk->id;
	}
	return awaited;
}

static bool is_leaving(const struct catalog *catalog, const struct disk_set *set)
{
	for (uint32_t i = 0; i < set->count; i++) {
		const struct catalog_member *member =
			catalog_member(catalog, catalog_disk(catalog, set->disks[i])->member);
		if (member != NULL && member->draining)
			return true;
	}
	return false;
}

struct family_health health_of_family(const struct catalog *catalog,
				      const struct catalog_family *family,
				      const struct member_set *up)
{
	struct family_health health = {.fewest_copies = SET_DISKS_MAX};
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		const struct disk_set *set = &family->current[group];
		uint32_t count = health_copies_in_reach(catalog, set, up);
		health.fewest_copies = (uint32_t)min_u64(health.fewest_copies, count);
		health.short_groups += count < family->copies;
		health.leaving_groups += is_leaving(catalog, set);
		if (count >= family->min_copies || count == catalog_copy_count(catalog, set))
			continue;
		health.blocked_groups++;
		if (count == 0 || health.dark_groups == 0)
			health.awaited_disk = awaited_disk(catalog, set, up);
		health.dark_groups += count == 0;
	}
	return health;
}

bool health_member_holds_copies(const struct catalog *catalog, const struct catalog_family *family,
				uint32_t member)
{
	for (uint32_t group = 0; group < GROUP_COUNT; group++)
		for (uint32_t i = 0; i < family->current[group].count; i++)
			if (catalog_disk(catalog, family->current[group].disks[i])->member ==
			    member)
				return true;
	return false;
}

bool health_has_majority(const struct catalog *catalog, const struct member_set *up)
{
	uint32_t up_count = 0;
	for (uint32_t i = 0; i < catalog->member_count; i++)
		up_count +=
			catalog->members[i]->voter && member_set_has(up, catalog->members[i]->id);
	return 2 * up_count > catalog_voter_count(catalog);
}
