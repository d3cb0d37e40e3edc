/* The bytes of a file or device, behind a cache that a power cut loses in part.
 *
 * Pages are shared between what is visible and what is durable, and a page of zeros takes no
 * memory.
 */
#pragma once

#include "tests/sim/world/sim.h"

#define PAGE_BYTES 4096U

struct medium_slot {
	struct buffer *visible;
	struct buffer *durable;
	uint64_t durable_order; /* of the write that it came from */
	bool unreadable;        /* until it is written again */
};

struct medium {
	struct sim *sim;
	uint64_t size_bytes;
	struct medium_slot *slots;
	uint64_t slot_count;
	struct list cached; /* writes that are not durable yet, oldest first */
	uint64_t write_count;
};

struct medium_write {
	struct list link;
	uint64_t order;
	uint64_t first_page;
	uint64_t page_count;
	struct buffer *pages[];
};

struct medium *medium_new(struct sim *sim);
void medium_grow(struct medium *medium, uint64_t size_bytes);
void medium_erase(struct medium *medium);
/* False if the page is unreadable. */
bool medium_read(const struct medium *medium, uint64_t page, uint8_t *bytes);

struct medium_write *medium_write_new(struct medium *medium, uint64_t first_page,
				      uint64_t page_count);
void medium_write_fill(struct medium *medium, struct medium_write *write, uint64_t index,
		       const uint8_t *bytes);
bool medium_write_matches(const struct medium_write *write, uint64_t index, const uint8_t *bytes);
/* Both take the write over and make it visible: all of it, or as much as chance has it. */
void medium_apply(struct medium *medium, struct medium_write *write, bool durable);
void medium_apply_interrupted(struct medium *medium, struct medium_write *write);

/* Makes durable what had been applied when `write_count` was read. */
void medium_sync(struct medium *medium, uint64_t write_count);
/* Keeps, drops or tears each sector that is not durable. */
void medium_lose_cache(struct medium *medium);

/* A page's bytes, to be altered behind everyone's back. */
uint8_t *medium_tamper(struct medium *medium, uint64_t page);
/* Flips a bit of a page, zeroes or garbles a part of it, or makes it unreadable. */
void medium_damage(struct medium *medium, uint64_t page);
/* A page that is not all zeros, by chance; the slot count if there is none. */
uint64_t medium_pick_used(struct medium *medium);
