/* The participant that leads an epoch: it collects promises, stamps its catalog, and commits each
 * entry once a majority has stored it. One entry is in flight at a time. */
#include "cluster/state.h"

void leader_reset(struct cluster *cluster)
{
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		struct seat *seat = &cluster->leader.seats[i];
		writer_release(&seat->batch);
		*seat = (struct seat){.batch = writer_growing(cluster->heap)};
	}
}

void leader_prepare(struct cluster *cluster, uint64_t epoch, const struct roster *roster)
{
	round_promise(cluster, epoch, cluster_participant(cluster), roster);
	cluster->leader.beat_ms = cluster->round.phase_ms;
	cluster_send(cluster, GROUP_EVERYONE,
		     &(struct note){.kind = NOTE_PREPARE, .roster = *roster});
}

static struct seat *seat_of(struct cluster *cluster, struct uuid node)
{
	int place = roster_find(&cluster->round.roster, node);
	ASSERT(place >= 0);
	return &cluster->leader.seats[place];
}

static void acknowledge(struct cluster *cluster, struct seat *seat, uint64_t index,
			uint64_t wait_ms)
{
	if (seat->acked_index == 0)
		seat->clear_ms = cluster_now_ms(cluster) + min_u64(wait_ms, CLUSTER_COMMAND_MS);
	seat->acked_index = max_u64(seat->acked_index, index);
	seat->acked_ms = cluster_now_ms(cluster);
}

void leader_received(struct cluster *cluster, const struct note *note)
{
	struct seat *seat = seat_of(cluster, note->node);
	if (cluster->round.phase == PHASE_PROMISED) {
		seat->promised |= note->kind == NOTE_PROMISE;
		seat->behind =
			position_compare(note->position, cluster->ledger.now.accepted_at) != 0;
	} else if (note->kind == NOTE_ACK) {
		acknowledge(cluster, seat, note->position.index, note->number);
	} else if (note->kind == NOTE_PROPOSE && note->number >= seat->sequence) {
		seat->sequence = note->number;
		writer_release(&seat->batch);
		put_bytes(&seat->batch, note->records.bytes, note->records.left_bytes);
	}
}

static void beat(struct cluster *cluster, bool wants_acks)
{
	struct note note = {.kind = NOTE_BEAT, .number = cluster->ledger.now.committed_at.index};
	note.flags = (cluster->round.phase != PHASE_PROMISED ? NOTE_STAMPED : 0) |
		     (wants_acks ? NOTE_WANTS_ACKS : 0);
	cluster->leader.beat_ms = cluster_now_ms(cluster);
	cluster_send(cluster, GROUP_EVERYONE, &note);
}

/* One that calls for rounds and cannot take part, say because it hears nothing, must not keep the
 * others in rounds for ever. */
static void judge_participants(struct cluster *cluster)
{
	const struct roster *roster = &cluster->round.roster;
	for (uint32_t i = 0; i < roster->count; i++) {
		struct contact *contact = contact_find(cluster, roster->participants[i].node);
		if (contact == NULL)
			continue;
		uint64_t longer_ms = max_u64(ROUND_STEP_MS, 2 * contact->shun_ms);
		contact->shun_ms = cluster->leader.seats[i].promised
					   ? 0
					   : min_u64(longer_ms, ROUND_SHUN_MS_MAX);
		contact->shunned_until_ms = cluster_now_ms(cluster) + contact->shun_ms;
	}
}

static void send_catalog(struct cluster *cluster, const struct roster *view)
{
	const struct ledger *ledger = &cluster->ledger;
	struct writer whole = writer_growing(cluster->heap);
	catalog_dump(&ledger->committed, &whole);
	struct note note = {
		.kind = NOTE_CATALOG,
		.roster = *view,
		.previous = ledger->now.committed_at,
		.whole = reader_of_writer(&whole),
		.records = reader_of_writer(&ledger->pending),
	};
	cluster_send(cluster, GROUP_EVERYONE, &note);
	writer_release(&whole);
}

static void stamp(struct cluster *cluster, const struct roster *view, bool any_behind)
{
	struct position previous = cluster->ledger.now.accepted_at;
	struct position position = previous;
	position.index++;
	/* Otherwise a change that an earlier leader left with a minority could outrank what this
	 * view has committed. */
	if (IO_SAFEGUARD(cluster->io, "epoch stamp"))
		position.epoch = cluster->round.epoch;

	judge_participants(cluster);
	leader_reset(cluster);
	round_stamp(cluster, position, view);
	cluster->leader.issued_ms = cluster->round.phase_ms;
	struct note note = {.kind = NOTE_STAMP, .roster = *view, .previous = previous};
	cluster_send(cluster, GROUP_EVERYONE, &note);
	if (any_behind)
		send_catalog(cluster, view);
}

