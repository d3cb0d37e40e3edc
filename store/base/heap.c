#include "base/heap.h"

#include <stdio.h>
#include <stdlib.h>

/* Spare buffers save a page fault per 4 KiB of every large request. They would hide a use after
 * free from ASan, so a sanitized build keeps none. */
#ifdef __SANITIZE_ADDRESS__
#define POOLING false
#else
#define POOLING true
#endif
#define SPARE_BYTES_MAX (16 * MIB)

/* malloc() spends up to twice the size on an aligned 4 KiB, so those are cut from slabs, which are
 * kept until the heap goes. */
#define SLAB_BUFFER_COUNT 32

struct slab {
	struct list link;
	uint8_t *bytes;
	struct buffer buffers[SLAB_BUFFER_COUNT];
};

static void *or_exit(void *memory)
{
	if (memory == NULL) {
		fputs("sdstore: out of memory\n", stderr);
		abort();
	}
	return memory;
}

static size_t allocation_bytes(size_t count, size_t item_bytes)
{
	ASSERT(item_bytes == 0 || count < SIZE_MAX / 2 / item_bytes);
	return sizeof(struct list) + count * item_bytes;
}

static void *track(struct heap *heap, struct list *link)
{
	*link = (struct list){0};
	list_append(&heap->allocations, link);
	heap->allocation_count++;
	return link + 1;
}

static struct list *untrack(struct heap *heap, void *memory)
{
	if (memory == NULL)
		return NULL;
	struct list *link = (struct list *)memory - 1;
	list_remove(link);
	heap->allocation_count--;
	return link;
}

void *heap_alloc(struct heap *heap, size_t count, size_t item_bytes)
{
	return track(heap, or_exit(calloc(1, allocation_bytes(count, item_bytes))));
}

void *heap_resize(struct heap *heap, void *memory, size_t count, size_t item_bytes)
{
	size_t size_bytes = allocation_bytes(count, item_bytes);
	return track(heap, or_exit(realloc(untrack(heap, memory), size_bytes)));
}

void heap_free(struct heap *heap, void *memory)
{
	free(untrack(heap, memory));
}

static unsigned class_of(size_t size_bytes)
{
	unsigned size_class = 0;
	while (((size_t)BUFFER_ALIGNMENT << size_class) < size_bytes)
		size_class++;
	return size_class;
}

static bool is_from_slab(size_t capacity_bytes)
{
	return POOLING && capacity_bytes == BUFFER_ALIGNMENT;
}

static void add_slab(struct heap *heap)
{
	struct slab *slab = or_exit(calloc(1, sizeof(*slab)));
	slab->bytes =
		or_exit(aligned_alloc(BUFFER_ALIGNMENT, SLAB_BUFFER_COUNT * BUFFER_ALIGNMENT));
	list_append(&heap->slabs, &slab->link);
	for (size_t i = 0; i < SLAB_BUFFER_COUNT; i++) {
		slab->buffers[i].bytes = slab->bytes + i * BUFFER_ALIGNMENT;
		slab->buffers[i].capacity_bytes = BUFFER_ALIGNMENT;
		list_append(&heap->spare_buffers[0], &slab->buffers[i].link);
	}
}

static struct buffer *take_spare(struct heap *heap, unsigned size_class)
{
	if (!POOLING || size_class >= BUFFER_CLASS_COUNT)
		return NULL;
	if (size_class == 0 && list_is_empty(&heap->spare_buffers[0]))
		add_slab(heap);
	struct buffer *buffer = LIST_POP(&heap->spare_buffers[size_class], struct buffer, link);
	if (buffer != NULL && size_class > 0)
		heap->spare_buffer_bytes -= buffer->capacity_bytes;
	return buffer;
}

static void free_buffer(struct buffer *buffer)
{
	if (is_from_slab(buffer->capacity_bytes))
		return;
	free(buffer->bytes);
	free(buffer);
}

