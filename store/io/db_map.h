/* The file that LMDB has mapped: the only code that knows how its pages are laid out.
 *
 * LMDB trusts its pages, so a garbled one could pass for a page with other records or with none.
 * And every page that it has touched would count in the daemon's RSS for ever (E4).
 *
 * Context: any thread, inside guard_run(). Pointers are those of a read-only transaction.
 */
#pragma once

#include "base/core.h"

struct db_map {
	const uint8_t *bytes; /* NULL until the database has a record */
	size_t page_bytes;
	size_t used_bytes;
};

/* The first two pages hold the last two commits. If the number of the newer were garbled, LMDB
 * would go back to the older in silence. */
bool db_map_check_roots(int fd, size_t page_bytes);
/* Finds where the map starts from any key in it, since LMDB does not tell. False for damage. */
bool db_map_locate(struct db_map *map, const void *key);
/* Whether the page that holds `key` is a leaf, in its right place, with sound records in order.
 * `last_page` starts out NULL, and saves checking one page again and again. */
bool db_map_check_leaf(const struct db_map *map, const void *key, const void **last_page);
bool db_map_holds(const struct db_map *map, const void *bytes, size_t size_bytes);
/* Gives the mapped pages back to the page cache, if this thread has touched many since last time.
 */
void db_map_trim(const struct db_map *map);
