/* The leader's next entry: its own chores, and the batches that participants have proposed.
 *
 * Each change is planned on the accepted catalog and applied to it at once, so the next one sees
 * it. An entry changes the voters by at most one, so that the old and the new majorities overlap.
 */
#include "cluster/state.h"

#define ENTRY_BYTES_ENOUGH (256 * KIB) /* further batches wait for the next one */

struct entry {
	struct cluster *cluster;
	struct catalog *catalog;
	struct writer records;
	uint32_t voter_count; /* before it */
};

static void apply_from(struct entry *entry, size_t start_bytes)
{
	if (entry->records.size_bytes == start_bytes)
		return;
	struct error error;
	struct reader records = reader_of(entry->records.bytes + start_bytes,
					  entry->records.size_bytes - start_bytes);
	enum status status = catalog_apply(entry->catalog, records, &error);
	ASSERT(status == STATUS_OK);
}

static void add_change(struct entry *entry, uint32_t proposer, const struct catalog_change *change,
		       struct error *outcome)
{
	struct catalog_context context = view_context(entry->cluster, entry->catalog);
	context.proposer = proposer;
	size_t start_bytes = entry->records.size_bytes;
	outcome->status = catalog_plan(entry->catalog, change, &context, &entry->records, outcome);
	apply_from(entry, start_bytes);
}

static bool changes_voters(const struct entry *entry)
{
	return catalog_voter_count(entry->catalog) != entry->voter_count;
}

static void add_chore(struct entry *entry, enum catalog_change_kind kind, uint32_t member)
{
	struct catalog_change change = {.kind = kind, .member.id = member};
	struct error outcome;
	add_change(entry, 0, &change, &outcome);
}

/* R7. A majority has stopped granting outside the view, and its last such grants have ended. Grants
 * made under earlier voters may come from nodes that no longer count, so those must end too. */
static bool leases_have_ended(const struct cluster *cluster)
{
	if (!IO_SAFEGUARD(cluster->io, "lease wait"))
		return true;
	uint64_t now_ms = cluster_now_ms(cluster);
	struct roster clear = {0};
	for (uint32_t i = 0; i < cluster->view.count; i++) {
		const struct seat *seat = &cluster->leader.seats[i];
		if (seat->acked_index != 0 && now_ms >= seat->clear_ms)
			clear.participants[clear.count++] = cluster->view.participants[i];
	}
	return view_is_majority(cluster, &clear) &&
	       now_ms >= cluster->ledger.voters_changed_ms + LEASE_MS;
}

static void tend_absent(struct entry *entry, const struct catalog_member *member)
{
	struct cluster *cluster = entry->cluster;
	uint32_t owned_count = catalog_owned_count(entry->catalog, member->id);
	if (owned_count > 0 && leases_have_ended(cluster)) {
		add_chore(entry, CATALOG_TAKE_OVER, member->id);
		owned_count -= catalog_owned_count(entry->catalog, member->id); /* the dirty stay */
		if (owned_count > 0) {
			IO_MARK(cluster->io, "an absent owner's volumes are moved");
			io_log(cluster->io, IO_LOG_INFO, "node %s is absent: moving %u volume%s",
			       member->name, owned_count, owned_count == 1 ? "" : "s");
		}
	}
	if (!member->away && cluster_absent_ms(cluster, member->id) >= cluster->rebuild_after_ms) {
		io_log(cluster->io, IO_LOG_WARNING,
		       "node %s has been absent for %llu s: its copies are rebuilt elsewhere",
		       member->name, (unsigned long long)cluster->rebuild_after_ms / 1000);
		add_chore(entry, CATALOG_MARK_AWAY, member->id);
	}
}

