#include "cluster/catalog_records.h"
#include "node/state.h"
#include "tests/sim/fleet/fleet.h"

struct seen_catalog {
	struct table_link link;
	uint32_t digest;
	const char *host_name;
};

const struct catalog *host_catalog(const struct host *host)
{
	ASSERT(host->node != NULL);
	return node_catalog(host->node);
}

struct host *host_sees_owner(struct host *host, const struct lun *volume)
{
	if (host->node == NULL || host->is_stopping)
		return NULL;
	const struct catalog *catalog = host_catalog(host);
	const struct catalog_volume *found = catalog_volume_named(catalog, volume->name);
	if (found == NULL)
		return NULL;
	uint32_t owner = catalog_family(catalog, found->family)->owner;
	return fleet_host_named(host->fleet, catalog_member(catalog, owner)->name);
}

struct host *host_sees_leader(struct host *host)
{
	struct cluster_facts facts;
	if (host->node == NULL || host->is_stopping)
		return NULL;
	cluster_facts(host->node->cluster, &facts);
	const struct catalog_member *leader = catalog_member(host_catalog(host), facts.leader);
	return leader == NULL ? NULL : fleet_host_named(host->fleet, leader->name);
}

uint64_t host_moved_bytes(const struct host *host)
{
	return replicate_stats(host->node->replicate).moved_bytes;
}

uint64_t host_used_bytes(const struct host *host)
{
	uint64_t used_bytes = 0;
	for (uint32_t i = 0; i < host->config.disk_count; i++)
		if (host->node->disks.each[i].engine != NULL)
			used_bytes += engine_stats(host->node->disks.each[i].engine).used_bytes;
	return used_bytes;
}

static bool takes_part(const struct host *host)
{
	return host->node != NULL && host->node->state <= NODE_ENDING_REQUESTS &&
	       cluster_is_joined(host->node->cluster);
}

static void check_catalog(struct host *host)
{
	struct fleet *fleet = host->fleet;
	const struct catalog *catalog = host_catalog(host);
	struct writer records = writer_growing(&fleet->sim->heap);
	struct cluster_facts facts;
	cluster_facts(host->node->cluster, &facts);
	catalog_dump(catalog, &records);
	uint32_t digest = checksum(0, records.bytes, records.size_bytes);
	writer_release(&records);

	struct table_key key = TABLE_KEY(catalog->lineage[0], facts.index);
	struct seen_catalog *seen = TABLE_FIND(&fleet->catalogs, key, struct seen_catalog, link);
	if (seen == NULL) {
		seen = HEAP_NEW(&fleet->sim->heap, struct seen_catalog);
		*seen = (struct seen_catalog){.digest = digest, .host_name = host->name};
		table_insert(&fleet->catalogs, &seen->link, key);
	}
	SIM_CHECK(fleet->sim, seen->digest == digest,
		  "the catalog has forked: at index %lu, %s shows another than %s did", facts.index,
		  host->name, seen->host_name);
}

static bool may_serve(const struct host *host, const struct lun *volume)
{
	const struct catalog_volume *found = catalog_volume_named(host_catalog(host), volume->name);
	uint64_t term = found == NULL ? 0 : cluster_owned_term(host->node->cluster, found->family);
	return term != 0 && cluster_may_serve(host->node->cluster, found->family, term);
}

void fleet_monitor(struct fleet *fleet)
{
	const struct host *servers[FLEET_VOLUMES_MAX] = {0};
	for (uint32_t i = 0; i < fleet->host_count; i++) {
		struct host *host = &fleet->hosts[i];
		if (!takes_part(host))
			continue;
		if (fleet->corosync != NULL && host->seen_revision != host_catalog(host)->revision)
			check_catalog(host);
		host->seen_revision = host_catalog(host)->revision;
		for (uint32_t v = 0; v < fleet->volume_count; v++) {
			if (!may_serve(host, fleet->volumes[v]))
				continue;
			SIM_CHECK(fleet->sim, servers[v] == NULL, "R7: both %s and %s may serve %s",
				  servers[v]->name, host->name, fleet->volumes[v]->name);
			servers[v] = host;
			if (!host_sees_dirty(host, fleet->volumes[v]) &&
			    !fleet->volumes[v]->is_discarded)
				fleet->volumes[v]->safe_ns = fleet->sim->now_ns; /* C1 */
		}
	}
}
