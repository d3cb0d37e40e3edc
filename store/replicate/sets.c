#include "replicate/sets.h"

#include "base/timeouts.h"
#include "replicate/catchup.h"

#include <inttypes.h>

struct sets_proposal {
	struct cluster_proposal proposal;
	struct family *family;
	uint32_t failed_count; /* of the groups, those that drop a failed copy */
	uint32_t failed_disk;
};

static void free_proposal(struct family *family)
{
	heap_free(family->owner->heap,
		  CONTAINER_OF(family->proposal, struct sets_proposal, proposal));
	family->proposal = NULL;
}

static bool is_in_place(const struct family *family)
{
	for (uint32_t number = 0; number < GROUP_COUNT; number++)
		if (!group_is_in_place(&family->groups[number]) ||
		    family->groups[number].current.count < family->copies)
			return false;
	return true;
}

static void report(const struct sets_proposal *made)
{
	struct family *family = made->family;
	struct owner *owner = family->owner;

	owner->stats.dropped_copies += made->failed_count;
	if (made->failed_count > 0)
		io_log(owner->io, IO_LOG_INFO, "volume %s: %" PRIu32 " groups go on without %s",
		       family_name(family), made->failed_count,
		       route_name(route_of(owner, made->failed_disk)).text);
	else if (is_in_place(family))
		io_log(owner->io, IO_LOG_INFO, "volume %s: every copy is current and in its place",
		       family_name(family));
}

static void decided(struct cluster_proposal *proposal)
{
	struct sets_proposal *made = CONTAINER_OF(proposal, struct sets_proposal, proposal);
	struct family *family = made->family;
	enum status status = proposal->error.status;

	family_refresh(family);
	/* With no timeout, an unknown outcome means that the cluster is stopping. */
	if (status == STATUS_STALE || status == STATUS_UNREACHABLE || status == STATUS_TIMEOUT)
		family_close(family);
	if (status == STATUS_OK && !family->closed)
		report(made);
	for (uint32_t number = 0; number < GROUP_COUNT; number++) {
		struct group *group = &family->groups[number];
		group->generation += group_is_edited(group);
		group->edit = (struct set_edit){0};
	}
	if (status != STATUS_OK) {
		io_log(family->owner->io, IO_LOG_DEBUG,
		       "volume %s: its copies stay as they are: %s", family_name(family),
		       proposal->error.message);
		family->edits_not_before_ms = io_now_ms(family->owner->io) + REPLICATE_TICK_MS;
	}
	free_proposal(family);
	family_review(family);
	owner_unpark(family->owner);
}

static struct set_edit choose_edit(const struct group *group, bool *for_failure)
{
	uint32_t newcomer = catchup_ready_disk(group);
	bool waited_on = group_is_waited_on(group);

	*for_failure = false;
	if (newcomer == 0 && !waited_on && group_is_in_place(group))
		return (struct set_edit){0};

	struct set_facts facts = group_facts(group);
	if (newcomer != 0) {
		uint32_t member = route_of(group->family->owner, newcomer)->member;
		return (struct set_edit){.add = newcomer, .drop = decide_swap(&facts, member)};
	}
	uint32_t failed = waited_on ? decide_drop(&facts) : 0;
	if (failed != 0 && !route_is_to_blame(route_of(group->family->owner, failed))) {
		group->family->edits_due = true; /* once the lease has been renewed */
		failed = 0;
	}
	*for_failure = failed != 0;
	return (struct set_edit){.drop = failed != 0 ? failed : decide_trim(&facts)};
}

static struct sets_proposal *new_proposal(struct family *family)
{
	struct sets_proposal *made = HEAP_NEW(family->owner->heap, struct sets_proposal);
	made->family = family;
	made->proposal.change.kind = CATALOG_EDIT_SETS;
	made->proposal.change.sets.family = family->id;
	made->proposal.change.sets.term = family->term;
	family->proposal = &made->proposal;
	return made;
}

static void add_edit(struct sets_proposal *made, struct group *group, struct set_edit edit,
		     bool for_failure)
{
	struct sets_change *sets = &made->proposal.change.sets;

	sets->edits[group->number] = edit;
	if (for_failure) {
		made->failed_count++;
		made->failed_disk = edit.drop;
	} else {
		sets->placement_revision = group->family->placement_revision;
	}
	group->edit = edit;
	group->generation++;
	catchup_cancel(group);
}

void sets_review(struct family *family)
{
	if (family->proposal != NULL || !family_may_serve(family) ||
	    io_now_ms(family->owner->io) < family->edits_not_before_ms)
		return;

	struct sets_proposal *made = NULL;
	family->edits_due = false;
	for (uint32_t number = 0; number < GROUP_COUNT; number++) {
		struct group *group = &family->groups[number];
		bool for_failure;
		struct set_edit edit = choose_edit(group, &for_failure);
		if (edit.add == 0 && edit.drop == 0)
			continue;
		if (made == NULL)
			made = new_proposal(family);
		add_edit(made, group, edit, for_failure);
	}
	if (made != NULL)
		cluster_propose(family->owner->cluster, &made->proposal, decided);
}

void sets_close(struct family *family)
{
	ASSERT(family->closed);
	for (uint32_t number = 0; number < GROUP_COUNT; number++)
		catchup_cancel(&family->groups[number]);
	if (family->proposal == NULL)
		return;
	cluster_abandon(family->owner->cluster, family->proposal);
	free_proposal(family);
}
