/* Destaging one generation: freeze, copy to a staging layer, commit, fold, drop, purge from the SSD.
 *
 * A change that was acknowledged before another began is never in a later generation, so each
 * generation ends at a moment that the volume really had. The commit takes the copies there at once (C2).
 */
#include "cache/state.h"

#include "base/timeouts.h"

#define FREEZE_SHARE 2 /* of the budget, at which a generation need not wait for its age */
/* A smaller one shows the catalog's latency, not the link's speed. */
#define MEASURED_BYTES_MIN (4 * MIB)

void destage_set_budget(struct cached_volume *volume)
{
	const struct cache *cache = volume->cache;
	struct throttle_facts facts = {
		.limit = cache->weight_limit,
		.volume_count = cache->dirty_count,
		.frozen_weight = cached_weight(volume, volume->frozen),
		.copies_free_bytes =
			volume->below->free_bytes(volume->below) / max_u64(cache->marked_count, 1),
		.weight_per_s = volume->weight_per_s,
		.age_ms_max = cache->options.dirty_age_ms,
		.is_draining = !cached_wants_dirty(volume),
	};

	LIST_FOR_EACH (other, &cache->volumes, struct cached_volume, link)
		if (other != volume && other->phase == PHASE_DIRTY)
			facts.others_weight += other->budget + cached_weight(other, other->frozen);
	volume->budget = throttle_budget(facts);
}

void destage_resume(struct cached_volume *volume, struct generation *frozen,
		    struct generation *open, bool is_committed)
{
	volume->frozen = frozen;
	volume->open = open;
	volume->stage = frozen == NULL ? STAGE_NONE : is_committed ? STAGE_FOLDING : STAGE_OPENING;
	volume->progress = 0;
	volume->frozen_ms = io_now_ms(volume->cache->io);
	volume->wants_freeze = false;
	if (volume->phase == PHASE_DIRTY)
		destage_set_budget(volume);
	cached_wake(volume);
}

static bool is_due(const struct cached_volume *volume)
{
	const struct cache *cache = volume->cache;
	uint64_t wait_ms = min_u64(CACHE_DESTAGE_MS, cache->options.dirty_age_ms / 2);

	return volume->wants_freeze || volume->destaged_count < volume->flush_ticket ||
	       cached_weight(volume, volume->open) >= volume->budget / FREEZE_SHARE ||
	       io_now_ms(cache->io) >= volume->open->since_ms + wait_ms ||
	       !cached_wants_dirty(volume);
}

static void freeze(struct cached_volume *volume)
{
	uint32_t slot = (volume->open->slot + 1) % DIRTY_SLOT_COUNT;
	destage_resume(volume, volume->open, generation_new(volume->cache->heap, slot), false);
}

void destage_proposal_landed(struct cached_volume *volume)
{
	const struct catalog_volume *known =
		catalog_volume(cluster_catalog(volume->cache->cluster), volume->id);

	/* A discard or a deletion right behind it; the volume is about to be released. */
	if (known == NULL || known->dirty_id != volume->dirty_id)
		return;
	volume->layers[0] = known->staging_layer;
	volume->stage++;
}

static void measure(struct cached_volume *volume)
{
	uint64_t took_ms = io_now_ms(volume->cache->io) - volume->frozen_ms + 1;

	if (volume->frozen->block_count * BLOCK_BYTES >= MEASURED_BYTES_MIN ||
	    took_ms >= CACHE_DESTAGE_MS)
		volume->weight_per_s = cached_weight(volume, volume->frozen) * 1000 / took_ms + 1;
}

static void end_cycle(struct cached_volume *volume)
{
	measure(volume);
	generation_free(volume->frozen);
	volume->destaged_count++;
	if (volume->phase == PHASE_RECOVERING)
		cached_set_phase(volume, PHASE_CLEAN);
	destage_resume(volume, NULL, volume->open, false);
}

static void purged(struct walk *walk)
{
	struct cached_volume *volume = CONTAINER_OF(walk, struct cached_volume, purge);

	if (walk->status == STATUS_OK && volume->below != NULL)
		end_cycle(volume);
	cached_action_done(volume, walk->status == STATUS_OK);
}

/* If the SSD has failed, its mark is about to go or the volume to wait, so no slot is used again. */
static void purge(struct cached_volume *volume)
{
	struct cache *cache = volume->cache;

	if (volume->frozen->reader_count > 0)
		return;
	if (volume->phase == PHASE_RECOVERING || !cache_ssd_works(cache)) {
		end_cycle(volume);
		return;
	}
	volume->is_busy = true;
	walk_to_remove(&volume->purge, cache->heap, cache->engine,
		       dirty_layer(volume->dirty_id, volume->frozen->slot), purged);
}

void destage_step(struct cached_volume *volume)
{
	switch (volume->stage) {
	case STAGE_NONE:
		if (is_due(volume))
			freeze(volume);
		return;
	case STAGE_OPENING:
		if (volume->frozen->writer_count == 0)
			cached_propose(volume, CATALOG_OPEN_STAGING);
		return;
	case STAGE_COPYING:
	case STAGE_FOLDING:
		transfer_start(volume);
		return;
	case STAGE_COMMITTING:
		cached_propose(volume, CATALOG_COMMIT_STAGING);
		return;
	case STAGE_DROPPING:
		cached_propose(volume, CATALOG_DROP_STAGING);
		return;
	case STAGE_PURGING:
		purge(volume);
		return;
	}
}
