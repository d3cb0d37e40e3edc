/* `cluster init`: on the node that is asked, and on the one that founds the cluster. */
#include "cluster/commands.h"

/* A proposal of the founder's, which outlives the command and may be on another node. */
struct admission {
	struct cluster *cluster;
	struct cluster_proposal proposal;
};

static void admitted(struct cluster_proposal *proposal)
{
	struct admission *admission = CONTAINER_OF(proposal, struct admission, proposal);
	admission->cluster->commands.admission_count--;
	heap_free(admission->cluster->heap, admission);
}

void commands_found(struct cluster *cluster, const struct roster *roster)
{
	if (cluster->commands.admission_count > 0 || cluster->duties.leaving)
		return;
	if (uuid_is_zero(cluster->ledger.committed.cluster)) {
		cluster_found(cluster);
		round_gather(cluster, "the cluster is founded");
	}
	for (uint32_t i = 0; i < roster->count; i++) {
		const struct contact *contact = contact_find(cluster, roster->participants[i].node);
		if (contact == NULL || !contact_is_calling(cluster, contact) ||
		    !uuid_is_zero(contact->cluster) ||
		    catalog_member_of_node(&cluster->ledger.committed, contact->node) != NULL)
			continue;
		struct admission *admission = HEAP_NEW(cluster->heap, struct admission);
		admission->cluster = cluster;
		admission->proposal.change = command_addition_of(contact);
		admission->proposal.timeout_ms = CLUSTER_COMMAND_MS;
		cluster->commands.admission_count++;
		cluster_propose(cluster, &admission->proposal, admitted);
	}
}

static bool is_name_taken(struct cluster *cluster, const char *name)
{
	const struct roster *roster = &cluster->commands.roster;
	for (uint32_t i = 1; i < roster->count; i++)
		if (strcmp(contact_find(cluster, roster->participants[i].node)->sender.name,
			   name) == 0)
			return true;
	return strcmp(cluster->name, name) == 0;
}

/* The founder is the node with a catalog; or else the one with the lowest identity, so that the
 * command makes one cluster even if it is given on several nodes at once. */
static bool choose_founder(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	bool has_catalog = cluster_self(cluster) != NULL;
	const char *keeper = has_catalog ? cluster->name : NULL;
	commands->founder = cluster_participant(cluster);
	commands->roster = (struct roster){1, {commands->founder}};

	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		const char *name = contact->sender.name;
		bool blank = uuid_is_zero(contact->cluster);
		if (cluster_now_ms(cluster) >= contact->heard_ms + MEMBER_SILENCE_MS ||
		    !group_has(&cluster->group, contact->sender.process) || (has_catalog && !blank))
			continue;
		if ((contact->flags & NOTE_SEVERAL) != 0)
			return COMMAND_END(command, STATUS_EXISTS,
					   "there is a cluster already, with node %s in it. "
					   "Run `sdadmin node add %s` there.",
					   name, cluster->name);
		if (!blank && keeper != NULL)
			return COMMAND_END(
				command, STATUS_FAILED,
				"nodes %s and %s each have a catalog of their own, and those "
				"cannot "
				"be merged. Run `sdadmin cluster init` on the one to keep.",
				keeper, name);
		if (is_name_taken(cluster, name))
			return COMMAND_END(command, STATUS_INVALID,
					   "two nodes are named %s. Give each a name of its own.",
					   name);
		if (commands->roster.count == MEMBERS_MAX)
			return COMMAND_END(
				command, STATUS_FULL,
				"more than %u nodes are running, which is the limit. Stop some.",
				MEMBERS_MAX);

		struct participant participant = {contact->node, contact->sender.run};
		commands->roster.participants[commands->roster.count++] = participant;
		keeper = blank ? keeper : name;
		if (!blank ||
		    (keeper == NULL && memcmp(contact->node.bytes, commands->founder.node.bytes,
					      sizeof(contact->node.bytes)) < 0))
			commands->founder = participant;
	}
	if (has_catalog && commands->roster.count == 1)
		return COMMAND_END(
			command, STATUS_EXISTS,
			"node %s is a cluster of one already, and no new node is running. "
			"Start the others, then run this again.",
			cluster->name);
	commands->decided = true;
	return false;
}

static bool decide_init(struct cluster *cluster, struct cluster_command *command)
{
	const struct catalog *catalog = &cluster->ledger.committed;
	if (catalog->member_count > 1 ||
	    (catalog->member_count == 1 && cluster_self(cluster) == NULL))
		return COMMAND_END(command, STATUS_EXISTS,
				   "the cluster has been set up already. To add a node, run "
				   "`sdadmin node add NAME`.");
	bool quorate = cluster->group.view.quorate;
	if (!command_has_listened(cluster) &&
	    !(quorate && cluster->group.view.count > 1 && contacts_are_complete(cluster) &&
	      cluster_now_ms(cluster) >= cluster->round.phase_ms + ROUND_GATHER_MS))
		return false;
	if (!cluster->group.view.connected)
		return command_fail_with_condition(cluster, command);
	if (!quorate)
		return COMMAND_END(
			command, STATUS_UNREACHABLE,
			"corosync has no quorum on node %s. Start it on the other nodes, and see "
			"`corosync-quorumtool`.",
			cluster->name);
	return choose_founder(cluster, command);
}

bool command_init_step(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	if (!commands->decided && decide_init(cluster, command))
		return true;
	if (!commands->decided)
		return false;
	const struct catalog *catalog = &cluster->ledger.committed;
	if (command_have_all_arrived(cluster)) {
		char names[NAMES_BYTES];
		facts_names(catalog, &cluster->present, true, names, sizeof(names));
		return COMMAND_END(command, STATUS_OK, "The cluster has %u member%s: %s.",
				   catalog->member_count, catalog->member_count == 1 ? "" : "s",
				   names);
	}
	if (commands->acted_ms != 0 &&
	    cluster_now_ms(cluster) < commands->acted_ms + LEADER_BEAT_MS)
		return false;
	commands->acted_ms = cluster_now_ms(cluster);
	if (commands->founder.run == cluster->run)
		commands_found(cluster, &commands->roster);
	else
		cluster_send(cluster, commands->founder.run,
			     &(struct note){.kind = NOTE_FOUND, .roster = commands->roster});
	cluster_wake(cluster);
	return false;
}
