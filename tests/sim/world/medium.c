#include "tests/sim/world/medium.h"

#include "base/object.h"

/* What becomes of a write that was cut short. */
enum fate {
	FATE_KEPT,
	FATE_DROPPED,
	FATE_BY_PAGE,
	FATE_BY_SECTOR,
	FATE_COUNT
};

struct medium *medium_new(struct sim *sim)
{
	struct medium *medium = HEAP_NEW(&sim->heap, struct medium);
	medium->sim = sim;
	list_init(&medium->cached);
	return medium;
}

void medium_grow(struct medium *medium, uint64_t size_bytes)
{
	uint64_t count = divide_up(size_bytes, PAGE_BYTES);
	if (size_bytes <= medium->size_bytes)
		return;
	medium->slots =
		HEAP_RESIZE_ARRAY(&medium->sim->heap, medium->slots, struct medium_slot, count);
	memset(medium->slots + medium->slot_count, 0,
	       (count - medium->slot_count) * sizeof(*medium->slots));
	medium->slot_count = count;
	medium->size_bytes = size_bytes;
}

static void assign(struct buffer **place, struct buffer *page)
{
	buffer_hold(page);
	buffer_release(*place);
	*place = page;
}

static void copy_out(const struct buffer *page, uint8_t *bytes)
{
	if (page == NULL)
		memset(bytes, 0, PAGE_BYTES);
	else
		memcpy(bytes, page->bytes, PAGE_BYTES);
}

static struct buffer *duplicate(struct medium *medium, const struct buffer *page)
{
	struct buffer *copy = buffer_new(&medium->sim->heap, PAGE_BYTES);
	copy_out(page, copy->bytes);
	return copy;
}

void medium_erase(struct medium *medium)
{
	medium_sync(medium, medium->write_count);
	for (uint64_t i = 0; i < medium->slot_count; i++) {
		assign(&medium->slots[i].visible, NULL);
		assign(&medium->slots[i].durable, NULL);
		medium->slots[i].unreadable = false;
	}
}

bool medium_read(const struct medium *medium, uint64_t page, uint8_t *bytes)
{
	copy_out(medium->slots[page].visible, bytes);
	return !medium->slots[page].unreadable;
}

struct medium_write *medium_write_new(struct medium *medium, uint64_t first_page,
				      uint64_t page_count)
{
	struct medium_write *write =
		heap_alloc(&medium->sim->heap, 1, sizeof(*write) + page_count * sizeof(void *));
	write->first_page = first_page;
	write->page_count = page_count;
	return write;
}

void medium_write_fill(struct medium *medium, struct medium_write *write, uint64_t index,
		       const uint8_t *bytes)
{
	if (bytes_are_zero(bytes, PAGE_BYTES))
		return;
	write->pages[index] = buffer_new(&medium->sim->heap, PAGE_BYTES);
	memcpy(write->pages[index]->bytes, bytes, PAGE_BYTES);
}

bool medium_write_matches(const struct medium_write *write, uint64_t index, const uint8_t *bytes)
{
	const struct buffer *page = write->pages[index];
	return page == NULL ? bytes_are_zero(bytes, PAGE_BYTES)
			    : memcmp(page->bytes, bytes, PAGE_BYTES) == 0;
}

static void free_write(struct medium *medium, struct medium_write *write)
{
	list_remove(&write->link);
	for (uint64_t i = 0; i < write->page_count; i++)
		buffer_release(write->pages[i]);
	heap_free(&medium->sim->heap, write);
}

static void persist(struct medium *medium, const struct medium_write *write)
{
	for (uint64_t i = 0; i < write->page_count; i++) {
		struct medium_slot *slot = &medium->slots[write->first_page + i];
		if (slot->durable_order > write->order)
			continue;
		assign(&slot->durable, write->pages[i]);
		slot->durable_order = write->order;
	}
}

void medium_apply(struct medium *medium, struct medium_write *write, bool durable)
{
	write->order = ++medium->write_count;
	for (uint64_t i = 0; i < write->page_count; i++) {
		struct medium_slot *slot = &medium->slots[write->first_page + i];
		assign(&slot->visible, write->pages[i]);
		slot->unreadable = false;
	}
	list_append(&medium->cached, &write->link);
	if (durable) {
		persist(medium, write);
		free_write(medium, write);
	}
}

