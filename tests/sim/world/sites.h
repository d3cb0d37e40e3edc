/* The marks, syncs and safeguards that the linker gathered from the real code. */
#pragma once

#include "io/io.h"

enum site_kind {
	SITE_MARK,
	SITE_SYNC,
	SITE_SAFEGUARD
};

struct sites {
	const struct io_site *items; /* a name may appear more than once */
	size_t count;
};

struct sites sites_of(enum site_kind kind);
/* The index of the first site with this name, or the count. */
size_t sites_find(struct sites sites, const char *name);

/* Counts are shared with the processes that are forked after this. */
void sites_share_counts(void);
void sites_count_mark(const struct io_site *mark);
uint64_t sites_mark_count(const char *name);
