/* `cluster force-quorum`. */
#include "cluster/commands.h"
#include "cluster/plan.h"

static void force(struct cluster *cluster, const struct member_set *heard)
{
	struct ledger *ledger = &cluster->ledger;
	uint64_t mark = 0;
	io_random(cluster->io, &mark, sizeof(mark));
	struct writer records = writer_growing(cluster->heap);
	catalog_plan_forcing(&ledger->accepted, mark, heard, &records);
	struct position position = ledger->now.accepted_at;
	position.incarnation++;
	position.index++;
	ledger_impose(ledger, position, reader_of_writer(&records));
	writer_release(&records);
	cluster->heard_incarnation = 0;
	/* In this turn: the new terms show at once, and must not be served and then forgotten. */
	struct error error;
	if (ledger_store_now(ledger, &error) != STATUS_OK)
		return;

	io_log(cluster->io, IO_LOG_WARNING,
	       "quorum is forced by the operator: incarnation %u begins", position.incarnation);
	cluster->commands.decided = true;
	cluster_wake(cluster);
}

static bool decide_force(struct cluster *cluster, struct cluster_command *command)
{
	const struct ledger *ledger = &cluster->ledger;
	if (catalog_member(&ledger->accepted, ledger->now.member) == NULL || cluster->dismissed)
		return command_fail_with_condition(cluster, command);
	/* What this node believes may be a moment old. */
	if (cluster->has_quorum || cluster->round.phase != PHASE_GATHERING)
		return command_elapsed_ms(cluster) >= ROUND_STALL_MS &&
		       COMMAND_END(command, STATUS_FAILED,
				   "node %s has quorum, so there is nothing to force.",
				   cluster->name);
	if (!command_has_listened(cluster) || ledger->busy)
		return false;
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (cluster_now_ms(cluster) < contact->heard_ms + ROUND_STEP_MS &&
		    !contact->diverged && uuid_equal(contact->cluster, ledger->committed.cluster) &&
		    (!contact->greeted ||
		     position_compare(contact->position, ledger->now.accepted_at) > 0))
			return COMMAND_END(
				command, STATUS_FAILED,
				"node %s has a later catalog than this one. Run the command there.",
				contact->sender.name);
	}

	struct member_set heard = facts_heard(cluster);
	if (heard.count == ledger->committed.member_count && cluster->group.view.quorate)
		return COMMAND_END(command, STATUS_FAILED,
				   "every member answers, so there is nothing to force.");
	char absent[NAMES_BYTES];
	facts_names(&ledger->committed, &heard, false, absent, sizeof(absent));
	if (command->dry_run)
		return COMMAND_END(
			command, STATUS_OK,
			"The cluster would go on without: %s. They must be off. If they run, or "
			"are started while cut off from this node, what is written there is lost. "
			"So is all that they did after this node last saw them: volumes created "
			"since are deleted from them when they return.",
			absent);
	force(cluster, &heard);
	return false;
}

bool command_force_step(struct cluster *cluster, struct cluster_command *command)
{
	if (!cluster->commands.decided)
		return decide_force(cluster, command);
	return cluster->round.phase == PHASE_ACTIVE &&
	       COMMAND_END(command, STATUS_OK,
			   "The cluster goes on with %u of its %u members. The others follow once "
			   "they are "
			   "back.",
			   cluster->view.count, cluster->ledger.committed.member_count);
}
