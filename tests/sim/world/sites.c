#include "tests/sim/world/sites.h"

#include <sys/mman.h>

#define SECTION_BOUNDS(name)                                                                       \
	extern const struct io_site __start_##name[] __attribute__((weak));                        \
	extern const struct io_site __stop_##name[] __attribute__((weak))
#define SECTION_SITES(name) ((struct sites){__start_##name, __stop_##name - __start_##name})

SECTION_BOUNDS(io_marks);
SECTION_BOUNDS(io_syncs);
SECTION_BOUNDS(io_safeguards);

static uint64_t *mark_counts;

struct sites sites_of(enum site_kind kind)
{
	if (kind == SITE_MARK)
		return SECTION_SITES(io_marks);
	return kind == SITE_SYNC ? SECTION_SITES(io_syncs) : SECTION_SITES(io_safeguards);
}

size_t sites_find(struct sites sites, const char *name)
{
	size_t index = 0;
	while (index < sites.count && strcmp(sites.items[index].name, name) != 0)
		index++;
	return index;
}

void sites_share_counts(void)
{
	mark_counts = mmap(NULL, (sites_of(SITE_MARK).count + 1) * sizeof(*mark_counts),
			   PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT(mark_counts != MAP_FAILED);
}

void sites_count_mark(const struct io_site *mark)
{
	__atomic_fetch_add(&mark_counts[mark - sites_of(SITE_MARK).items], 1, __ATOMIC_RELAXED);
}

uint64_t sites_mark_count(const char *name)
{
	struct sites marks = sites_of(SITE_MARK);
	uint64_t count = 0;
	for (size_t i = 0; i < marks.count; i++)
		if (strcmp(marks.items[i].name, name) == 0)
			count += mark_counts[i];
	return count;
}
