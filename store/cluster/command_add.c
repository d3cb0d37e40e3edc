/* `node add`. */
#include "cluster/commands.h"

static void proposed(struct cluster_proposal *proposal)
{
	CONTAINER_OF(proposal, struct commands, proposal)->answered = true;
}

static void propose(struct cluster *cluster, struct catalog_change change)
{
	struct commands *commands = &cluster->commands;
	commands->proposal.change = change;
	commands->acted_ms = cluster_now_ms(cluster);
	cluster_propose(cluster, &commands->proposal, proposed);
}

/* The running node of that name that is no member. */
static const struct contact *find_stranger(const struct cluster *cluster, const char *name)
{
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (cluster_now_ms(cluster) < contact->heard_ms + ROUND_STEP_MS &&
		    strcmp(contact->sender.name, name) == 0 &&
		    catalog_member_of_node(&cluster->ledger.committed, contact->node) == NULL)
			return contact;
	}
	return NULL;
}

static bool add_stranger(struct cluster *cluster, struct cluster_command *command,
			 const struct contact *stranger, const struct catalog_member *namesake)
{
	if (!uuid_is_zero(stranger->cluster))
		return COMMAND_END(
			command, STATUS_FAILED,
			"node %s has a catalog of its own, or was removed. To add it, stop it, "
			"empty "
			"its state_dir and its disks, and start it again.",
			command->name);
	if (namesake == NULL) {
		cluster->commands.roster =
			(struct roster){1, {{stranger->node, stranger->sender.run}}};
		propose(cluster, command_addition_of(stranger));
	} else if (!cluster_member_is_up(cluster, namesake->id)) {
		propose(cluster, (struct catalog_change){.kind = CATALOG_REMOVE_MEMBER,
							 .member.id = namesake->id});
	} else if (command_elapsed_ms(cluster) >= ROUND_STALL_MS) {
		return COMMAND_END(
			command, STATUS_EXISTS,
			"two running nodes are named %s. Give the new one a name of its own.",
			command->name);
	}
	return false;
}

static bool decide_add(struct cluster *cluster, struct cluster_command *command)
{
	if (!cluster->has_quorum)
		return command_has_listened(cluster) &&
		       command_fail_with_condition(cluster, command);
	const struct contact *stranger = find_stranger(cluster, command->name);
	const struct catalog_member *member =
		catalog_member_named(&cluster->ledger.committed, command->name);
	if (stranger != NULL)
		return add_stranger(cluster, command, stranger, member);

	if (member != NULL &&
	    (command_has_listened(cluster) || cluster_member_is_up(cluster, member->id)))
		propose(cluster, (struct catalog_change){.kind = CATALOG_ADD_MEMBER,
							 .member.node = member->node});
	else if (command_has_listened(cluster))
		return COMMAND_END(
			command, STATUS_MISSING,
			"no node named %s is running. Start corosync and sdstored there, with this "
			"cluster's name and key; `sdadmin status` shows one that is refused.",
			command->name);
	return false;
}

bool command_add_step(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	const struct cluster_proposal *proposal = &commands->proposal;
	if (commands->answered) {
		commands->answered = false;
		/* Busy: the volumes of the member that it replaces have not moved yet. */
		if (proposal->error.status != STATUS_OK && proposal->error.status != STATUS_BUSY)
			return COMMAND_END(command, proposal->error.status, "%s",
					   proposal->error.message);
		commands->decided = proposal->change.kind == CATALOG_ADD_MEMBER;
	}
	if (!commands->decided)
		return !list_is_linked(&proposal->link) &&
		       cluster_now_ms(cluster) >= commands->acted_ms + ROUND_HELLO_MS &&
		       decide_add(cluster, command);
	if (commands->roster.count == 0)
		return COMMAND_END(
			command, STATUS_OK,
			"Node %s takes copies again. Any disk that it was missing is given up, "
			"and a "
			"blank one in its place is formatted.",
			command->name);
	return command_have_all_arrived(cluster) &&
	       COMMAND_END(command, STATUS_OK, "Node %s is a member.", command->name);
}
