/* A round: from hello to an active view. This is the part that every participant plays.
 *
 * The participant with the highest position leads, so the catalog that is adopted is its own. That
 * choice may be made twice or wrongly; what is safe is that a node promises each epoch once, and
 * only to a leader whose position is no lower than its own.
 */
#include "cluster/state.h"

bool round_is_leading(const struct cluster *cluster)
{
	return cluster->round.phase != PHASE_GATHERING && cluster->round.leader.run == cluster->run;
}

static void enter(struct cluster *cluster, enum phase phase)
{
	struct round *round = &cluster->round;
	round->phase_ms = cluster_now_ms(cluster);
	if (round->phase == PHASE_ACTIVE)
		cluster->active_ms = round->phase_ms;
	round->phase = phase;
}

/* A node whose disk hangs would be chosen to lead, or waited for, again and again. */
static bool is_fit(const struct cluster *cluster)
{
	return !ledger_has_failed(&cluster->ledger) &&
	       ledger_busy_ms(&cluster->ledger) < ROUND_STALL_MS;
}

static void say_hello(struct cluster *cluster)
{
	cluster->round.hello_ms = cluster_now_ms(cluster);
	if (!is_fit(cluster))
		return;
	struct note hello = {.kind = NOTE_HELLO};
	text_copy(hello.zone, sizeof(hello.zone), cluster->zone);
	text_copy(hello.address, sizeof(hello.address), cluster->address);
	cluster_send(cluster, GROUP_EVERYONE, &hello);
}

void round_gather(struct cluster *cluster, const char *cause)
{
	io_log(cluster->io, IO_LOG_DEBUG, "a round begins: %s", cause);
	enter(cluster, PHASE_GATHERING);
	cluster->round.awaited = (struct uuid){{0}};
	leader_reset(cluster);
	say_hello(cluster);
}

void round_promise(struct cluster *cluster, uint64_t epoch, struct participant leader,
		   const struct roster *roster)
{
	struct round *round = &cluster->round;
	leader_reset(cluster);
	ledger_promise(&cluster->ledger, epoch);
	enter(cluster, PHASE_PROMISED);
	round->epoch = epoch;
	round->leader = leader;
	round->leader_heard_ms = round->phase_ms;
	round->roster = *roster;
	round->answered = false;
	round->acked_index = 0;
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		struct contact *contact = &cluster->contacts[i];
		contact->greeted &= !roster_has(roster, contact->node, contact->sender.run);
	}
}

void round_stamp(struct cluster *cluster, struct position position, const struct roster *view)
{
	ledger_stamp(&cluster->ledger, position);
	enter(cluster, PHASE_STAMPED);
	cluster->round.stamp_count = cluster->ledger.now.accept_count;
	cluster->round.roster = *view;
	cluster->view = *view; /* and so no more grants to anyone else (R7) */
	cluster->dismissed = false;
}

void round_commit(struct cluster *cluster)
{
	ledger_commit(&cluster->ledger);
	if (cluster->round.phase == PHASE_ACTIVE)
		return;
	enter(cluster, PHASE_ACTIVE);
	cluster->lease.renewed_ms = 0;
}

static void asked_to_promise(struct cluster *cluster, const struct contact *from,
			     const struct note *note)
{
	const struct ledger_state *own = &cluster->ledger.now;
	if (note->epoch > own->promised &&
	    note->position.incarnation >= cluster->heard_incarnation &&
	    position_compare(note->position, own->accepted_at) >= 0 &&
	    roster_has(&note->roster, own->node, cluster->run)) {
		struct participant leader = {from->node, from->sender.run};
		round_promise(cluster, note->epoch, leader, &note->roster);
	}
}

static void greeted(struct cluster *cluster, const struct contact *from)
{
	const struct round *round = &cluster->round;
	const struct ledger *ledger = &cluster->ledger;
	if (round->phase == PHASE_GATHERING || !from->greeted)
		return;
	if (!round_is_leading(cluster)) {
		if (uuid_equal(from->node, round->leader.node))
			round_gather(cluster, "the leader asks for one");
		return;
	}
	if (roster_find(&round->roster, from->node) >= 0 && contact_is_eligible(cluster, from)) {
		round_gather(cluster, "a participant asks for one");
		return;
	}
	if (round->phase == PHASE_ACTIVE && !uuid_is_zero(from->cluster) &&
	    catalog_member_of_node(&ledger->committed, from->node) == NULL &&
	    position_compare(from->position, ledger->now.committed_at) <= 0)
		cluster_send(cluster, from->sender.run, &(struct note){.kind = NOTE_DISMISS});
}

/* A message that only a leader sends, and not from the one that this node follows. */
static void rival_spoke(struct cluster *cluster, const struct note *note)
{
	if (cluster->round.phase != PHASE_GATHERING && note->epoch >= cluster->round.epoch &&
	    note->position.incarnation >= cluster->ledger.now.accepted_at.incarnation)
		round_gather(cluster, "another node leads a later epoch");
}

static void leader_spoke(struct cluster *cluster, const struct contact *from,
			 const struct note *note)
{
	struct round *round = &cluster->round;
	if (note->kind == NOTE_PREPARE)
		asked_to_promise(cluster, from, note);
	if (round->phase == PHASE_GATHERING || note->epoch != round->epoch ||
	    from->sender.run != round->leader.run) {
		rival_spoke(cluster, note);
		return;
	}
	round->leader_heard_ms = from->heard_ms;
	follower_received(cluster, note);
}

