/* Changes to the members' disks. */
#include "cluster/plan.h"

void plan_disk_state(struct plan *plan, const struct catalog_disk *disk, enum disk_state state)
{
	if (disk->state == state)
		return;
	struct catalog_disk next = *disk;
	next.state = state;
	record_disk(plan->records, &next);
	plan->moves_targets = true;
}

/* What becomes of a known disk; DISK_WORKING if the report names it. */
static enum disk_state reported_state(const struct catalog_disk *disk,
				      const struct member_change *change)
{
	enum disk_state state = DISK_LOST;
	for (uint32_t i = 0; i < change->disk_count; i++) {
		const struct disk_report *report = &change->disks[i];
		if (report->working && uuid_equal(report->uuid, disk->uuid))
			return DISK_WORKING;
		if (!report->working && disk->state != DISK_LOST &&
		    strcmp(report->path, disk->path) == 0)
			state = DISK_MISSING;
	}
	return state;
}

static enum status record_working(struct plan *plan, uint32_t member,
				  const struct disk_report *report)
{
	const struct catalog *catalog = plan->catalog;
	const struct catalog_disk *known = catalog_disk_of_uuid(catalog, report->uuid);
	if (known != NULL && known->member != member)
		return error_set(plan->error, STATUS_INVALID,
				 "disk %s is another node's. Remove it from the configuration.",
				 report->path);
	if (known != NULL && known->state == DISK_WORKING &&
	    known->capacity_bytes == report->capacity_bytes &&
	    strcmp(known->path, report->path) == 0)
		return STATUS_OK;
	if (known == NULL &&
	    catalog->disk_count + (plan->header.next_disk - catalog->next_disk) >= DISKS_MAX)
		return error_set(
			plan->error, STATUS_FULL,
			"disk %s cannot be added: the catalog holds %u disks, with the lost "
			"ones that volumes still name. Let rebuilds finish.",
			report->path, DISKS_MAX);

	struct catalog_disk disk = {
		.id = known != NULL ? known->id : plan->header.next_disk++,
		.member = member,
		.uuid = report->uuid,
		.state = DISK_WORKING,
		.capacity_bytes = report->capacity_bytes,
	};
	text_copy(disk.path, sizeof(disk.path), report->path);
	record_disk(plan->records, &disk);
	plan->moves_targets = true;
	return STATUS_OK;
}

static bool is_repeated(const struct member_change *change, uint32_t place)
{
	for (uint32_t i = 0; i < place; i++)
		if (change->disks[i].working &&
		    uuid_equal(change->disks[i].uuid, change->disks[place].uuid))
			return true;
	return false;
}

enum status plan_report_disks(struct plan *plan, uint32_t member,
			      const struct member_change *change)
{
	for (uint32_t i = 0; i < plan->catalog->disk_count; i++) {
		const struct catalog_disk *disk = plan->catalog->disks[i];
		if (disk->member == member && reported_state(disk, change) != DISK_WORKING)
			plan_disk_state(plan, disk, reported_state(disk, change));
	}
	for (uint32_t i = 0; i < change->disk_count; i++) {
		const struct disk_report *report = &change->disks[i];
		if (!report->working)
			continue;
		if (is_repeated(change, i))
			return error_set(plan->error, STATUS_INVALID,
					 "disk %s is a copy of another of this node's disks. "
					 "Remove one of them from the configuration.",
					 report->path);
		if (record_working(plan, member, report) != STATUS_OK)
			return plan->error->status;
	}
	return STATUS_OK;
}

static bool is_current_anywhere(const struct catalog *catalog, uint32_t disk)
{
	for (uint32_t i = 0; i < catalog->family_count; i++)
		for (uint32_t group = 0; group < GROUP_COUNT; group++)
			if (disk_set_has(&catalog->families[i]->current[group], disk))
				return true;
	return false;
}

void plan_forget_disks(struct plan *plan)
{
	for (uint32_t i = 0; i < plan->catalog->disk_count; i++) {
		const struct catalog_disk *disk = plan->catalog->disks[i];
		if (disk->state == DISK_LOST && !is_current_anywhere(plan->catalog, disk->id))
			record_deletion(plan->records, RECORD_DISK, disk->id);
	}
}