/* Makes room among the spares at the cost of other sizes, so that they follow the load. */
static void keep_spare(struct heap *heap, struct buffer *buffer, unsigned size_class)
{
	list_prepend(&heap->spare_buffers[size_class], &buffer->link);
	if (size_class > 0)
		heap->spare_buffer_bytes += buffer->capacity_bytes;
	for (unsigned i = 1; i < BUFFER_CLASS_COUNT && heap->spare_buffer_bytes > SPARE_BYTES_MAX;
	     i++)
		while (i != size_class && heap->spare_buffer_bytes > SPARE_BYTES_MAX &&
		       !list_is_empty(&heap->spare_buffers[i]))
			free_buffer(take_spare(heap, i));
	if (heap->spare_buffer_bytes > SPARE_BYTES_MAX)
		free_buffer(take_spare(heap, size_class));
}

struct buffer *buffer_new(struct heap *heap, size_t size_bytes)
{
	unsigned size_class = class_of(size_bytes);
	struct buffer *buffer = take_spare(heap, size_class);
	if (buffer == NULL) {
		buffer = or_exit(calloc(1, sizeof(*buffer)));
		buffer->capacity_bytes = (size_t)BUFFER_ALIGNMENT << size_class;
		buffer->bytes = or_exit(aligned_alloc(BUFFER_ALIGNMENT, buffer->capacity_bytes));
	}
	buffer->heap = heap;
	buffer->reference_count = 1;
	list_append(&heap->live_buffers, &buffer->link);
	heap->live_buffer_bytes += buffer->capacity_bytes;
	return buffer;
}

struct buffer *buffer_hold(struct buffer *buffer)
{
	if (buffer != NULL)
		buffer->reference_count++;
	return buffer;
}

void buffer_release(struct buffer *buffer)
{
	if (buffer == NULL)
		return;
	ASSERT(buffer->reference_count > 0);
	if (--buffer->reference_count > 0)
		return;

	struct heap *heap = buffer->heap;
	unsigned size_class = class_of(buffer->capacity_bytes);
	list_remove(&buffer->link);
	heap->live_buffer_bytes -= buffer->capacity_bytes;
	if (POOLING && size_class < BUFFER_CLASS_COUNT)
		keep_spare(heap, buffer, size_class);
	else
		free_buffer(buffer);
}

struct slice slice_new(struct heap *heap, size_t size_bytes)
{
	struct buffer *buffer = buffer_new(heap, size_bytes);
	return (struct slice){buffer, buffer->bytes, size_bytes};
}

struct slice slice_hold(struct slice slice)
{
	buffer_hold(slice.buffer);
	return slice;
}

void slice_release(struct slice *slice)
{
	buffer_release(slice->buffer);
	*slice = (struct slice){0};
}

struct slice slice_part(struct slice slice, size_t offset_bytes, size_t size_bytes)
{
	ASSERT(offset_bytes <= slice.size_bytes && size_bytes <= slice.size_bytes - offset_bytes);
	return (struct slice){slice.buffer, slice.bytes + offset_bytes, size_bytes};
}

void heap_init(struct heap *heap)
{
	*heap = (struct heap){0};
	list_init(&heap->allocations);
	list_init(&heap->live_buffers);
	list_init(&heap->slabs);
	for (size_t i = 0; i < BUFFER_CLASS_COUNT; i++)
		list_init(&heap->spare_buffers[i]);
}

bool heap_is_empty(const struct heap *heap)
{
	return heap->allocation_count == 0 && heap->live_buffer_bytes == 0;
}

void heap_destroy(struct heap *heap)
{
	for (struct list *link = heap->allocations.next, *next; link != &heap->allocations;
	     link = next) {
		next = link->next;
		free(link);
	}
	for (size_t i = 0; i < BUFFER_CLASS_COUNT; i++)
		list_splice(&heap->live_buffers, &heap->spare_buffers[i]);
	LIST_FOR_EACH_SAFE (buffer, &heap->live_buffers, struct buffer, link)
		free_buffer(buffer);
	LIST_FOR_EACH_SAFE (slab, &heap->slabs, struct slab, link) {
		free(slab->bytes);
		free(slab);
	}
	heap_init(heap);
}
