/* Finding out what an earlier owner, term or process left of a volume's dirty data. */
#include "cache/state.h"

#include "base/timeouts.h"

struct ssd_load {
	struct cached_volume *volume;
	struct walk walk;
	uint32_t slot;
	struct generation *slots[DIRTY_HEADER_SLOT + 1];
};

struct staging_load {
	struct cached_volume *volume;
	struct generation *generation;
	struct block_request below;
	struct object_summary summary;
};

static void give_up(struct cached_volume *volume, enum cache_trouble trouble)
{
	IO_MARK(volume->cache->io, "cache: dirty data is not there");
	cached_set_trouble(volume, trouble);
	cached_set_phase(volume, PHASE_LOST);
}

/* The slot of the older generation, 0 if there is none, or DIRTY_SLOT_COUNT if they make no sense. */
static uint32_t oldest_slot(const struct ssd_load *load)
{
	uint32_t used = 0;
	for (uint32_t slot = 0; slot < DIRTY_SLOT_COUNT; slot++)
		used |= (uint32_t)!generation_is_empty(load->slots[slot]) << slot;
	for (uint32_t slot = 0; slot < DIRTY_SLOT_COUNT && used != 0; slot++)
		if ((used & ~(1U << (slot + 1) % DIRTY_SLOT_COUNT)) == 1U << slot)
			return slot;
	return used == 0 ? 0 : DIRTY_SLOT_COUNT;
}

static struct generation *take(struct ssd_load *load, uint32_t slot)
{
	struct generation *generation = load->slots[slot];
	load->slots[slot] = NULL;
	generation->is_promised = !generation_is_empty(generation);
	generation->since_ms = io_now_ms(load->volume->cache->io);
	return generation;
}

/* A generation leaves the SSD only after its staging layer is dropped. So a committed one is of the
 * older generation; and what is left of one that was dropped is merely destaged again. */
static void conclude(struct ssd_load *load)
{
	struct cached_volume *volume = load->volume;
	const struct catalog_volume *known =
		catalog_volume(cluster_catalog(volume->cache->cluster), volume->id);
	uint32_t slot = oldest_slot(load);

	if (known == NULL)
		return;
	if (load->walk.status != STATUS_OK || slot == DIRTY_SLOT_COUNT ||
	    generation_is_empty(load->slots[DIRTY_HEADER_SLOT]) ||
	    (known->staging_committed && generation_is_empty(load->slots[slot]))) {
		give_up(volume, CACHE_SSD_LOST);
		return;
	}
	struct generation *frozen =
		generation_is_empty(load->slots[slot]) ? NULL : take(load, slot);
	/* If quorum was forced since, the staging layer may even be of another generation. */
	if (frozen != NULL)
		frozen->is_resent = known->staging_committed;
	cached_set_phase(volume, PHASE_DIRTY);
	destage_resume(volume, frozen, take(load, (slot + 1) % DIRTY_SLOT_COUNT),
		       known->staging_committed);
}

static void slot_loaded(struct walk *walk);

static void load_slot(struct ssd_load *load)
{
	struct cached_volume *volume = load->volume;

	load->slots[load->slot] = generation_new(volume->cache->heap, load->slot);
	walk_to_index(&load->walk, volume->cache->engine, dirty_layer(volume->dirty_id, load->slot),
		      load->slots[load->slot], slot_loaded);
}

static void slot_loaded(struct walk *walk)
{
	struct ssd_load *load = CONTAINER_OF(walk, struct ssd_load, walk);
	struct cached_volume *volume = load->volume;

	if (volume->below != NULL && walk->status == STATUS_OK && load->slot < DIRTY_HEADER_SLOT) {
		load->slot++;
		load_slot(load);
		return;
	}
	if (volume->below != NULL)
		conclude(load);
	for (size_t i = 0; i < ARRAY_COUNT(load->slots); i++)
		generation_free(load->slots[i]);
	heap_free(volume->cache->heap, load);
	cached_action_done(volume, true);
}

void load_dirty(struct cached_volume *volume)
{
	struct cache *cache = volume->cache;
	const struct catalog_volume *known =
		catalog_volume(cluster_catalog(cache->cluster), volume->id);

	if (!cache_ssd_works(cache) ||
	    !uuid_equal(engine_identity(cache->engine).disk, known->dirty_cache)) {
		give_up(volume, CACHE_SSD_LOST);
		return;
	}
	struct ssd_load *load = HEAP_NEW(cache->heap, struct ssd_load);
	load->volume = volume;
	volume->is_busy = true;
	load_slot(load);
}

static void staging_answered(struct block_request *below);

static void ask_staging(struct staging_load *load, enum block_operation operation, uint32_t index)
{
	struct cached_volume *volume = load->volume;

	load->below = (struct block_request){
		.operation = operation,
		.chain = {volume->layers, 1},
		.index = index,
		.index_limit = OBJECT_INDEX_LIMIT,
		.not_after_ms = io_now_ms(volume->cache->io) + CACHE_REQUEST_MS,
		.summary = operation == BLOCK_STAT ? &load->summary : NULL,
	};
	block_submit(volume->below, &load->below, staging_answered);
}

static void staging_answered(struct block_request *below)
{
	struct staging_load *load = CONTAINER_OF(below, struct staging_load, below);
	struct cached_volume *volume = load->volume;
	bool is_good = volume->below != NULL && below->status == STATUS_OK;
	uint32_t index = below->found_index;

	if (volume->below != NULL && below->status == STATUS_CORRUPT)
		cached_keep_staging(volume);

	if (is_good && below->operation == BLOCK_STAT) {
		is_good = !version_equal(below->version, VERSION_DAMAGED);
		if (!is_good)
			cached_keep_staging(volume);
		if (!version_equal(below->version, VERSION_NONE))
			generation_add(load->generation, below->index, &load->summary.written,
				       &load->summary.unmapped);
		index = below->index + 1;
	}
	if (is_good && index < OBJECT_INDEX_LIMIT) {
		ask_staging(load, below->operation == BLOCK_STAT ? BLOCK_SEEK : BLOCK_STAT, index);
		return;
	}
	if (is_good) {
		IO_MARK(volume->cache->io, "cache: a discard left a staging layer");
		cached_set_phase(volume, PHASE_RECOVERING);
		destage_resume(volume, load->generation, NULL, true);
	} else {
		generation_free(load->generation);
	}
	heap_free(volume->cache->heap, load);
	cached_action_done(volume, is_good);
}

void load_staging(struct cached_volume *volume)
{
	struct staging_load *load = HEAP_NEW(volume->cache->heap, struct staging_load);

	load->volume = volume;
	load->generation = generation_new(volume->cache->heap, 0);
	volume->is_busy = true;
	cached_set_trouble(volume, CACHE_FOLDING);
	ask_staging(load, BLOCK_SEEK, 0);
}
