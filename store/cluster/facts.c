/* What this node can say about the cluster by itself, in words for the operator. */
#include "cluster/state.h"

#include <stdio.h>

void facts_names(const struct catalog *catalog, const struct member_set *set, bool inside,
		 char *text, size_t capacity_bytes)
{
	const char more[] = ", ...";
	size_t length = 0;
	text[0] = '\0';
	for (uint32_t i = 0; i < catalog->member_count; i++) {
		const char *name = catalog->members[i]->name;
		if (member_set_has(set, catalog->members[i]->id) != inside)
			continue;
		if (length + 2 + strlen(name) + sizeof(more) > capacity_bytes) {
			text_copy(text + length, capacity_bytes - length, more);
			return;
		}
		length += (size_t)snprintf(text + length, capacity_bytes - length, "%s%s",
					   length == 0 ? "" : ", ", name);
	}
}

struct member_set facts_heard(const struct cluster *cluster)
{
	if (cluster->has_quorum)
		return cluster->present;
	const struct catalog *catalog = &cluster->ledger.committed;
	struct roster callers = contacts_roster(cluster);
	struct member_set heard = {0};
	for (uint32_t i = 0; i < catalog->member_count; i++)
		if (roster_find(&callers, catalog->members[i]->node) >= 0)
			heard.members[heard.count++] = catalog->members[i]->id;
	return heard;
}

static enum cluster_condition condition_of(const struct cluster *cluster)
{
	if (ledger_has_failed(&cluster->ledger))
		return CLUSTER_FAILED;
	if (cluster->has_quorum &&
	    (cluster->group.view.connected || cluster->ledger.committed.member_count == 1))
		return CLUSTER_ACTIVE;
	if (cluster->ledger.now.member != 0 &&
	    (cluster->dismissed || cluster_self(cluster) == NULL))
		return CLUSTER_REMOVED;
	if (!cluster->group.view.connected)
		return CLUSTER_NO_COROSYNC;
	return cluster_self(cluster) == NULL ? CLUSTER_NO_MEMBER : CLUSTER_NO_QUORUM;
}

static void explain_no_quorum(const struct cluster *cluster, struct error *problem)
{
	const struct catalog *catalog = &cluster->ledger.committed;
	struct roster callers = contacts_roster(cluster);
	struct member_set heard = facts_heard(cluster);
	char absent[NAMES_BYTES];
	facts_names(catalog, &heard, false, absent, sizeof(absent));

	if (cluster_is_superseded(cluster))
		error_format(problem, STATUS_UNREACHABLE,
			     "Node %s has no quorum: it was forced while this node was off, and "
			     "the nodes that went on do not answer. Start or reconnect them.",
			     cluster->name);
	else if (!view_is_majority(cluster, &callers))
		error_format(
			problem, STATUS_UNREACHABLE,
			"Node %s has no quorum: it reaches %u of %u members, and serves nothing. "
			"Start or reconnect %s; or, if they are off and will stay off, run "
			"`sdadmin cluster force-quorum`.",
			cluster->name, heard.count, catalog->member_count, absent);
	else if (!cluster->group.view.quorate)
		error_format(
			problem, STATUS_UNREACHABLE,
			"Node %s has no quorum: a majority of members answers, but corosync is "
			"not quorate. Check `corosync-quorumtool` and the nodelist in "
			"corosync.conf.",
			cluster->name);
	else
		error_format(problem, STATUS_UNREACHABLE,
			     "Node %s has no quorum yet: the members are forming a view. If this "
			     "lasts, check their logs and the disks that hold state_dir.",
			     cluster->name);
}

static void explain_active(const struct cluster *cluster, struct error *problem)
{
	uint64_t since_ms = max_u64(cluster->quorum_ms, cluster->lease.until_ms);
	if (cluster->duties.refusal.status != STATUS_OK)
		error_format(problem, STATUS_FAILED, "Node %s cannot report its disks: %s",
			     cluster->name, cluster->duties.refusal.message);
	else if (!cluster->has_lease && cluster_now_ms(cluster) >= since_ms + ROUND_STEP_MS)
		error_format(
			problem, STATUS_UNREACHABLE,
			"Node %s has no lease, and serves none of its volumes: it reaches too few "
			"members at their cluster.listen addresses. Check those and the firewall.",
			cluster->name);
}

