/* Changes to a volume's dirty mark (C1) and staging layer (C2). */
#include "cluster/plan.h"

static void drop_staging(struct plan *plan, struct catalog_volume *volume)
{
	if (volume->staging_layer != 0)
		record_deletion(plan->records, RECORD_LAYER, volume->staging_layer);
	volume->staging_layer = 0;
	volume->staging_committed = false;
}

static void clear_mark(struct plan *plan, struct catalog_volume *volume)
{
	if (!volume->staging_committed)
		drop_staging(plan, volume);
	volume->dirty_id = 0;
	volume->dirty_cache = (struct uuid){{0}};
	volume->dirty_path[0] = '\0';
}

static void open_staging(struct plan *plan, struct catalog_volume *volume)
{
	drop_staging(plan, volume);
	struct catalog_layer layer = {plan->header.next_id++, volume->family, volume->layer};
	record_layer(plan->records, &layer);
	volume->staging_layer = layer.id;
}

/* NULL, or why the change is refused. */
static const char *alter(struct plan *plan, enum catalog_change_kind kind,
			 struct catalog_volume *volume, const struct cache_change *change)
{
	if (volume->dirty_id != 0 && change->dirty_id != 0 && change->dirty_id != volume->dirty_id)
		return "has other dirty data by now";
	if (volume->staging_committed &&
	    (kind == CATALOG_MARK_CLEAN || kind == CATALOG_OPEN_STAGING))
		return "has a staging layer that is not folded yet";

	if (kind == CATALOG_MARK_DIRTY) {
		if (change->dirty_id == 0)
			return "needs an id for its dirty mark";
		volume->dirty_id = change->dirty_id;
		volume->dirty_cache = change->cache;
		text_copy(volume->dirty_path, sizeof(volume->dirty_path), change->path);
	} else if (kind == CATALOG_OPEN_STAGING) {
		if (volume->dirty_id == 0)
			return "is not dirty";
		open_staging(plan, volume);
	} else if (kind == CATALOG_COMMIT_STAGING) {
		if (change->layer == 0 || change->layer != volume->staging_layer)
			return "no longer has that staging layer";
		volume->staging_committed = true;
	} else if (kind == CATALOG_DROP_STAGING) {
		if (change->layer == volume->staging_layer)
			drop_staging(plan, volume);
	} else {
		clear_mark(plan, volume);
	}
	return NULL;
}

enum status plan_cache(struct plan *plan, enum catalog_change_kind kind,
		       const struct cache_change *change)
{
	const struct catalog_volume *known = catalog_volume(plan->catalog, change->volume);
	if (known == NULL)
		return error_set(plan->error, STATUS_MISSING, "the volume has been deleted");
	struct catalog_family family = *catalog_family(plan->catalog, known->family);
	if (kind != CATALOG_DISCARD_CACHE) {
		enum status status = plan_find_owned(plan, family.id, change->term, &family);
		if (status != STATUS_OK)
			return status;
	} else if (known->dirty_id != 0) {
		plan_new_term(plan, &family, family.owner);
	}

	struct catalog_volume volume = *known;
	bool is_blind =
		kind == CATALOG_DISCARD_CACHE && change->dirty_id == 0 && known->dirty_id != 0;
	const char *cause = is_blind ? "has become dirty" : alter(plan, kind, &volume, change);
	if (cause != NULL)
		return error_set(plan->error, STATUS_CONFLICT,
				 "volume %s %s. Nothing was changed; see `sdadmin cache status`.",
				 volume.name, cause);
	record_cache(plan->records, &volume);
	return STATUS_OK;
}
