/* The view as the rest of the node sees it, and telling the watches when that changes. */
#include "cluster/state.h"

struct catalog_context view_context(const struct cluster *cluster, const struct catalog *catalog)
{
	struct catalog_context context = {.proposer = cluster->ledger.now.member};
	for (uint32_t i = 0; i < catalog->member_count; i++) {
		const struct catalog_member *member = catalog->members[i];
		int place = roster_find(&cluster->view, member->node);
		if (place < 0)
			continue;
		context.present.members[context.present.count++] = member->id;
		if (member->run == cluster->view.participants[place].run)
			context.up.members[context.up.count++] = member->id;
	}
	return context;
}

bool view_is_majority(const struct cluster *cluster, const struct roster *roster)
{
	const struct catalog *catalog = &cluster->ledger.accepted;
	uint32_t count = 0;
	for (uint32_t i = 0; i < catalog->member_count; i++)
		count += catalog->members[i]->voter &&
			 roster_find(roster, catalog->members[i]->node) >= 0;
	return 2 * count > catalog_voter_count(catalog);
}

bool cluster_is_joined(const struct cluster *cluster)
{
	return cluster->joined;
}

bool cluster_is_ready(const struct cluster *cluster)
{
	return cluster->ready;
}

bool cluster_member_is_up(const struct cluster *cluster, uint32_t member)
{
	if (!cluster->has_quorum)
		return member != 0 && member == cluster->ledger.now.member;
	return member_set_has(&cluster->present, member);
}

uint64_t cluster_absent_ms(const struct cluster *cluster, uint32_t member)
{
	int place = lease_find(cluster, member);
	if (place < 0 || member == 0 || cluster_member_is_up(cluster, member))
		return 0;
	/* Time without quorum is not held against anyone: after a power cut, all were away. */
	uint64_t since_ms =
		max_u64(cluster->lease.links[place].absent_since_ms, cluster->quorum_ms);
	return max_u64(1, cluster_now_ms(cluster) - since_ms);
}

void cluster_watch(struct cluster *cluster, struct cluster_watch *watch, cluster_watch_fn changed)
{
	watch->changed = changed;
	list_append(&cluster->watches, &watch->link);
}

void cluster_unwatch(struct cluster_watch *watch)
{
	list_remove(&watch->link);
}

static unsigned follow_identity(struct cluster *cluster)
{
	const struct ledger *ledger = &cluster->ledger;
	if (ledger->now.member != cluster->peers_member && cluster->peers != NULL) {
		cluster->peers_member = ledger->now.member;
		peers_set_self(cluster->peers, ledger->committed.cluster, ledger->now.member);
	}
	unsigned events = ledger->durable.member != cluster->shown_member ? CLUSTER_IDENTITY : 0;
	cluster->shown_member = ledger->durable.member;
	/* A newcomer may see its first view active before it has stored who it is. */
	if (!cluster->joined && cluster->round.phase == PHASE_ACTIVE &&
	    cluster->shown_member != 0) {
		cluster->joined = true;
		events |= CLUSTER_VIEW;
	}
	return events;
}

static unsigned follow_presence(struct cluster *cluster)
{
	const struct catalog *catalog = &cluster->ledger.committed;
	struct member_set present = view_context(cluster, catalog).present;
	if (memcmp(&present, &cluster->present, sizeof(present)) == 0)
		return 0;
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		struct link *link = &cluster->lease.links[i];
		if (!member_set_has(&cluster->present, link->member) ||
		    member_set_has(&present, link->member))
			continue;
		link->absent_since_ms = cluster_now_ms(cluster);
		if (link->member != cluster->ledger.now.member && cluster->peers != NULL)
			peers_disconnect(cluster->peers,
					 link->member); /* nobody need wait for it */
	}
	cluster->present = present;
	if (!cluster->alone) {
		char names[ERROR_MESSAGE_BYTES];
		facts_names(catalog, &present, true, names, sizeof(names));
		io_log(cluster->io, IO_LOG_INFO, "epoch %llu: %u of %u members are up: %s",
		       (unsigned long long)cluster->round.epoch, present.count,
		       catalog->member_count, names);
	}
	return CLUSTER_VIEW;
}

static unsigned follow_quorum(struct cluster *cluster)
{
	uint64_t now_ms = cluster_now_ms(cluster);
	bool has_quorum = cluster->joined && cluster_self(cluster) != NULL &&
			  (cluster->round.phase == PHASE_ACTIVE || cluster_holds_lease(cluster) ||
			   now_ms < cluster->active_ms + QUORUM_GRACE_MS);
	if (has_quorum == cluster->has_quorum)
		return 0;
	cluster->has_quorum = has_quorum;
	cluster->quorum_ms = now_ms;
	if (!has_quorum) {
		char problem[ERROR_MESSAGE_BYTES];
		facts_condition(cluster, problem);
		io_log(cluster->io, IO_LOG_WARNING, "%s", problem);
	}
	return CLUSTER_VIEW;
}

static unsigned follow_flag(bool *shown, bool value, enum cluster_event event)
{
	bool changed = *shown != value;
	*shown = value;
	return changed ? event : 0;
}

void view_announce(struct cluster *cluster)
{
	const struct ledger *ledger = &cluster->ledger;
	unsigned events = cluster->events_due | follow_identity(cluster);
	cluster->events_due = 0;
	if (cluster->shown_revision != ledger->committed.revision) {
		cluster->shown_revision = ledger->committed.revision;
		lease_follow_catalog(cluster);
		events |= CLUSTER_CATALOG;
	}
	lease_step(cluster);
	events |= follow_flag(&cluster->has_lease, cluster_holds_lease(cluster), CLUSTER_LEASE);
	if (cluster->round.phase == PHASE_ACTIVE)
		events |= follow_presence(cluster);
	events |= follow_quorum(cluster);
	const struct catalog_member *self = cluster_self(cluster);
	bool ready = cluster->joined && self != NULL && self->run == cluster->run;
	events |= follow_flag(&cluster->ready, ready, CLUSTER_VIEW);

	if (ledger_has_failed(ledger) && !cluster->failure_logged) {
		cluster->failure_logged = true;
		io_log(cluster->io, IO_LOG_ERROR, "%s", ledger->failure.message);
	}
	if (events == 0)
		return;
	LIST_FOR_EACH_SAFE (watch, &cluster->watches, struct cluster_watch, link)
		watch->changed(watch, events);
}
