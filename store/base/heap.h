/* Memory that one process, real or simulated, owns.
 *
 * Promise: allocation never fails (the process ends instead), and heap_destroy() frees whatever is
 *          left. That is how the simulator kills a node with operations in flight.
 * Context: one thread.
 */
#pragma once

#include "base/list.h"

#define BUFFER_ALIGNMENT 4096U
#define BUFFER_CLASS_COUNT 12 /* powers of two from 4 KiB to 8 MiB */

struct heap {
	struct list allocations;
	uint64_t allocation_count;
	struct list live_buffers;
	uint64_t live_buffer_bytes;
	struct list spare_buffers[BUFFER_CLASS_COUNT];
	uint64_t spare_buffer_bytes;
	struct list slabs;
};

/* A counted reference to memory that is aligned for direct I/O. It starts out uninitialised. */
struct buffer {
	uint8_t *bytes;
	size_t capacity_bytes;
	/* private */
	struct heap *heap;
	struct list link;
	uint32_t reference_count;
};

/* A part of a buffer. Whoever keeps a slice that it was lent takes a reference of its own. */
struct slice {
	struct buffer *buffer; /* NULL for an empty slice, or where the lender owns the memory */
	uint8_t *bytes;
	size_t size_bytes;
};

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): `type` is a type */
#define HEAP_NEW(heap, type) ((type *)heap_alloc(heap, 1, sizeof(type)))
#define HEAP_NEW_ARRAY(heap, type, count) ((type *)heap_alloc(heap, count, sizeof(type)))
#define HEAP_RESIZE_ARRAY(heap, array, type, count)                                                \
	((type *)heap_resize(heap, array, count, sizeof(type)))
/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

void heap_init(struct heap *heap);
void heap_destroy(struct heap *heap);
/* True if everything that was allocated has been freed. */
bool heap_is_empty(const struct heap *heap);

/* Zeroed. */
void *heap_alloc(struct heap *heap, size_t count, size_t item_bytes)
	__attribute__((returns_nonnull));
/* As realloc(): the added part is not zeroed. */
void *heap_resize(struct heap *heap, void *memory, size_t count, size_t item_bytes)
	__attribute__((returns_nonnull));
void heap_free(struct heap *heap, void *memory);

struct buffer *buffer_new(struct heap *heap, size_t size_bytes) __attribute__((returns_nonnull));
/* Both accept NULL. */
struct buffer *buffer_hold(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

/* A new buffer, whole. */
struct slice slice_new(struct heap *heap, size_t size_bytes);
struct slice slice_hold(struct slice slice);
/* Drops the reference and empties the slice. */
void slice_release(struct slice *slice);
/* A part of `slice`; it takes no reference. */
struct slice slice_part(struct slice slice, size_t offset_bytes, size_t size_bytes);
