/* Draws changes of every kind and shape. */
#include "tests/sim/engine/bench.h"

enum shape {
	SHAPE_BLOCK,
	SHAPE_RUN,
	SHAPE_CHUNKS,
	SHAPE_SCATTERED
};

enum draw {
	DRAW_WRITE,
	DRAW_UNMAP,
	DRAW_MIXED,
	DRAW_INSTALL,
	DRAW_REMOVE
};

static uint32_t hot_chunk(struct bench *bench, const struct bench_object *object)
{
	uint64_t rest = object->hot_chunks;
	for (uint32_t skip = sim_below(bench->sim, bit_count(rest)); skip > 0; skip--)
		rest &= rest - 1;
	return (uint32_t)__builtin_ctzll(rest);
}

struct block_set bench_draw_blocks(struct bench *bench, const struct bench_object *object)
{
	static const uint32_t weights[] = {
		[SHAPE_BLOCK] = 8, [SHAPE_RUN] = 4, [SHAPE_CHUNKS] = 2, [SHAPE_SCATTERED] = 2};
	struct sim *sim = bench->sim;
	struct block_set set = {{0}};
	uint32_t start = hot_chunk(bench, object) * CHUNK_BLOCKS;
	uint32_t first = start + sim_below(sim, CHUNK_BLOCKS);
	uint64_t count = 1;

	if (sim_one_in(sim, bench->large_one_in)) {
		count = sim_scale(sim, 64, OBJECT_BLOCKS + 200);
		/* The reserve of a real disk holds any one change; that of these is smaller. */
		count = min_u64(
			count, min_u64(OBJECT_BLOCKS, bench->options.size_bytes / 4 / BLOCK_BYTES));
		return block_set_range(sim_below(sim, OBJECT_BLOCKS - count + 1), count);
	}
	switch ((enum shape)sim_weighted(sim, weights, ARRAY_COUNT(weights))) {
	case SHAPE_BLOCK:
		break;
	case SHAPE_RUN:
		count = sim_scale(sim, 2, 40);
		break;
	case SHAPE_CHUNKS:
		first = start;
		count = CHUNK_BLOCKS * sim_between(sim, 1, 2);
		break;
	case SHAPE_SCATTERED:
		set.chunks[first / CHUNK_BLOCKS] = (uint16_t)sim_random(sim);
		start = hot_chunk(bench, object) * CHUNK_BLOCKS;
		block_set_add(&set, start + sim_below(sim, CHUNK_BLOCKS));
		return set;
	}
	return block_set_range(first, min_u64(count, OBJECT_BLOCKS - first));
}

static void begin_change(struct bench *bench, const struct bench_object *object,
			 enum change_kind kind, struct change *change)
{
	*change = (struct change){
		.kind = kind,
		.object = object->model.id,
		.follows = object->is_damaged ? VERSION_DAMAGED
					      : model_newest(&object->model)->summary.version,
		.version = {bench->term, ++bench->write_count},
	};
}

void bench_draw_install(struct bench *bench, const struct bench_object *object, uint64_t replaced,
			struct change *change, struct version chunk_versions[static OBJECT_CHUNKS])
{
	struct sim *sim = bench->sim;
	begin_change(bench, object, CHANGE_INSTALL, change);
	change->written = bench_draw_blocks(bench, object);
	change->zeroed = bench_draw_blocks(bench, object);
	change->chunk_versions = chunk_versions;
	bool has_lost = sim_one_in(sim, 6);
	for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++) {
		change->zeroed.chunks[chunk] &= ~change->written.chunks[chunk];
		if (has_lost)
			change->lost.chunks[chunk] =
				change->written.chunks[chunk] & sim_random(sim);
		chunk_versions[chunk] = (struct version){1, sim_below(sim, bench->write_count)};
	}
	change->replaced =
		replaced | block_set_chunks(&change->written) | block_set_chunks(&change->zeroed);
}

void bench_draw_change(struct bench *bench, const struct bench_object *object,
		       struct change *change, struct version chunk_versions[static OBJECT_CHUNKS])
{
	static const uint32_t weights[] = {[DRAW_WRITE] = 40,
					   [DRAW_UNMAP] = 10,
					   [DRAW_MIXED] = 4,
					   [DRAW_INSTALL] = 4,
					   [DRAW_REMOVE] = 1};
	struct sim *sim = bench->sim;
	enum draw draw = (enum draw)sim_weighted(sim, weights, ARRAY_COUNT(weights));
	if (draw == DRAW_INSTALL) {
		uint64_t replaced = sim_one_in(sim, 4) ? ALL_CHUNKS : sim_random(sim);
		bench_draw_install(bench, object, replaced, change, chunk_versions);
		return;
	}
	if (draw == DRAW_REMOVE) {
		begin_change(bench, object, CHANGE_INSTALL, change);
		change->version = VERSION_NONE;
		change->replaced = ALL_CHUNKS;
		return;
	}
	begin_change(bench, object, sim_one_in(sim, 2) ? CHANGE_WRITE : CHANGE_ERASE, change);
	if (draw != DRAW_UNMAP)
		change->written = bench_draw_blocks(bench, object);
	if (draw != DRAW_WRITE)
		change->zeroed = sim_one_in(sim, 10) ? block_set_range(0, OBJECT_BLOCKS)
						     : bench_draw_blocks(bench, object);
	for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++)
		change->zeroed.chunks[chunk] &= ~change->written.chunks[chunk];
}
