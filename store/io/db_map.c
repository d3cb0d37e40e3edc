#include "io/db_map.h"

#include "base/records.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The kernel maps some 64 KiB around each fault, so this keeps about 8 MiB for a thread. */
#define FAULTS_BETWEEN_TRIMS 128

/* LMDB's data format 1, which is in the host's byte order. */
#define FILE_MAGIC 0xbeefc0deU
#define PAGE_LEAF 0x02
#define NODE_OVERFLOWS 0x01

struct page {
	size_t number;
	uint16_t unused;
	uint16_t flags;
	uint16_t offsets_end;
	uint16_t nodes_start;
	uint16_t offsets[];
};

struct root {
	uint32_t magic;
	uint32_t version;
	size_t mapping[2];
	struct {
		uint32_t shape[2];
		size_t counts[5];
	} tables[2];
	size_t last_page;
	size_t commit;
};

struct node {
	uint32_t value_bytes;
	uint16_t flags;
	uint16_t key_bytes;
};

static const struct page *page_of(const struct db_map *map, const void *key)
{
	/* LMDB's page is the system's, at which the map is aligned. */
	return (const struct page *)((const uint8_t *)key - (uintptr_t)key % map->page_bytes);
}

bool db_map_check_roots(int fd, size_t page_bytes)
{
	struct root even;
	struct root odd;

	if (pread(fd, &even, sizeof(even), sizeof(struct page)) != sizeof(even) ||
	    pread(fd, &odd, sizeof(odd), (off_t)(page_bytes + sizeof(struct page))) != sizeof(odd))
		return false;
	return even.commit % 2 == 0 &&
	       (odd.commit == even.commit + 1 || odd.commit == subtract_or_zero(even.commit, 1));
}

bool db_map_locate(struct db_map *map, const void *key)
{
	const struct page *page = page_of(map, key);
	if (page->number >= map->used_bytes / map->page_bytes)
		return false;

	const uint8_t *start = (const uint8_t *)page - page->number * map->page_bytes;
	const struct page *first = (const struct page *)start;
	const struct page *second = (const struct page *)(start + map->page_bytes);
	uint32_t magic;
	memcpy(&magic, first->offsets, sizeof(magic));
	if (first->number != 0 || second->number != 1 || magic != FILE_MAGIC)
		return false;
	map->bytes = start;
	return true;
}

bool db_map_holds(const struct db_map *map, const void *bytes, size_t size_bytes)
{
	uintptr_t offset = (uintptr_t)bytes - (uintptr_t)map->bytes;
	return offset <= map->used_bytes && size_bytes <= map->used_bytes - offset;
}

static bool read_key(const struct db_map *map, const struct page *page, size_t offset,
		     struct record_key *key)
{
	const uint8_t *bytes = (const uint8_t *)page;
	struct node node;

	if (offset < page->nodes_start || offset + sizeof(node) > map->page_bytes)
		return false;
	memcpy(&node, bytes + offset, sizeof(node));

	size_t inline_bytes =
		node.flags == NODE_OVERFLOWS ? sizeof(page->number) : node.value_bytes;
	if (node.flags > NODE_OVERFLOWS || node.key_bytes > RECORD_KEY_BYTES_MAX ||
	    offset + sizeof(node) + node.key_bytes + inline_bytes > map->page_bytes)
		return false;
	key->size_bytes = (uint8_t)node.key_bytes;
	memcpy(key->bytes, bytes + offset + sizeof(node), node.key_bytes);
	return true;
}

bool db_map_check_leaf(const struct db_map *map, const void *key, const void **last_page)
{
	const struct page *page = page_of(map, key);
	if (page == *last_page)
		return true;
	if (!db_map_holds(map, page, map->page_bytes) ||
	    page->number != ((uintptr_t)page - (uintptr_t)map->bytes) / map->page_bytes ||
	    page->flags != PAGE_LEAF || page->offsets_end <= sizeof(*page) ||
	    page->offsets_end > page->nodes_start || page->nodes_start > map->page_bytes)
		return false;

	struct record_key previous = {0};
	for (size_t i = 0; i < (page->offsets_end - sizeof(*page)) / sizeof(uint16_t); i++) {
		struct record_key next;
		if (!read_key(map, page, page->offsets[i], &next) ||
		    record_key_compare(&previous, &next) >= 0)
			return false;
		previous = next;
	}
	*last_page = page;
	return true;
}

void db_map_trim(const struct db_map *map)
{
	static _Thread_local long faults_at_last_trim;
	struct rusage usage;

	if (map->bytes == NULL || getrusage(RUSAGE_THREAD, &usage) != 0 ||
	    usage.ru_minflt + usage.ru_majflt - faults_at_last_trim < FAULTS_BETWEEN_TRIMS)
		return;
	faults_at_last_trim = usage.ru_minflt + usage.ru_majflt;
	madvise((void *)map->bytes, map->used_bytes, MADV_DONTNEED);
}