/* Puts some of `old` back into `*page`. */
static void tear(struct medium *medium, struct buffer **page, const struct buffer *old)
{
	struct sim *sim = medium->sim;
	struct buffer *torn = duplicate(medium, *page);
	uint8_t old_bytes[PAGE_BYTES];
	copy_out(old, old_bytes);
	for (size_t start = 0; start < PAGE_BYTES; start += SECTOR_BYTES) {
		if (sim_one_in(sim, 2))
			continue;
		size_t kept_bytes = sim_one_in(sim, 4) ? sim_below(sim, SECTOR_BYTES) : 0;
		memcpy(torn->bytes + start + kept_bytes, old_bytes + start + kept_bytes,
		       SECTOR_BYTES - kept_bytes);
	}
	buffer_release(*page);
	*page = torn;
}

/* Replaces what chance takes from the write with the visible or the durable bytes. */
static void cut_short(struct medium *medium, struct medium_write *write, bool over_durable)
{
	struct sim *sim = medium->sim;
	enum fate fate = (enum fate)sim_below(sim, FATE_COUNT);
	uint64_t odds = sim_between(sim, 1, write->page_count + 1);
	for (uint64_t i = 0; i < write->page_count && fate != FATE_KEPT; i++) {
		struct medium_slot *slot = &medium->slots[write->first_page + i];
		struct buffer *old = over_durable ? slot->durable : slot->visible;
		if (fate != FATE_DROPPED && !sim_one_in(sim, odds))
			continue;
		if (fate == FATE_BY_SECTOR)
			tear(medium, &write->pages[i], old);
		else
			assign(&write->pages[i], old);
	}
}

void medium_apply_interrupted(struct medium *medium, struct medium_write *write)
{
	cut_short(medium, write, false);
	medium_apply(medium, write, false);
}

void medium_sync(struct medium *medium, uint64_t write_count)
{
	LIST_FOR_EACH_SAFE (write, &medium->cached, struct medium_write, link) {
		if (write->order > write_count)
			return;
		persist(medium, write);
		free_write(medium, write);
	}
}

void medium_lose_cache(struct medium *medium)
{
	LIST_FOR_EACH_SAFE (write, &medium->cached, struct medium_write, link) {
		cut_short(medium, write, true);
		persist(medium, write);
		for (uint64_t i = 0; i < write->page_count; i++) {
			struct medium_slot *slot = &medium->slots[write->first_page + i];
			assign(&slot->visible, slot->durable);
		}
		free_write(medium, write);
	}
}

uint8_t *medium_tamper(struct medium *medium, uint64_t page)
{
	struct medium_slot *slot = &medium->slots[page];
	struct buffer *copy = duplicate(medium, slot->visible);
	assign(&slot->visible, copy);
	assign(&slot->durable, copy);
	slot->durable_order = ++medium->write_count;
	buffer_release(copy);
	return slot->visible->bytes;
}

void medium_damage(struct medium *medium, uint64_t page)
{
	struct sim *sim = medium->sim;
	uint8_t *bytes = medium_tamper(medium, page);
	uint8_t *sector = bytes + SECTOR_BYTES * sim_below(sim, PAGE_BYTES / SECTOR_BYTES);
	switch (sim_below(sim, 4)) {
	case 0:
		sector = bytes + sim_scale(sim, 1, PAGE_BYTES) - 1;
		*sector ^= (uint8_t)(1U << sim_below(sim, 8));
		return;
	case 1:
		memset(bytes, 0, PAGE_BYTES);
		return;
	case 2:
		for (size_t i = 0; i < SECTOR_BYTES; i++)
			sector[i] = (uint8_t)sim_random(sim);
		return;
	default:
		medium->slots[page].unreadable = true;
	}
}

uint64_t medium_pick_used(struct medium *medium)
{
	uint64_t picked = medium->slot_count;
	uint64_t seen_count = 0;
	for (uint64_t page = 0; page < medium->slot_count; page++)
		if (medium->slots[page].visible != NULL && sim_one_in(medium->sim, ++seen_count))
			picked = page;
	return picked;
}