static void add_chores(struct entry *entry)
{
	struct cluster *cluster = entry->cluster;
	uint32_t newcomer = 0;
	for (uint32_t i = 0; i < entry->catalog->member_count; i++) {
		const struct catalog_member *member = entry->catalog->members[i];
		int place = roster_find(&cluster->view, member->node);
		if (place < 0)
			tend_absent(entry, member);
		else if (member->away)
			add_chore(entry, CATALOG_MARK_BACK, member->id);
		else if (!member->voter && cluster->leader.seats[place].acked_index != 0)
			newcomer = member->id;
	}
	if (cluster_now_ms(cluster) >= cluster->leader.swept_ms + ROUND_STEP_MS) {
		cluster->leader.swept_ms = cluster_now_ms(cluster);
		add_chore(entry, CATALOG_FORGET_DISKS, 0);
	}
	if (newcomer != 0)
		add_chore(entry, CATALOG_PROMOTE_MEMBER, newcomer);
}

static void plan_batch(struct entry *entry, uint32_t proposer, struct reader changes,
		       struct writer *outcomes)
{
	for (uint32_t i = 0; i < BATCH_CHANGES_MAX && changes.left_bytes > 0; i++) {
		struct catalog_change change;
		struct disk_report disks[MEMBER_DISKS_MAX];
		struct error outcome;
		get_catalog_change(&changes, &change, disks);
		if (changes.failed || changes_voters(entry))
			return;
		add_change(entry, proposer, &change, &outcome);
		put_outcome(outcomes, &outcome);
	}
}

static void add_batch(struct entry *entry, struct participant from, struct seat *seat)
{
	const struct catalog_member *member = catalog_member_of_node(entry->catalog, from.node);
	if (member == NULL)
		return;
	const struct catalog_receipt *last = catalog_receipt(entry->catalog, member->id);
	if (last != NULL && last->run == from.run && last->sequence >= seat->sequence)
		return;

	struct catalog_receipt receipt = {member->id, from.run, seat->sequence, 0, NULL};
	struct writer outcomes = writer_growing(entry->cluster->heap);
	plan_batch(entry, receipt.member, reader_of_writer(&seat->batch), &outcomes);
	receipt.outcomes = outcomes.bytes;
	receipt.outcome_bytes = (uint32_t)outcomes.size_bytes;
	size_t start_bytes = entry->records.size_bytes;
	record_receipt(&entry->records, &receipt);
	apply_from(entry, start_bytes);
	writer_release(&outcomes);
}

static void add_batches(struct entry *entry)
{
	struct cluster *cluster = entry->cluster;
	struct leader *leader = &cluster->leader;
	for (uint32_t turn = 0; turn < cluster->view.count; turn++) {
		if (entry->records.size_bytes >= ENTRY_BYTES_ENOUGH)
			return;
		uint32_t place = leader->next_seat++ % cluster->view.count;
		struct seat *seat = &leader->seats[place];
		if (seat->batch.size_bytes == 0)
			continue;
		add_batch(entry, cluster->view.participants[place], seat);
		writer_release(&seat->batch);
		if (changes_voters(entry))
			return;
	}
}

void entry_issue(struct cluster *cluster)
{
	struct ledger *ledger = &cluster->ledger;
	if (!round_is_leading(cluster) || cluster->round.phase != PHASE_ACTIVE ||
	    ledger_has_failed(ledger) ||
	    ledger->now.committed_at.index != ledger->now.accepted_at.index)
		return;
	struct entry entry = {cluster, &ledger->accepted, writer_growing(cluster->heap),
			      catalog_voter_count(&ledger->accepted)};
	add_chores(&entry);
	if (!changes_voters(&entry))
		add_batches(&entry);

	if (entry.records.size_bytes > 0) {
		struct position position = ledger->now.accepted_at;
		position.epoch = cluster->round.epoch;
		position.index++;
		struct note note = {.kind = NOTE_ENTRY,
				    .records = reader_of_writer(&entry.records)};
		ledger_append(ledger, position, note.records);
		cluster->leader.issued_ms = cluster_now_ms(cluster);
		cluster_send(cluster, GROUP_EVERYONE, &note);
	}
	writer_release(&entry.records);
}
