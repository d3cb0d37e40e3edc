/* SSDs, what the catalog says of them, and the operator's flush and discard. */
#include "cluster/catalog.h"
#include "tests/sim/fleet/fleet.h"

#include <stdio.h>
#include <stdlib.h>

void host_add_cache(struct host *host, uint64_t size_bytes)
{
	struct config_disk *disk = &host->config.cache.disk;
	host->config.has_cache = host->fleet->has_caches = true;
	snprintf(disk->path, sizeof(disk->path), "/ssd");
	disk->size_bytes = size_bytes;
	disk->journal_bytes = 1 * MIB;
}

bool host_sees_dirty(const struct host *host, const struct lun *volume)
{
	const struct catalog_volume *found = catalog_volume_named(host_catalog(host), volume->name);
	return found != NULL && found->dirty_id != 0;
}

void fleet_note_crash(struct fleet *fleet)
{
	for (uint32_t i = 0; i < fleet->volume_count; i++)
		fleet->volumes[i]->is_lossy |= fleet->volumes[i]->was_unsafe;
}

void lun_set_cache(struct lun *volume, struct host *host, const char *mode)
{
	volume->was_unsafe |= strcmp(mode, "unsafe") == 0;
	admin_insist(host, "{'command':'volume set','name':'%s','cache':'%s'}", volume->name, mode);
}

void lun_flush(struct lun *volume, struct host *host)
{
	struct fleet *fleet = volume->fleet;
	uint64_t start_ns = fleet->sim->now_ns;
	admin_insist(host, "{'command':'cache flush','name':'%s'}", volume->name);
	while (!json_is_true(json_object_get(fleet->reply, "done"))) {
		SIM_CHECK(fleet->sim, fleet->sim->now_ns < start_ns + PATIENCE_NS,
			  "the flush of %s does not end: %lu bytes are dirty", volume->name,
			  reply_number(fleet->reply, "dirty_bytes"));
		char *ticket = json_dumps(json_object_get(fleet->reply, "ticket"), JSON_ENCODE_ANY);
		sim_run_for(fleet->sim, 50 * MS);
		admin_insist(host, "{'command':'cache flush','name':'%s','ticket':%s}",
			     volume->name, ticket);
		free(ticket);
	}
	volume->safe_ns = max_u64(volume->safe_ns, start_ns);
}

void lun_discard(struct lun *volume, struct host *host)
{
	struct sim *sim = volume->fleet->sim;
	uint64_t end_ns = sim->now_ns + PATIENCE_NS;
	volume->is_discarded = true;
	while (admin_ask(host, "{'command':'cache discard','name':'%s'}", volume->name) !=
		       STATUS_OK &&
	       (host->node == NULL || host_sees_dirty(host, volume))) {
		SIM_CHECK(sim, sim->now_ns < end_ns, "the cache of %s cannot be discarded: %s",
			  volume->name, reply_text(volume->fleet->reply, "error"));
		sim_run_for(sim, 500 * MS);
	}
}