enum cluster_condition facts_condition(const struct cluster *cluster,
				       char problem[static ERROR_MESSAGE_BYTES])
{
	enum cluster_condition condition = condition_of(cluster);
	struct error text = {0};
	switch (condition) {
	case CLUSTER_ACTIVE:
		explain_active(cluster, &text);
		break;
	case CLUSTER_NO_MEMBER:
		error_format(
			&text, STATUS_UNREACHABLE,
			"Node %s is not a member of a cluster yet. Run `sdadmin cluster init` to "
			"make a new one, or `sdadmin node add %s` on a member.",
			cluster->name, cluster->name);
		break;
	case CLUSTER_NO_COROSYNC:
		error_format(&text, STATUS_UNREACHABLE,
			     "Node %s has no quorum: it cannot reach corosync on its host. Start "
			     "corosync; sdstored connects by itself.",
			     cluster->name);
		break;
	case CLUSTER_NO_QUORUM:
		explain_no_quorum(cluster, &text);
		break;
	case CLUSTER_REMOVED:
		error_format(&text, STATUS_UNREACHABLE,
			     "Node %s has been removed from the cluster. To use it again, stop it, "
			     "empty its state_dir and its disks, start it and run `sdadmin node "
			     "add %s`.",
			     cluster->name, cluster->name);
		break;
	case CLUSTER_FAILED:
		error_format(&text, STATUS_UNREACHABLE, "Node %s can change nothing: %s",
			     cluster->name, cluster->ledger.failure.message);
		break;
	}
	text_copy(problem, ERROR_MESSAGE_BYTES, text.message);
	return condition;
}

static void list_strangers(const struct cluster *cluster, struct cluster_facts *facts)
{
	for (uint32_t i = 0; i < cluster->contact_count && facts->stranger_count < MEMBERS_MAX;
	     i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (cluster_now_ms(cluster) >= contact->heard_ms + MEMBER_SILENCE_MS)
			continue;
		if (contact->diverged)
			snprintf(facts->refusal, sizeof(facts->refusal),
				 "Node %s is refused: quorum was forced both there and here, so "
				 "each "
				 "side may have writes that the other lacks. Export what you need "
				 "from one "
				 "side, then empty its nodes and add them to the other.",
				 contact->sender.name);
		if (catalog_member_of_node(&cluster->ledger.committed, contact->node) != NULL)
			continue;
		struct cluster_stranger *stranger = &facts->strangers[facts->stranger_count++];
		text_copy(stranger->name, sizeof(stranger->name), contact->sender.name);
		text_copy(stranger->zone, sizeof(stranger->zone), contact->zone);
		stranger->blank = uuid_is_zero(contact->cluster);
	}
}

void cluster_facts(const struct cluster *cluster, struct cluster_facts *facts)
{
	const struct ledger *ledger = &cluster->ledger;
	*facts = (struct cluster_facts){
		.has_lease = cluster_holds_lease(cluster),
		.epoch = ledger->now.committed_at.epoch,
		.index = ledger->now.committed_at.index,
		.heard = facts_heard(cluster),
	};
	facts->condition = facts_condition(cluster, facts->problem);
	if (cluster_now_ms(cluster) < cluster->group.refused_ms + MEMBER_SILENCE_MS)
		text_copy(facts->refusal, sizeof(facts->refusal), cluster->group.refusal);
	const struct catalog_member *leader =
		catalog_member_of_node(&ledger->committed, cluster->round.leader.node);
	if (leader != NULL && cluster->round.phase == PHASE_ACTIVE)
		facts->leader = leader->id;
	list_strangers(cluster, facts);
}