void round_received(struct cluster *cluster, struct contact *from, const struct note *note)
{
	const struct round *round = &cluster->round;
	struct uuid own = cluster->ledger.committed.cluster;
	if (from->diverged ||
	    (!uuid_is_zero(own) && !uuid_is_zero(note->cluster) && !uuid_equal(own, note->cluster)))
		return;
	if (!uuid_is_zero(own) && note->position.incarnation > cluster->heard_incarnation) {
		cluster->heard_incarnation = note->position.incarnation;
		if (cluster_is_superseded(cluster) && round->phase != PHASE_GATHERING)
			round_gather(cluster, "quorum was forced without this node");
	}

	switch (note->kind) {
	case NOTE_HELLO:
		greeted(cluster, from);
		return;
	case NOTE_PREPARE:
	case NOTE_STAMP:
	case NOTE_CATALOG:
	case NOTE_ENTRY:
	case NOTE_BEAT:
		leader_spoke(cluster, from, note);
		return;
	case NOTE_PROMISE:
	case NOTE_ACK:
	case NOTE_PROPOSE:
		if (round_is_leading(cluster) && note->epoch == round->epoch &&
		    roster_has(&round->roster, from->node, from->sender.run))
			leader_received(cluster, note);
		return;
	case NOTE_FOUND:
		commands_found(cluster, &note->roster);
		return;
	case NOTE_DISMISS:
		cluster->dismissed |= round->phase == PHASE_GATHERING;
		return;
	}
}

struct claim {
	struct position position;
	bool leaving;
	struct uuid node;
};

static bool outranks(struct claim a, struct claim b)
{
	int order = position_compare(a.position, b.position);
	if (order != 0)
		return order > 0;
	if (a.leaving != b.leaving)
		return b.leaving;
	return memcmp(a.node.bytes, b.node.bytes, sizeof(a.node.bytes)) < 0;
}

/* The calling node with a better claim to lead than this one has, or NULL. */
static struct contact *better_leader(struct cluster *cluster)
{
	const struct ledger *ledger = &cluster->ledger;
	struct claim best = {ledger->now.accepted_at, cluster->duties.leaving, ledger->now.node};
	struct contact *leader = NULL;
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		struct contact *contact = &cluster->contacts[i];
		struct claim claim = {contact->position, (contact->flags & NOTE_LEAVING) != 0,
				      contact->node};
		/* One that this catalog lacks may have been added since. */
		if (contact_is_calling(cluster, contact) && !contact->diverged &&
		    uuid_equal(contact->cluster, ledger->committed.cluster) &&
		    (contact->flags & NOTE_CAN_LEAD) != 0 &&
		    cluster_now_ms(cluster) >= contact->passed_over_until_ms &&
		    outranks(claim, best)) {
			best = claim;
			leader = contact;
		}
	}
	return leader;
}

static void await_leader(struct cluster *cluster, struct contact *leader)
{
	struct round *round = &cluster->round;
	uint64_t now_ms = cluster_now_ms(cluster);
	if (!uuid_equal(round->awaited, leader->node)) {
		round->awaited = leader->node;
		round->awaited_ms = now_ms;
	} else if (now_ms >= round->awaited_ms + ROUND_GATHER_MS + ROUND_STEP_MS) {
		leader->passed_over_until_ms = now_ms + ROUND_STALL_MS; /* it may be deaf */
		round->awaited = (struct uuid){{0}};
	}
}

static void lead(struct cluster *cluster, const struct roster *callers)
{
	const struct ledger_state *own = &cluster->ledger.now;
	struct roster roster = {0};
	uint64_t promised = own->promised;
	for (uint32_t i = 0; i < callers->count; i++) {
		const struct contact *contact =
			contact_find(cluster, callers->participants[i].node);
		if (contact != NULL && position_compare(contact->position, own->accepted_at) > 0)
			continue;
		roster.participants[roster.count++] = callers->participants[i];
		promised = max_u64(promised, contact != NULL ? contact->promised : 0);
	}
	if (view_is_majority(cluster, &roster))
		leader_prepare(cluster, promised + 1, &roster);
}

/* corosync counts the nodes in its own file, which may include those that the operator has
 * confirmed to be off. One voter has nobody to disagree with. */
static bool has_corosync_quorum(const struct cluster *cluster)
{
	return cluster->group.view.quorate || cluster->ledger.accepted.forced ||
	       ledger_sole_voter(&cluster->ledger);
}

static void gather_step(struct cluster *cluster)
{
	struct round *round = &cluster->round;
	uint64_t now_ms = cluster_now_ms(cluster);
	if (now_ms >= round->hello_ms + ROUND_HELLO_MS)
		say_hello(cluster);
	if (cluster_self(cluster) == NULL || cluster_is_superseded(cluster) || !is_fit(cluster) ||
	    !has_corosync_quorum(cluster))
		return;
	if (now_ms < round->phase_ms + ROUND_GATHER_MS && !contacts_are_complete(cluster))
		return;

	struct roster callers = contacts_roster(cluster);
	if (!view_is_majority(cluster, &callers)) {
		round->awaited = (struct uuid){{0}};
		return;
	}
	struct contact *leader = better_leader(cluster);
	if (leader != NULL)
		await_leader(cluster, leader);
	else
		lead(cluster, &callers);
}

void round_step(struct cluster *cluster)
{
	if (ledger_has_failed(&cluster->ledger)) {
		if (cluster->round.phase != PHASE_GATHERING)
			round_gather(cluster, "the state database has failed");
		return;
	}
	if (round_is_leading(cluster))
		leader_step(cluster);
	else if (cluster->round.phase != PHASE_GATHERING)
		follower_step(cluster);
	if (cluster->round.phase == PHASE_GATHERING)
		gather_step(cluster);
}