static void collect_promises(struct cluster *cluster)
{
	const struct round *round = &cluster->round;
	struct seat *own = seat_of(cluster, cluster->ledger.now.node);
	own->promised = cluster->ledger.durable.promised == round->epoch;

	struct roster view = {0};
	bool any_behind = false;
	for (uint32_t i = 0; i < round->roster.count; i++) {
		if (!cluster->leader.seats[i].promised)
			continue;
		view.participants[view.count++] = round->roster.participants[i];
		any_behind |= cluster->leader.seats[i].behind;
	}
	uint64_t waited_ms = cluster_now_ms(cluster) - round->phase_ms;
	bool enough = view.count == round->roster.count || waited_ms >= ROUND_STEP_MS;
	if (own->promised && enough && view_is_majority(cluster, &view))
		stamp(cluster, &view, any_behind);
	else if (waited_ms >= ROUND_STALL_MS)
		round_gather(cluster, "no majority has promised");
}

/* The participants that have stored all that was issued. */
static struct roster caught_up(const struct cluster *cluster)
{
	struct roster roster = {0};
	for (uint32_t i = 0; i < cluster->round.roster.count; i++)
		if (cluster->leader.seats[i].acked_index >= cluster->ledger.now.accepted_at.index)
			roster.participants[roster.count++] = cluster->round.roster.participants[i];
	return roster;
}

static void collect_acks(struct cluster *cluster)
{
	const struct ledger *ledger = &cluster->ledger;
	struct seat *own = seat_of(cluster, ledger->now.node);
	if (ledger->durable.accept_count >= cluster->round.stamp_count)
		acknowledge(cluster, own, ledger->durable.accepted_at.index,
			    own->acked_index == 0 ? lease_wait_ms(cluster) : 0);
	if (ledger->now.committed_at.index == ledger->now.accepted_at.index)
		return;

	struct roster stored = caught_up(cluster);
	if (view_is_majority(cluster, &stored)) {
		round_commit(cluster);
		beat(cluster, false);
	} else if (cluster_now_ms(cluster) >= cluster->leader.issued_ms + ROUND_STALL_MS) {
		round_gather(cluster, "no majority has stored a change");
	}
}

static bool outsider_calls(const struct cluster *cluster)
{
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (contact->greeted && cluster_now_ms(cluster) >= contact->shunned_until_ms &&
		    contact_is_eligible(cluster, contact))
			return true;
	}
	return false;
}

/* One that answers for leases may still be cut off from the group, and unable to change a set. */
static uint64_t longest_silence_ms(const struct cluster *cluster)
{
	uint64_t heard_ms = cluster_now_ms(cluster);
	for (uint32_t i = 0; i < cluster->round.roster.count; i++)
		if (cluster->round.roster.participants[i].run != cluster->run)
			heard_ms = min_u64(heard_ms, cluster->leader.seats[i].acked_ms);
	return cluster_now_ms(cluster) - max_u64(heard_ms, cluster->round.phase_ms);
}

void leader_step(struct cluster *cluster)
{
	const struct ledger_state *now = &cluster->ledger.now;
	if (cluster->round.phase == PHASE_PROMISED)
		collect_promises(cluster);
	else
		collect_acks(cluster);
	if (!round_is_leading(cluster))
		return;

	if (cluster_self(cluster) == NULL)
		round_gather(cluster, "the leader has been removed");
	else if (cluster->round.phase == PHASE_ACTIVE &&
		 now->committed_at.index == now->accepted_at.index && outsider_calls(cluster))
		round_gather(cluster, "a member wants to join the view");
	else if (cluster->round.phase == PHASE_ACTIVE &&
		 longest_silence_ms(cluster) >= ROUND_STALL_MS)
		round_gather(cluster, "a participant does not acknowledge");
	else if (cluster_now_ms(cluster) >= cluster->leader.beat_ms + LEADER_BEAT_MS)
		beat(cluster, longest_silence_ms(cluster) >= ROUND_STEP_MS ||
				      caught_up(cluster).count < cluster->round.roster.count);
}
