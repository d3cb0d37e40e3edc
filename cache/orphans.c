/* Removing from the SSD what belongs to no mark: headers of volumes that are clean again, and the dirty
 * data of those that were discarded or deleted. A mark is never used twice, so none of it can be
 * applied again in the meantime (C2).
 */
#include "cache/state.h"

#include "base/timeouts.h"

struct search {
	struct table marks;
	uint64_t layer;
};

static void keep_mark(struct search *search, struct table_link *link, uint64_t dirty_id)
{
	if (dirty_id != 0 && table_find(&search->marks, TABLE_KEY(0, dirty_id)) == NULL)
		table_insert(&search->marks, link, TABLE_KEY(0, dirty_id));
}

static void consider(void *context, const struct engine_usage *usage)
{
	struct search *search = context;
	uint64_t dirty_id = dirty_id_of_layer(usage->layer);

	if (dirty_id != 0 && table_find(&search->marks, TABLE_KEY(0, dirty_id)) == NULL)
		search->layer = usage->layer;
}

/* A layer that belongs to no mark of the catalog, nor to one that is being made; or 0. */
static uint64_t find_orphan(const struct cache *cache)
{
	const struct catalog *catalog = cluster_catalog(cache->cluster);
	struct search search = {0};
	size_t count = catalog->volume_count;

	LIST_FOR_EACH (volume, &cache->volumes, struct cached_volume, link)
		count++;
	struct table_link *links = HEAP_NEW_ARRAY(cache->heap, struct table_link, count);
	table_init(&search.marks, cache->heap);
	for (uint32_t i = 0; i < catalog->volume_count; i++)
		keep_mark(&search, &links[--count], catalog->volumes[i]->dirty_id);
	LIST_FOR_EACH (volume, &cache->volumes, struct cached_volume, link)
		keep_mark(&search, &links[--count], volume->dirty_id);

	engine_each_usage(cache->engine, consider, &search);
	table_destroy(&search.marks);
	heap_free(cache->heap, links);
	return search.layer;
}

static void removed(struct walk *walk)
{
	struct cache *cache = CONTAINER_OF(walk, struct cache, orphans_walk);

	cache->is_removing_orphans = false;
	orphans_wake(cache);
	cache_wake(cache);
}

/* Before the node is ready, its catalog may lack a mark that its last process made. */
static void look(struct io_timer *timer)
{
	struct cache *cache = CONTAINER_OF(timer, struct cache, orphans_timer);

	if (!cache_ssd_works(cache) || !cluster_is_ready(cache->cluster))
		return;
	uint64_t layer = find_orphan(cache);
	if (layer == 0)
		return;
	cache->is_removing_orphans = true;
	walk_to_remove(&cache->orphans_walk, cache->heap, cache->engine, layer, removed);
}

void orphans_wake(struct cache *cache)
{
	if (cache->engine != NULL && cache->stopped == NULL && !cache->is_removing_orphans &&
	    !io_timer_is_running(&cache->orphans_timer))
		io_timer_start(cache->io, &cache->orphans_timer, CACHE_RETRY_MS, look);
}
