/* Whether a whole volume is as it was at one moment (C2).
 *
 * A sector may hold a write at any time from that write's submission until a later one has been
 * acknowledged. There must be a time that suits every sector. If there is, one of the submissions
 * is such a time, or else the earliest that is allowed.
 */
#include "tests/sim/fleet/fleet.h"

#include <stdlib.h>

void lun_note_begin(struct lun *volume, const struct access *access)
{
	struct sim *sim = volume->fleet->sim;
	if (!request_is_change(access->kind))
		return;
	if (volume->deed_count % 256 == 0)
		volume->deeds = HEAP_RESIZE_ARRAY(&sim->heap, volume->deeds, struct deed,
						  volume->deed_count + 256);
	volume->deeds[volume->deed_count++] = (struct deed){
		.operation = access->operation,
		.is_unmap = access->kind == REQUEST_UNMAP,
		.first_sector = access->offset_bytes / SECTOR_BYTES,
		.end_sector = (access->offset_bytes + access->size_bytes) / SECTOR_BYTES,
		.begin_ns = sim->now_ns,
		.end_ns = FOREVER};
}

static int compare_operation(const void *key, const void *item)
{
	uint32_t operation = *(const uint32_t *)key;
	const struct deed *deed = item;
	return (operation > deed->operation) - (operation < deed->operation);
}

static struct deed *find_deed(const struct lun *volume, uint32_t operation)
{
	return volume->deed_count == 0 ? NULL
				       : bsearch(&operation, volume->deeds, volume->deed_count,
						 sizeof(struct deed), compare_operation);
}

void lun_note_end(struct lun *volume, const struct access *access, bool succeeded)
{
	if (!request_is_change(access->kind))
		return;
	struct deed *deed = find_deed(volume, access->operation);
	deed->end_ns = volume->fleet->sim->now_ns;
	deed->succeeded = succeeded;
}

static bool covers(const struct deed *deed, uint64_t sector)
{
	return deed->first_sector <= sector && sector < deed->end_sector;
}

bool lun_was_written(const struct lun *volume, uint32_t operation, uint64_t sector)
{
	const struct deed *deed = find_deed(volume, operation);
	return deed != NULL && !deed->is_unmap && covers(deed, sector);
}

struct search {
	struct lun *volume;
	uint64_t *times; /* that suit every sector so far */
	bool *suits;     /* the present sector */
	uint32_t time_count;
	const struct deed **deeds; /* on the present sector */
	uint32_t deed_count;
};

/* The sector may hold a value from `begin_ns`, until a change submitted after `end_ns` succeeds. */
static void allow(struct search *search, uint64_t begin_ns, uint64_t end_ns)
{
	uint64_t until_ns = FOREVER;
	for (uint32_t i = 0; i < search->deed_count; i++)
		if (search->deeds[i]->succeeded && search->deeds[i]->begin_ns >= end_ns)
			until_ns = min_u64(until_ns, search->deeds[i]->end_ns);
	for (uint32_t i = 0; i < search->time_count; i++)
		search->suits[i] |= begin_ns <= search->times[i] && search->times[i] < until_ns;
}

static void narrow(struct search *search, uint64_t sector, uint32_t base, uint32_t found)
{
	struct lun *volume = search->volume;
	search->deed_count = 0;
	for (uint32_t i = volume->based_count; i < volume->deed_count; i++)
		if (covers(&volume->deeds[i], sector))
			search->deeds[search->deed_count++] = &volume->deeds[i];

	memset(search->suits, 0, search->time_count);
	if (found == base)
		allow(search, 0, 0);
	for (uint32_t i = 0; i < search->deed_count; i++) {
		const struct deed *deed = search->deeds[i];
		if (found == (deed->is_unmap ? 0 : deed->operation))
			allow(search, deed->begin_ns, deed->end_ns);
	}

	uint32_t kept_count = 0;
	for (uint32_t i = 0; i < search->time_count; i++)
		if (search->suits[i])
			search->times[kept_count++] = search->times[i];
	SIM_CHECK(
		volume->fleet->sim, kept_count > 0,
		"C2: sector %lu of block %lu of %s holds write %u, which does not suit the moments "
		"from %.6f to %.6f that the sectors before it do (none before %.6f is allowed)",
		sector % BLOCK_SECTORS, sector / BLOCK_SECTORS, volume->name, found,
		(double)search->times[0] / 1e9, (double)search->times[search->time_count - 1] / 1e9,
		(double)volume->safe_ns / 1e9);
	search->time_count = kept_count;
}

static void check_moment(struct lun *volume)
{
	struct sim *sim = volume->fleet->sim;
	struct search search = {
		.volume = volume,
		.times = HEAP_NEW_ARRAY(&sim->heap, uint64_t, volume->deed_count + 1),
		.suits = HEAP_NEW_ARRAY(&sim->heap, bool, volume->deed_count + 1),
		.deeds = HEAP_NEW_ARRAY(&sim->heap, const struct deed *, volume->deed_count + 1)};
	search.times[search.time_count++] = volume->safe_ns;
	for (uint32_t i = volume->based_count; i < volume->deed_count; i++)
		if (volume->deeds[i].begin_ns > volume->safe_ns)
			search.times[search.time_count++] = volume->deeds[i].begin_ns;

	const struct region *end = volume->regions + volume->region_count;
	for (const struct region *region = volume->regions; region < end; region++)
		for (uint32_t i = 0; lun_holds(volume, region) && i < region->block_count; i++)
			for (uint32_t sector = 0; sector < BLOCK_SECTORS; sector++)
				narrow(&search, (region->first_block + i) * BLOCK_SECTORS + sector,
				       region->bases[i].writes[sector],
				       history_any_value(&region->histories[i])->writes[sector]);
	SIM_LOG(sim, SIM_STORY, "test", "%s is as it was at %.6f", volume->name,
		(double)search.times[search.time_count - 1] / 1e9);
}

void lun_rebase(struct lun *volume, struct host *host)
{
	bool as_one_moment = !volume->is_lossy;
	struct sim *sim = volume->fleet->sim;
	ASSERT(volume->fleet->open_count == 0);
	volume->is_lossy = volume->is_surveyed = true;
	for (uint32_t r = 0; r < volume->region_count; r++)
		for (uint32_t i = 0; i < volume->regions[r].block_count; i++)
			history_reset(sim, &volume->regions[r].histories[i],
				      &volume->regions[r].bases[i]);
	lun_verify(volume, host);
	volume->is_lossy = volume->is_surveyed = false;
	if (as_one_moment)
		check_moment(volume);

	for (uint32_t r = 0; r < volume->region_count; r++)
		for (uint32_t i = 0; i < volume->regions[r].block_count; i++)
			volume->regions[r].bases[i] =
				*history_any_value(&volume->regions[r].histories[i]);
	volume->based_count = volume->deed_count;
	volume->is_discarded = false;
}
