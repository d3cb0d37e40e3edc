#include "cache/walk.h"

struct indexing {
	struct walk *walk;
	struct engine_read read;
	struct object_summary summary;
};

struct removal {
	struct walk *walk;
	struct engine_change request;
	struct change change;
};

static void listed(struct engine_list *list);

static void note_status(struct walk *walk, enum status status)
{
	if (walk->status == STATUS_OK)
		walk->status = status;
}

static void next_page(struct walk *walk)
{
	struct engine_list *list = &walk->list;

	list->page = list->next_page;
	if (list->page == PAGE_NONE) {
		if (walk->generation != NULL &&
		    walk->object_count !=
			    engine_usage(walk->engine, list->layer, list->group).object_count)
			note_status(walk, STATUS_CORRUPT);
		walk->object_count = 0;
		list->page = 0;
		list->group++;
	}
	if (list->group == GROUP_COUNT || engine_failure(walk->engine) != NULL) {
		note_status(walk, list->group == GROUP_COUNT ? STATUS_OK : STATUS_DISK_FAILED);
		walk->done(walk);
		return;
	}
	engine_list(walk->engine, list, listed);
}

static void object_done(struct walk *walk, enum status status)
{
	note_status(walk, status);
	if (--walk->pending_count == 0)
		next_page(walk);
}

static void indexed(struct engine_read *read)
{
	struct indexing *indexing = CONTAINER_OF(read, struct indexing, read);
	const struct object_summary *summary = &indexing->summary;
	struct walk *walk = indexing->walk;
	enum status status = read->status;

	if (status == STATUS_OK)
		generation_add(walk->generation, read->object.index, &summary->written,
			       &summary->unmapped)
			->version = summary->version;
	heap_free(walk->heap, indexing);
	object_done(walk, status);
}

static void index_object(struct walk *walk, struct object_id object)
{
	struct indexing *indexing = HEAP_NEW(walk->heap, struct indexing);
	indexing->walk = walk;
	indexing->read = (struct engine_read){.object = object, .summary = &indexing->summary};
	engine_read(walk->engine, &indexing->read, indexed);
}

static void removed(struct engine_change *request)
{
	struct removal *removal = CONTAINER_OF(request, struct removal, request);
	struct walk *walk = removal->walk;
	enum status status = request->status;

	heap_free(walk->heap, removal);
	object_done(walk, status);
}

static void remove_object(struct walk *walk, struct object_id object, struct version version)
{
	struct removal *removal = HEAP_NEW(walk->heap, struct removal);
	removal->walk = walk;
	removal->change = (struct change){.kind = CHANGE_INSTALL,
					  .object = object,
					  .follows = version,
					  .replaced = ALL_CHUNKS};
	removal->request.change = &removal->change;
	engine_change(walk->engine, &removal->request, removed);
}

static void listed(struct engine_list *list)
{
	struct walk *walk = CONTAINER_OF(list, struct walk, list);

	walk->pending_count = 1;
	for (uint32_t slot = 0; slot < PAGE_OBJECTS && list->status == STATUS_OK; slot++) {
		struct object_id object = {list->layer,
					   object_index_at(list->group, list->page, slot)};
		if (version_equal(list->versions[slot], VERSION_NONE))
			continue;
		walk->pending_count++;
		walk->object_count++;
		if (walk->generation != NULL)
			index_object(walk, object);
		else
			remove_object(walk, object, list->versions[slot]);
	}
	object_done(walk, list->status);
}

void walk_to_remove(struct walk *walk, struct heap *heap, struct engine *engine, uint64_t layer,
		    walk_done_fn done)
{
	*walk = (struct walk){.heap = heap, .engine = engine, .list.layer = layer, .done = done};
	engine_list(engine, &walk->list, listed);
}

void walk_to_index(struct walk *walk, struct engine *engine, uint64_t layer,
		   struct generation *generation, walk_done_fn done)
{
	*walk = (struct walk){.heap = generation->objects.heap,
			      .engine = engine,
			      .generation = generation,
			      .list.layer = layer,
			      .done = done};
	engine_list(engine, &walk->list, listed);
}
