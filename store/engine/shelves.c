/* How much each layer holds in each group. These counts inform status and the deletion of layers;
 * no read relies on them.
 */
#include "engine/internal.h"

struct shelf *shelf_find(const struct engine *engine, uint64_t layer, uint32_t group)
{
	return TABLE_FIND(&engine->shelves, TABLE_KEY(layer, group), struct shelf, entry);
}

struct shelf *shelf_get(struct engine *engine, uint64_t layer, uint32_t group)
{
	struct shelf *shelf = shelf_find(engine, layer, group);
	if (shelf != NULL)
		return shelf;
	shelf = HEAP_NEW(engine->heap, struct shelf);
	shelf->usage = (struct engine_usage){.layer = layer, .group = group};
	list_init(&shelf->unsaved_objects);
	table_insert(&engine->shelves, &shelf->entry, TABLE_KEY(layer, group));
	return shelf;
}

void shelf_drop_if_unused(struct engine *engine, struct shelf *shelf)
{
	if (shelf->usage.object_count > 0 || !list_is_empty(&shelf->unsaved_objects))
		return;
	ASSERT(!list_is_linked(&shelf->dirty_link));
	table_remove(&engine->shelves, &shelf->entry);
	heap_free(engine->heap, shelf);
}

void shelves_destroy(struct engine *engine)
{
	TABLE_FOR_EACH (shelf, &engine->shelves, struct shelf, entry)
		heap_free(engine->heap, shelf);
	table_destroy(&engine->shelves);
}

struct engine_usage engine_usage(const struct engine *engine, uint64_t layer, uint32_t group)
{
	const struct shelf *shelf = shelf_find(engine, layer, group);
	return shelf != NULL ? shelf->usage : (struct engine_usage){.layer = layer, .group = group};
}

void engine_each_usage(const struct engine *engine, engine_usage_fn visit, void *context)
{
	TABLE_FOR_EACH (shelf, &engine->shelves, struct shelf, entry)
		if (shelf->usage.object_count > 0)
			visit(context, &shelf->usage);
}
