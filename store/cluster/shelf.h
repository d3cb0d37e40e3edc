/* The catalog's arrays: pointers to items, sorted by the id with which each item begins. */
#pragma once

#include "base/heap.h"

struct shelf {
	void *items; /* the address of the array variable */
	uint32_t *count;
	size_t item_bytes;
	size_t id_bytes;
};

/* NOLINTBEGIN(bugprone-sizeof-expression) */
#define SHELF(array, counter, id)                                                                  \
	((struct shelf){&(array), &(counter), sizeof(*(array)[0]), sizeof((array)[0]->id)})
#define SHELF_FIND(array, count, id, wanted)                                                       \
	shelf_find(array, count, sizeof((array)[0]->id), wanted)
/* NOLINTEND(bugprone-sizeof-expression) */

void *shelf_find(const void *array, uint32_t count, size_t id_bytes, uint64_t id);
/* The item with that id; a zeroed one, whose id the caller sets, if there was none. */
void *shelf_obtain(struct heap *heap, struct shelf shelf, uint64_t id);
/* Frees the item, if there is one. */
void shelf_delete(struct heap *heap, struct shelf shelf, uint64_t id);
/* Frees the items and the array. */
void shelf_clear(struct heap *heap, struct shelf shelf);
