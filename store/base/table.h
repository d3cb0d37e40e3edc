/* An intrusive hash table with keys of two 64-bit words.
 *
 * The order of iteration depends only on the keys and on the order of changes, so a simulated run
 * repeats, as long as no key holds an address.
 */
#pragma once

#include "base/heap.h"

struct table_key {
	uint64_t high;
	uint64_t low;
};

struct table_link {
	struct table_link *next;
	struct table_key key;
};

struct table {
	struct heap *heap;
	struct table_link **buckets;
	size_t bucket_count;
	size_t count;
};

#define TABLE_KEY(high, low) ((struct table_key){(high), (low)})
#define TABLE_ITEM(link, type, member) ((type *)table_item_at(link, offsetof(type, member)))
#define TABLE_FIND(table, key, type, member) TABLE_ITEM(table_find(table, key), type, member)

/* The body may remove or free `item`, but no other item, and may not insert. */
/* NOLINTBEGIN(bugprone-macro-parentheses): this declares `item` */
#define TABLE_FOR_EACH(item, table, type, member)                                                  \
	for (type *item = TABLE_ITEM(table_next(table, NULL), type, member), *item##_next = NULL;  \
	     item != NULL &&                                                                       \
	     (item##_next = TABLE_ITEM(table_next(table, &item->member), type, member), true);     \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *table_item_at(struct table_link *link, size_t offset)
{
	return link == NULL ? NULL : (char *)link - offset;
}

void table_init(struct table *table, struct heap *heap);
/* Frees the buckets; the items are the caller's. */
void table_destroy(struct table *table);
/* The key must not be in the table. */
void table_insert(struct table *table, struct table_link *link, struct table_key key);
void table_remove(struct table *table, struct table_link *link);
struct table_link *table_find(const struct table *table, struct table_key key);
/* The link after `link`, the first one after NULL, and NULL after the last. */
struct table_link *table_next(const struct table *table, const struct table_link *link);
