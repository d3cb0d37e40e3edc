#include "base/table.h"

#include "base/checksum.h"

#define BUCKET_COUNT_MIN 16

static size_t bucket_of(const struct table *table, struct table_key key)
{
	return hash_mix(hash_mix(key.high) + key.low) & (table->bucket_count - 1);
}

static void link_into_bucket(struct table *table, struct table_link *link)
{
	struct table_link **bucket = &table->buckets[bucket_of(table, link->key)];
	link->next = *bucket;
	*bucket = link;
}

static void grow(struct table *table)
{
	struct table_link **old_buckets = table->buckets;
	size_t old_count = table->bucket_count;

	table->bucket_count = max_u64(BUCKET_COUNT_MIN, 2 * old_count);
	table->buckets = HEAP_NEW_ARRAY(table->heap, struct table_link *, table->bucket_count);
	for (size_t i = 0; i < old_count; i++) {
		while (old_buckets[i] != NULL) {
			struct table_link *link = old_buckets[i];
			old_buckets[i] = link->next;
			link_into_bucket(table, link);
		}
	}
	heap_free(table->heap, old_buckets);
}

void table_init(struct table *table, struct heap *heap)
{
	*table = (struct table){.heap = heap};
}

void table_destroy(struct table *table)
{
	heap_free(table->heap, table->buckets);
	table_init(table, table->heap);
}

void table_insert(struct table *table, struct table_link *link, struct table_key key)
{
	ASSERT(table_find(table, key) == NULL);
	if (table->count == table->bucket_count)
		grow(table);
	link->key = key;
	link_into_bucket(table, link);
	table->count++;
}

void table_remove(struct table *table, struct table_link *link)
{
	struct table_link **place = &table->buckets[bucket_of(table, link->key)];
	while (*place != link) {
		ASSERT(*place != NULL);
		place = &(*place)->next;
	}
	*place = link->next;
	table->count--;
}

struct table_link *table_find(const struct table *table, struct table_key key)
{
	if (table->count == 0)
		return NULL;
	struct table_link *link = table->buckets[bucket_of(table, key)];
	while (link != NULL && (link->key.high != key.high || link->key.low != key.low))
		link = link->next;
	return link;
}

struct table_link *table_next(const struct table *table, const struct table_link *link)
{
	if (link != NULL && link->next != NULL)
		return link->next;
	size_t first = link == NULL ? 0 : bucket_of(table, link->key) + 1;
	for (size_t i = first; i < table->bucket_count; i++)
		if (table->buckets[i] != NULL)
			return table->buckets[i];
	return NULL;
}
