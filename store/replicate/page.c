#include "replicate/page.h"

#include "replicate/catchup.h"
#include "replicate/wait.h"

static void forget(struct page *page)
{
	struct owner *owner = page_owner(page);
	ASSERT(page->pin_count == 0 && list_is_empty(&page->waiters));
	list_remove(&page->idle_link);
	table_remove(&page->group->family->pages, &page->entry);
	owner->page_count--;
	page->layer->page_count--;
	page->layer->all_known = false;
	heap_free(owner->heap, page);
}

static struct page *new_page(struct group *group, uint64_t layer, uint32_t number,
			     struct table_key key)
{
	struct owner *owner = group->family->owner;
	struct page *oldest = LIST_FIRST(&owner->idle_pages, struct page, idle_link);
	if (owner->page_count >= PAGE_CACHE_COUNT && oldest != NULL)
		forget(oldest);

	struct page *page = HEAP_NEW(owner->heap, struct page);
	page->group = group;
	page->layer = family_layer(group->family, layer);
	page->number = number;
	list_init(&page->waiters);
	table_insert(&group->family->pages, &page->entry, key);
	owner->page_count++;
	page->layer->page_count++;
	if (page->layer->all_known) {
		page->settled_epoch = group->epoch;
		page->next_page = PAGE_NONE;
	}
	return page;
}

struct page *page_pin(struct group *group, uint64_t layer, uint32_t number)
{
	struct table_key key = TABLE_KEY(layer, (uint64_t)number * GROUP_COUNT + group->number);
	struct page *page = TABLE_FIND(&group->family->pages, key, struct page, entry);
	if (page == NULL)
		page = new_page(group, layer, number, key);
	list_remove(&page->idle_link);
	page->pin_count++;
	return page;
}

void page_unpin(struct page **page)
{
	struct page *pinned = *page;
	*page = NULL;
	if (pinned == NULL || --pinned->pin_count > 0)
		return;
	if (!pinned->requested)
		list_prepend(&page_owner(pinned)->idle_pages, &pinned->idle_link);
	else
		list_append(&page_owner(pinned)->idle_pages, &pinned->idle_link);
}

static void prune_layer(struct family *family, struct layer *layer)
{
	TABLE_FOR_EACH (page, &family->pages, struct page, entry)
		if (page->layer == layer && page->pin_count == 0)
			forget(page);
	if (layer->page_count > 0)
		return;
	table_remove(&family->layers, &layer->entry);
	heap_free(family->owner->heap, layer);
}

void pages_prune(struct family *family)
{
	TABLE_FOR_EACH (layer, &family->layers, struct layer, entry)
		if (family_has_dropped(family, layer->id))
			prune_layer(family, layer);
}

void pages_free(struct family *family)
{
	TABLE_FOR_EACH (page, &family->pages, struct page, entry)
		forget(page);
}

void page_doubt(struct page *page)
{
	page->settled_epoch = 0;
	page->doubt_count++;
	if (family_has_dropped(page->group->family, page->layer->id))
		return;
	group_doubt(page->group);
	catchup_disturb(page);
}

uint32_t page_next_used(const struct page *page)
{
	uint32_t number = page->number + 1;
	while (number < PAGE_LIMIT && number < page->next_page) {
		uint64_t rest = page->layer->changed_pages[number / 64] >> (number % 64);
		if ((rest & 1) != 0)
			break;
		number = rest == 0 ? (uint32_t)round_up(number + 1, 64) : number + 1;
	}
	number = (uint32_t)min_u64(number, page->next_page);
	return number < PAGE_LIMIT ? number : PAGE_NONE;
}

void page_begin_change(struct page *page, uint32_t slot, struct version version)
{
	page->versions[slot] = version;
	page->changing[slot]++;
	page->layer->changed_pages[page->number / 64] |= 1ULL << (page->number % 64);
}

void page_end_change(struct page *page, uint32_t slot)
{
	if (--page->changing[slot] == 0 && (page->locked >> slot & 1) != 0)
		wake_all(page_owner(page)->io, &page->waiters);
}

bool object_lock(struct object_lock *lock, struct page *page, uint32_t slot, struct io_task *task,
		 io_task_fn run)
{
	if (lock->page == NULL && (page->locked >> slot & 1) == 0) {
		page->locked |= 1ULL << slot;
		*lock = (struct object_lock){page, slot};
	}
	if (lock->page != NULL && page->changing[slot] == 0)
		return true;
	wait_on(&page->waiters, task, run);
	return false;
}

void object_unlock(struct object_lock *lock)
{
	struct page *page = lock->page;
	if (page == NULL)
		return;
	lock->page = NULL;
	page->locked &= ~(1ULL << lock->slot);
	wake_all(page_owner(page)->io, &page->waiters);
}
