/* What the read cache knows to be on the SSD, and making room there. */
#include "cache/clean_state.h"

#define FREE_SHARE 8        /* eviction keeps one part in this many free */
#define FILL_FLOOR_SHARE 16 /* and fills leave this much to dirty data */
#define EVICTIONS_MAX 32    /* at a time */

static struct clean_object *object_of(struct policy_object *policy)
{
	return CONTAINER_OF(policy, struct clean_object, policy);
}

static struct clean_layer *layer_of(const struct clean_object *object)
{
	return CONTAINER_OF(object->policy.layer, struct clean_layer, policy);
}

struct object_id clean_object_id(const struct clean_object *object)
{
	return (struct object_id){layer_of(object)->id, object->index};
}

struct clean_layer *clean_layer_get(struct clean_cache *clean, uint64_t id)
{
	struct clean_layer *layer =
		TABLE_FIND(&clean->layers, TABLE_KEY(0, id), struct clean_layer, link);
	if (layer != NULL)
		return layer;
	layer = HEAP_NEW(clean->heap, struct clean_layer);
	layer->id = id;
	layer->policy.is_idle = true;
	policy_add_layer(&clean->policy, &layer->policy);
	table_insert(&clean->layers, &layer->link, TABLE_KEY(0, id));
	return layer;
}

void clean_layer_tidy(struct clean_cache *clean, struct clean_layer *layer)
{
	if (layer->object_count > 0 || layer->device_count > 0)
		return;
	list_remove(&layer->policy.link);
	table_remove(&clean->layers, &layer->link);
	heap_free(clean->heap, layer);
}

struct clean_object *clean_object_find(const struct clean_cache *clean, uint64_t layer,
				       uint32_t index)
{
	return TABLE_FIND(&clean->objects, TABLE_KEY(layer, index), struct clean_object, link);
}

struct clean_object *clean_object_new(struct clean_cache *clean, struct clean_layer *layer,
				      uint32_t index)
{
	struct clean_object *object = HEAP_NEW(clean->heap, struct clean_object);
	object->policy.layer = &layer->policy;
	object->clean = clean;
	object->index = index;
	list_init(&object->updates);
	layer->object_count++;
	table_insert(&clean->objects, &object->link, TABLE_KEY(layer->id, index));
	return object;
}

void clean_object_tidy(struct clean_object *object)
{
	struct clean_cache *clean = object->clean;
	struct clean_layer *layer = layer_of(object);
	if (layer->is_dead)
		policy_forget_object(&clean->policy, &object->policy);
	if (object->pin_count > 0 || !list_is_empty(&object->updates) ||
	    (policy_chunks(&object->policy) | object->policy.ghosts) != 0)
		return;
	table_remove(&clean->objects, &object->link);
	heap_free(clean->heap, object);
	layer->object_count--;
	clean_layer_tidy(clean, layer);
}

void clean_index_destroy(struct clean_cache *clean)
{
	TABLE_FOR_EACH (object, &clean->objects, struct clean_object, link)
		heap_free(clean->heap, object);
	TABLE_FOR_EACH (layer, &clean->layers, struct clean_layer, link)
		heap_free(clean->heap, layer);
	table_destroy(&clean->objects);
	table_destroy(&clean->layers);
}

static bool is_short_of_memory(const struct clean_cache *clean)
{
	return clean->objects.count >
	       clean->object_limit - clean->object_limit / FREE_SHARE + clean->evicting_count;
}

static bool is_short_of_space(const struct clean_cache *clean)
{
	struct engine_stats stats = engine_stats(clean->engine);
	return stats.free_bytes + clean->evicting_bytes < stats.capacity_bytes / FREE_SHARE;
}

static void forget_ghosts(struct clean_cache *clean)
{
	struct policy_object *forgotten = NULL;
	while ((forgotten = policy_forget(&clean->policy, is_short_of_memory(clean))) != NULL)
		clean_object_tidy(object_of(forgotten));
}

static void empty_dead_layers(struct clean_cache *clean)
{
	clean->has_dead_layers = false;
	TABLE_FOR_EACH (layer, &clean->layers, struct clean_layer, link) {
		struct policy_object *held = NULL;
		while (layer->is_dead && (held = policy_any(&layer->policy)) != NULL) {
			if (clean->evicting_count >= EVICTIONS_MAX) {
				clean->has_dead_layers = true;
				return;
			}
			clean_drop(object_of(held), ALL_CHUNKS, true);
		}
	}
}

static void sweep(struct io_task *task)
{
	struct clean_cache *clean = CONTAINER_OF(task, struct clean_cache, sweep);
	if (!clean_works(clean))
		return;
	if (clean->has_dead_layers)
		empty_dead_layers(clean);
	forget_ghosts(clean);
	while (clean->evicting_count < EVICTIONS_MAX &&
	       (is_short_of_space(clean) || is_short_of_memory(clean))) {
		uint64_t chunks = 0;
		struct policy_object *victim = policy_choose(&clean->policy, &chunks);
		if (victim == NULL)
			return;
		IO_MARK(clean->io, "cache: clean data is evicted");
		uint64_t used = chunks & ~object_of(victim)->unread; /* the rest is about to be */
		clean_drop(object_of(victim), used != 0 ? used : chunks, true);
	}
}

void clean_make_room(struct clean_cache *clean)
{
	if (clean_works(clean))
		io_defer(clean->io, &clean->sweep, sweep);
}

bool clean_has_room(struct clean_cache *clean, uint64_t size_bytes)
{
	if (!clean_works(clean))
		return false;
	struct engine_stats stats = engine_stats(clean->engine);
	uint64_t queued_bytes = clean->queued_bytes + size_bytes;
	clean_make_room(clean);
	return queued_bytes <= clean->queued_bytes_max &&
	       queued_bytes + stats.capacity_bytes / FILL_FLOOR_SHARE <= stats.free_bytes;
}

void clean_cluster_changed(struct clean_cache *clean)
{
	const struct catalog *catalog = cluster_catalog(clean->cluster);
	if (!cluster_is_joined(clean->cluster) || catalog->revision == clean->catalog_revision)
		return;
	clean->catalog_revision = catalog->revision;
	TABLE_FOR_EACH (layer, &clean->layers, struct clean_layer, link) {
		layer->is_dead = catalog_layer(catalog, layer->id) == NULL;
		clean->has_dead_layers |= layer->is_dead;
	}
	if (clean->has_dead_layers)
		clean_make_room(clean);
}
