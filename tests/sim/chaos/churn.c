/* Unbroken load on many objects of a few groups, while copies are dropped, rebuilt and moved. So
 * writes meet catch-up at every place of its cursor, and catch-up meets the collector.
 *
 * A later write or a new term would mend a copy that joined without something. So the running
 * engines are compared after each round, before either can.
 */
#include "node/state.h"
#include "tests/sim/fleet/fleet.h"
#include "tests/sim/suites.h"

#define HOT_GROUPS 3
#define HOT_PAGES 12
#define FRESH_OBJECTS_MAX 400

struct churn {
	struct fleet fleet;
	struct lun *volume;
	uint32_t first_group;
	struct guest *founder; /* writes once to objects that nobody has written yet */
	struct sim_event founding;
	uint64_t pause_ns;
};

struct look {
	struct engine *engine;
	struct engine_read read;
	bool is_done;
};

static uint64_t draw_object_block(struct churn *churn, uint32_t page_count)
{
	struct sim *sim = churn->fleet.sim;
	uint32_t group = churn->first_group + sim_below(sim, HOT_GROUPS);
	uint32_t page = sim_below(sim, page_count);
	return (uint64_t)object_index_at(group, page, sim_below(sim, PAGE_OBJECTS)) * OBJECT_BLOCKS;
}

static void found_object(struct sim_event *event)
{
	struct churn *churn = CONTAINER_OF(event, struct churn, founding);
	struct sim *sim = churn->fleet.sim;
	uint64_t block = draw_object_block(churn, sim_one_in(sim, 2) ? HOT_PAGES : PAGE_LIMIT);

	if (churn->volume->region_count < FRESH_OBJECTS_MAX &&
	    churn->founder->operation_count < 4) {
		lun_add_region(churn->volume, block, 2);
		guest_submit(churn->founder, REQUEST_WRITE, block * BLOCK_BYTES, BLOCK_BYTES);
	}
	sim_schedule(sim, event, sim_between(sim, 0, 8 * churn->pause_ns), found_object);
}

static void set_load(struct churn *churn, bool on)
{
	struct fleet *fleet = &churn->fleet;
	for (uint32_t i = 0; i < fleet->guest_count; i++)
		if (fleet->guests[i] != churn->founder)
			guest_keep_busy(fleet->guests[i], on ? churn->pause_ns : 0);
	if (on)
		found_object(&churn->founding);
	else
		sim_cancel(fleet->sim, &churn->founding);
}

static void looked(struct engine_read *read)
{
	CONTAINER_OF(read, struct look, read)->is_done = true;
}

static void submit_look(struct io *io, void *context)
{
	struct look *look = context;
	(void)io;
	engine_read(look->engine, &look->read, looked);
}

static struct version version_on(struct fleet *fleet, uint32_t disk_id, struct object_id object)
{
	const struct catalog *catalog = host_catalog(fleet->hosts);
	const struct catalog_disk *disk = catalog_disk(catalog, disk_id);
	struct host *host = fleet_host_named(fleet, catalog_member(catalog, disk->member)->name);
	struct look look = {.engine = host->node->disks.each[0].engine, .read.object = object};

	process_call(host->io, submit_look, &look);
	ASSERT(SIM_AWAIT(fleet->sim, look.is_done, PATIENCE_NS));
	return look.read.version;
}

static bool copies_agree(struct churn *churn, uint32_t index)
{
	const struct catalog *catalog = host_catalog(churn->fleet.hosts);
	const struct catalog_volume *volume = catalog_volume_named(catalog, churn->volume->name);
	struct disk_set set = catalog_family(catalog, volume->family)->current[object_group(index)];
	struct object_id object = {volume->layer, index};

	struct version first = version_on(&churn->fleet, set.disks[0], object);
	for (uint32_t i = 1; i < set.count; i++)
		if (!version_equal(version_on(&churn->fleet, set.disks[i], object), first))
			return false;
	return true;
}

