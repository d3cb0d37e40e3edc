/* A participant that does not lead: it accepts the stamp and then only the next entry. Whatever it
 * misses, it mends by asking for a round. */
#include "cluster/state.h"

static void stamp_received(struct cluster *cluster, const struct note *note)
{
	struct ledger *ledger = &cluster->ledger;
	if (cluster->round.phase != PHASE_PROMISED)
		return;
	if (!roster_has(&note->roster, ledger->now.node, cluster->run)) {
		round_gather(cluster, "the view was formed without this node");
		return;
	}
	if (note->kind == NOTE_CATALOG) {
		IO_MARK(cluster->io, "a member adopts a whole catalog");
		ledger_adopt(ledger, note->whole, note->previous, note->records);
	} else if (position_compare(note->previous, ledger->now.accepted_at) != 0) {
		return; /* the whole catalog follows */
	}
	if (!ledger_has_failed(ledger))
		round_stamp(cluster, note->position, &note->roster);
}

static void missed(struct cluster *cluster)
{
	IO_MARK(cluster->io, "a member finds a gap in the catalog's changes");
	round_gather(cluster, "a message from the leader was lost");
}

static void entry_received(struct cluster *cluster, const struct note *note)
{
	uint64_t next_index = cluster->ledger.now.accepted_at.index + 1;
	if (cluster->round.phase == PHASE_PROMISED || note->position.index > next_index) {
		missed(cluster);
	} else if (note->position.index == next_index) {
		round_commit(cluster);
		ledger_accept(&cluster->ledger, note->position, note->records);
	}
}

static void beat_received(struct cluster *cluster, const struct note *note)
{
	struct round *round = &cluster->round;
	uint64_t index = cluster->ledger.now.accepted_at.index;
	if (round->phase == PHASE_PROMISED) {
		if ((note->flags & NOTE_STAMPED) != 0)
			missed(cluster);
		return;
	}
	if ((note->flags & NOTE_STAMPED) == 0)
		return;
	if (note->number >= index)
		round_commit(cluster);
	if (note->position.index > index)
		missed(cluster);
	else if ((note->flags & NOTE_WANTS_ACKS) != 0)
		round->acked_index = 0;
}

void follower_received(struct cluster *cluster, const struct note *note)
{
	if (note->kind == NOTE_STAMP || note->kind == NOTE_CATALOG)
		stamp_received(cluster, note);
	else if (note->kind == NOTE_ENTRY)
		entry_received(cluster, note);
	else if (note->kind == NOTE_BEAT)
		beat_received(cluster, note);
}

void follower_step(struct cluster *cluster)
{
	struct round *round = &cluster->round;
	const struct ledger_state *durable = &cluster->ledger.durable;
	if (cluster_now_ms(cluster) >= round->leader_heard_ms + MEMBER_SILENCE_MS) {
		round_gather(cluster, "the leader is silent");
	} else if (round->phase == PHASE_PROMISED) {
		if (!round->answered && durable->promised == round->epoch) {
			round->answered = true;
			cluster_send(cluster, round->leader.run,
				     &(struct note){.kind = NOTE_PROMISE});
		}
	} else if (durable->accept_count >= round->stamp_count &&
		   durable->accepted_at.index != round->acked_index) {
		round->acked_index = durable->accepted_at.index;
		struct note ack = {.kind = NOTE_ACK, .number = lease_wait_ms(cluster)};
		cluster_send(cluster, round->leader.run, &ack);
	}
}
