/* Intrusive, circular, doubly linked lists. A zeroed link is on no list; a head needs list_init().
 */
#pragma once

#include "base/core.h"

struct list {
	struct list *next;
	struct list *previous;
};

/* The item that holds `link`, or NULL if that is the head. */
#define LIST_ITEM(head, link, type, member)                                                        \
	((type *)list_item_at(head, link, offsetof(type, member)))
#define LIST_FIRST(head, type, member) LIST_ITEM(head, (head)->next, type, member)
#define LIST_LAST(head, type, member) LIST_ITEM(head, (head)->previous, type, member)
/* Unlinks and returns the first item, or NULL. */
#define LIST_POP(head, type, member) ((type *)list_pop_at(head, offsetof(type, member)))

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare `item` */
#define LIST_FOR_EACH(item, head, type, member)                                                    \
	for (type *item = LIST_FIRST(head, type, member); item != NULL;                            \
	     item = LIST_ITEM(head, item->member.next, type, member))

/* The body may unlink or free `item`, but no other item. */
#define LIST_FOR_EACH_SAFE(item, head, type, member)                                               \
	for (type *item = LIST_FIRST(head, type, member), *item##_next = NULL;                     \
	     item != NULL &&                                                                       \
	     (item##_next = LIST_ITEM(head, item->member.next, type, member), true);               \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *list_item_at(const struct list *head, struct list *link, size_t offset)
{
	return link == head ? NULL : (char *)link - offset;
}

static inline void list_init(struct list *head)
{
	head->next = head;
	head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_is_linked(const struct list *link)
{
	return link->next != NULL;
}

static inline void list_insert_before(struct list *place, struct list *link)
{
	ASSERT(!list_is_linked(link));
	link->next = place;
	link->previous = place->previous;
	place->previous->next = link;
	place->previous = link;
}

static inline void list_append(struct list *head, struct list *link)
{
	list_insert_before(head, link);
}

static inline void list_prepend(struct list *head, struct list *link)
{
	list_insert_before(head->next, link);
}

/* Does nothing to a link that is on no list. */
static inline void list_remove(struct list *link)
{
	if (!list_is_linked(link))
		return;
	link->previous->next = link->next;
	link->next->previous = link->previous;
	link->next = NULL;
	link->previous = NULL;
}

static inline void *list_pop_at(struct list *head, size_t offset)
{
	struct list *link = head->next;
	if (link == head)
		return NULL;
	/* Not list_remove(): static analysis must see that the head lets go of the item. */
	head->next = link->next;
	link->next->previous = head;
	*link = (struct list){0};
	return (char *)link - offset;
}

/* Moves every item of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->previous = to->previous;
	to->previous->next = from->next;
	from->previous->next = to;
	to->previous = from->previous;
	list_init(from);
}