/* The sweep may still be on its way to a page whose write failed. */
static void compare_copies(struct churn *churn)
{
	struct sim *sim = churn->fleet.sim;
	for (uint32_t i = 0; i < churn->volume->region_count; i++) {
		uint32_t index = (uint32_t)(churn->volume->regions[i].first_block / OBJECT_BLOCKS);
		for (uint64_t end_ns = sim->now_ns + PATIENCE_NS; !copies_agree(churn, index);) {
			SIM_CHECK(sim, sim->now_ns < end_ns,
				  "R6: the current copies of object %u stay different", index);
			sim_run_for(sim, SECOND);
		}
	}
}

static void change_placement(struct churn *churn, struct host *host)
{
	struct sim *sim = churn->fleet.sim;
	if (sim_one_in(sim, 2)) {
		admin_ask(host, "{'command':'volume set','name':'%s','copies':%u,'min_copies':1}",
			  churn->volume->name, 1 + sim_below(sim, 3));
		return;
	}
	admin_ask(host, "{'command':'node drain','name':'%s'}", host->name);
	sim_run_for(sim, sim_scale(sim, MS, SECOND));
	while (admin_is_open(admin_ask(host, "{'command':'node add','name':'%s'}", host->name)))
		sim_run_for(sim, 100 * MS);
}

static void upset(struct churn *churn)
{
	struct fleet *fleet = &churn->fleet;
	struct sim *sim = fleet->sim;
	struct host *host = fleet_pick_running(fleet);
	uint32_t kind = sim_below(sim, 8);

	if (host == NULL)
		return;
	SIM_LOG(sim, SIM_STORY, host->name, "* upset %u", kind);
	if (kind < 3)
		network_reset(sim->network, host->machine, sim_scale(sim, 1, 3));
	else if (kind == 3)
		host->machine->hang_until_ns = sim->now_ns + sim_scale(sim, 10 * MS, 3 * SECOND);
	else if (kind == 4)
		host_kill(host, sim_scale(sim, MS, 500 * MS));
	else
		change_placement(churn, host);
}

static void play_round(struct churn *churn)
{
	struct fleet *fleet = &churn->fleet;
	struct sim *sim = fleet->sim;

	set_load(churn, true);
	for (uint64_t count = sim_between(sim, 1, 6); count > 0; count--) {
		upset(churn);
		sim_run_for(sim, sim_scale(sim, MS, SECOND));
	}
	set_load(churn, false);
	fleet_heal(fleet);
	ASSERT(SIM_AWAIT(sim, fleet->open_count == 0, PATIENCE_NS));
	if (fleet->has_caches)
		lun_flush(churn->volume, fleet_pick_running(fleet));
	fleet_heal(fleet);
	compare_copies(churn);
}

static void run_churn(struct sim *sim, bool writes_back)
{
	struct churn churn = {.first_group = sim_one_in(sim, 2) ? 0 : sim_below(sim, 64),
			      .pause_ns = sim_scale(sim, 2 * MS, 30 * MS)};
	struct fleet *fleet = &churn.fleet;

	fleet_init(fleet, sim, (struct fleet_shape){.host_count = sim_between(sim, 3, 4)});
	for (uint32_t i = 0; writes_back && i < fleet->host_count; i++) {
		host_add_cache(&fleet->hosts[i], 16 * MIB);
		fleet->hosts[i].config.cache.dirty_age_ms =
			sim_scale(sim, 10, 300); /* less than users can set */
	}
	fleet_start(fleet);
	churn.volume = lun_create(fleet->hosts, VOLUME_BYTES_MAX, sim_between(sim, 2, 3), 1);
	for (uint64_t count = sim_between(sim, 10, 60); count > 0; count--)
		lun_add_region(churn.volume,
			       draw_object_block(&churn, sim_scale(sim, 1, HOT_PAGES)),
			       sim_scale(sim, 2, 2 * CHUNK_BLOCKS));
	if (writes_back)
		lun_set_cache(churn.volume, fleet->hosts, "writeback");
	guest_new(churn.volume, fleet_pick_running(fleet));
	churn.founder = guest_new(churn.volume, fleet_pick_running(fleet));
	for (int round = 0; round < 3; round++)
		play_round(&churn);
	fleet_finish(fleet);
}

void suite_churn(struct sim *sim)
{
	run_churn(sim, false);
}

/* Now it is folds and staging layers that meet catch-up. */
void suite_churn_cache(struct sim *sim)
{
	run_churn(sim, true);
}
