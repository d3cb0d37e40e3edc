/* The running of the operator's commands, and what they share. */
#include "cluster/commands.h"

void cluster_command(struct cluster *cluster, struct cluster_command *command,
		     cluster_command_fn done)
{
	command->done = done;
	list_append(&cluster->commands.queue, &command->link);
	cluster_wake(cluster);
}

uint64_t command_elapsed_ms(const struct cluster *cluster)
{
	return cluster_now_ms(cluster) - cluster->commands.begun_ms;
}

bool command_has_listened(const struct cluster *cluster)
{
	return command_elapsed_ms(cluster) >= ROUND_STEP_MS;
}

bool command_fail_with_condition(const struct cluster *cluster, struct cluster_command *command)
{
	char problem[ERROR_MESSAGE_BYTES];
	facts_condition(cluster, problem);
	return COMMAND_END(command, STATUS_UNREACHABLE, "%s", problem);
}

struct catalog_change command_addition_of(const struct contact *contact)
{
	struct catalog_change change = {.kind = CATALOG_ADD_MEMBER, .member.node = contact->node};
	text_copy(change.member.name, sizeof(change.member.name), contact->sender.name);
	text_copy(change.member.zone, sizeof(change.member.zone), contact->zone);
	text_copy(change.member.address, sizeof(change.member.address), contact->address);
	return change;
}

bool command_have_all_arrived(const struct cluster *cluster)
{
	const struct roster *roster = &cluster->commands.roster;
	for (uint32_t i = 0; i < roster->count; i++) {
		const struct catalog_member *member = catalog_member_of_node(
			&cluster->ledger.committed, roster->participants[i].node);
		if (member == NULL || !member->voter ||
		    !roster_has(&cluster->view, member->node, member->run))
			return false;
	}
	return cluster->has_lease;
}

static bool command_step(struct cluster *cluster, struct cluster_command *command)
{
	if (cluster->alone &&
	    (command->kind != CLUSTER_ADD || strcmp(command->name, cluster->name) != 0))
		return COMMAND_END(
			command, STATUS_FAILED,
			"node %s runs alone. Add a \"cluster\" section to its configuration and "
			"restart it first.",
			cluster->name);
	if (ledger_has_failed(&cluster->ledger))
		return command_fail_with_condition(cluster, command);
	if (command_elapsed_ms(cluster) >= CLUSTER_COMMAND_MS)
		return COMMAND_END(
			command, STATUS_TIMEOUT,
			"the command has not finished after %u s, and may yet. See `sdadmin "
			"status` "
			"and the nodes' logs.",
			CLUSTER_COMMAND_MS / 1000);
	if (command->kind == CLUSTER_INIT)
		return command_init_step(cluster, command);
	return command->kind == CLUSTER_ADD ? command_add_step(cluster, command)
					    : command_force_step(cluster, command);
}

static void finish(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	if (command == commands->running) {
		cluster_abandon(cluster, &commands->proposal);
		commands->running = NULL;
	}
	command->done(command);
}

void commands_step(struct cluster *cluster)
{
	struct commands *commands = &cluster->commands;
	struct cluster_command *command = LIST_POP(&commands->queue, struct cluster_command, link);
	if (command != NULL && commands->running != NULL) {
		error_format(&command->error, STATUS_BUSY,
			     "node %s is carrying out another cluster command. Try again.",
			     cluster->name);
		finish(cluster, command);
	} else if (command != NULL) {
		commands->running = command;
		commands->begun_ms = cluster_now_ms(cluster);
		commands->acted_ms = 0;
		commands->decided = false;
		commands->answered = false;
		commands->roster.count = 0;
	}
	if (!list_is_empty(&commands->queue))
		cluster_wake(cluster);
	if (commands->running != NULL && command_step(cluster, commands->running))
		finish(cluster, commands->running);
}

void commands_stop(struct cluster *cluster)
{
	struct commands *commands = &cluster->commands;
	struct cluster_command *command = commands->running;
	if (command == NULL)
		command = LIST_POP(&commands->queue, struct cluster_command, link);
	if (command == NULL)
		return;
	error_format(&command->error, STATUS_UNREACHABLE,
		     "node %s is stopping. The command may or may not have been carried out.",
		     cluster->name);
	finish(cluster, command);
}
