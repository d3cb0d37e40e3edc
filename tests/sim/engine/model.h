/* What an engine's object should hold: each state that it has had or is about to have. */
#pragma once

#include "tests/sim/stamp.h"
#include "tests/sim/world/sim.h"

struct model_state {
	struct object_summary summary;
	struct block_set lost;
	uint32_t writes[OBJECT_BLOCKS]; /* whose data each block holds; 0 for zeros */
	uint64_t durable_tick;          /* when the engine first showed or acknowledged it */
};

struct model_object {
	struct object_id id;
	struct model_state **states; /* oldest first */
	uint32_t count;
	uint32_t floor; /* the engine may never again show an earlier state (E1) */
};

void model_init(struct sim *sim, struct model_object *object, struct object_id id);

static inline struct model_state *model_newest(const struct model_object *object)
{
	return object->states[object->count - 1];
}

/* Adds the state that `change` leads to, with the data of `write`, and returns its index. */
uint32_t model_push(struct sim *sim, struct model_object *object, const struct change *change,
		    uint32_t write);
void model_truncate(struct sim *sim, struct model_object *object, uint32_t count);
void model_raise_floor(struct model_object *object, uint32_t index, uint64_t tick);
/* The first state from `first` on that has this version, or the count. */
uint32_t model_find(const struct model_object *object, uint32_t first, struct version version);

/* The blocks of `blocks`, packed, as the state has them. */
void model_fill(const struct model_state *state, const struct block_set *blocks, uint8_t *data);
/* The first block that differs, or OBJECT_BLOCKS. Those in `bad` must be zeros. */
uint32_t model_compare(const struct model_state *state, const struct block_set *blocks,
		       const struct block_set *bad, const uint8_t *data);
