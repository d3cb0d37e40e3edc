#include "cluster/sorted.h"

#include <string.h>

/* The arrays hold pointers of many types, so they are read and written as bytes. */
static void *pointer_at(const void *array, uint32_t place)
{
	void *pointer = NULL;
	memcpy(&pointer, (const char *)array + place * sizeof(pointer), sizeof(pointer));
	return pointer;
}

static uint64_t id_of(const void *item, size_t id_bytes)
{
	return id_bytes == sizeof(uint32_t) ? *(const uint32_t *)item : *(const uint64_t *)item;
}

static uint32_t first_from(const void *array, uint32_t count, size_t id_bytes, uint64_t id)
{
	uint32_t low = 0;
	while (low < count) {
		uint32_t middle = low + (count - low) / 2;
		if (id_of(pointer_at(array, middle), id_bytes) < id)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void *sorted_find(const void *array, uint32_t count, size_t id_bytes, uint64_t id)
{
	uint32_t place = first_from(array, count, id_bytes, id);
	if (place == count)
		return NULL;
	void *item = pointer_at(array, place);
	return id_of(item, id_bytes) == id ? item : NULL;
}

void *sorted_obtain(struct heap *heap, struct sorted sorted, uint64_t id)
{
	char *array = pointer_at(sorted.items, 0);
	uint32_t count = *sorted.count;
	void *item = sorted_find(array, count, sorted.id_bytes, id);
	if (item != NULL)
		return item;

	uint32_t place = first_from(array, count, sorted.id_bytes, id);
	item = heap_alloc(heap, 1, sorted.item_bytes);
	array = heap_resize(heap, array, count + 1, sizeof(item));
	char *gap = array + place * sizeof(item);
	memmove(gap + sizeof(item), gap, (count - place) * sizeof(item));
	memcpy(gap, &item, sizeof(item));
	memcpy(sorted.items, &array, sizeof(array));
	*sorted.count = count + 1;
	return item;
}

void sorted_delete(struct heap *heap, struct sorted sorted, uint64_t id)
{
	char *array = pointer_at(sorted.items, 0);
	void *item = sorted_find(array, *sorted.count, sorted.id_bytes, id);
	if (item == NULL)
		return;

	uint32_t place = first_from(array, *sorted.count, sorted.id_bytes, id);
	char *gap = array + place * sizeof(item);
	*sorted.count -= 1;
	memmove(gap, gap + sizeof(item), (*sorted.count - place) * sizeof(item));
	heap_free(heap, item);
}

void sorted_clear(struct heap *heap, struct sorted sorted)
{
	void *array = pointer_at(sorted.items, 0);
	for (uint32_t i = 0; i < *sorted.count; i++)
		heap_free(heap, pointer_at(array, i));
	heap_free(heap, array);
}
