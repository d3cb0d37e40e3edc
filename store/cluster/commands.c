/* The operator's commands that take more than one change: init, add and force-quorum.
 *
 * A command is looked at on every step. Each function here returns true once the command's `error`
 * holds its result.
 */
#include "cluster/plan.h"
#include "cluster/state.h"

#define NAMES_BYTES 300
#define END(command, ...) (error_format(&(command)->error, __VA_ARGS__), true)

/* A proposal of the founder's, which outlives the command and may be on another node. */
struct admission {
	struct cluster *cluster;
	struct cluster_proposal proposal;
};

void cluster_command(struct cluster *cluster, struct cluster_command *command,
		     cluster_command_fn done)
{
	command->done = done;
	list_append(&cluster->commands.queue, &command->link);
	cluster_wake(cluster);
}

static uint64_t elapsed_ms(const struct cluster *cluster)
{
	return cluster_now_ms(cluster) - cluster->commands.begun_ms;
}

/* Long enough to have heard from a node that was started just before the command. */
static bool has_listened(const struct cluster *cluster)
{
	return elapsed_ms(cluster) >= ROUND_STEP_MS;
}

static bool fail_with_condition(const struct cluster *cluster, struct cluster_command *command)
{
	char problem[ERROR_MESSAGE_BYTES];
	facts_condition(cluster, problem);
	return END(command, STATUS_UNREACHABLE, "%s", problem);
}

static bool is_blank_caller(const struct cluster *cluster, const struct contact *contact)
{
	return contact_is_calling(cluster, contact) && uuid_is_zero(contact->cluster);
}

static struct catalog_change addition_of(const struct contact *contact)
{
	struct catalog_change change = {.kind = CATALOG_ADD_MEMBER, .member.node = contact->node};
	text_copy(change.member.name, sizeof(change.member.name), contact->sender.name);
	text_copy(change.member.zone, sizeof(change.member.zone), contact->zone);
	text_copy(change.member.address, sizeof(change.member.address), contact->address);
	return change;
}

/* They vote, have reported their disks, and are in this node's view. */
static bool have_all_arrived(const struct cluster *cluster)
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
		if (contact == NULL || !is_blank_caller(cluster, contact) ||
		    catalog_member_of_node(&cluster->ledger.committed, contact->node) != NULL)
			continue;
		struct admission *admission = HEAP_NEW(cluster->heap, struct admission);
		admission->cluster = cluster;
		admission->proposal.change = addition_of(contact);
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
			return END(command, STATUS_EXISTS,
				   "there is a cluster already, with node %s in it. "
				   "Run `sdadmin node add %s` there.",
				   name, cluster->name);
		if (!blank && keeper != NULL)
			return END(command, STATUS_FAILED,
				   "nodes %s and %s each have a catalog of their own, and those "
				   "cannot "
				   "be merged. Run `sdadmin cluster init` on the one to keep.",
				   keeper, name);
		if (is_name_taken(cluster, name))
			return END(command, STATUS_INVALID,
				   "two nodes are named %s. Give each a name of its own.", name);
		if (commands->roster.count == MEMBERS_MAX)
			return END(command, STATUS_FULL,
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
		return END(command, STATUS_EXISTS,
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
		return END(command, STATUS_EXISTS,
			   "the cluster has been set up already. To add a node, run "
			   "`sdadmin node add NAME`.");
	bool quorate = cluster->group.view.quorate;
	if (!has_listened(cluster) &&
	    !(quorate && cluster->group.view.count > 1 && contacts_are_complete(cluster) &&
	      cluster_now_ms(cluster) >= cluster->round.phase_ms + ROUND_GATHER_MS))
		return false;
	if (!cluster->group.view.connected)
		return fail_with_condition(cluster, command);
	if (!quorate)
		return END(
			command, STATUS_UNREACHABLE,
			"corosync has no quorum on node %s. Start it on the other nodes, and see "
			"`corosync-quorumtool`.",
			cluster->name);
	return choose_founder(cluster, command);
}

static bool init_step(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	if (!commands->decided && decide_init(cluster, command))
		return true;
	if (!commands->decided)
		return false;
	const struct catalog *catalog = &cluster->ledger.committed;
	if (have_all_arrived(cluster)) {
		char names[NAMES_BYTES];
		facts_names(catalog, &cluster->present, true, names, sizeof(names));
		return END(command, STATUS_OK, "The cluster has %u member%s: %s.",
			   catalog->member_count, catalog->member_count == 1 ? "" : "s", names);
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
		return END(command, STATUS_FAILED,
			   "node %s has a catalog of its own, or was removed. To add it, stop it, "
			   "empty "
			   "its state_dir and its disks, and start it again.",
			   command->name);
	if (namesake == NULL) {
		cluster->commands.roster =
			(struct roster){1, {{stranger->node, stranger->sender.run}}};
		propose(cluster, addition_of(stranger));
	} else if (!cluster_member_is_up(cluster, namesake->id)) {
		propose(cluster, (struct catalog_change){.kind = CATALOG_REMOVE_MEMBER,
							 .member.id = namesake->id});
	} else if (elapsed_ms(cluster) >= ROUND_STALL_MS) {
		return END(command, STATUS_EXISTS,
			   "two running nodes are named %s. Give the new one a name of its own.",
			   command->name);
	}
	return false;
}

static bool decide_add(struct cluster *cluster, struct cluster_command *command)
{
	if (!cluster->has_quorum)
		return has_listened(cluster) && fail_with_condition(cluster, command);
	const struct contact *stranger = find_stranger(cluster, command->name);
	const struct catalog_member *member =
		catalog_member_named(&cluster->ledger.committed, command->name);
	if (stranger != NULL)
		return add_stranger(cluster, command, stranger, member);

	if (member != NULL && (has_listened(cluster) || cluster_member_is_up(cluster, member->id)))
		propose(cluster, (struct catalog_change){.kind = CATALOG_ADD_MEMBER,
							 .member.node = member->node});
	else if (has_listened(cluster))
		return END(
			command, STATUS_MISSING,
			"no node named %s is running. Start corosync and sdstored there, with this "
			"cluster's name and key; `sdadmin status` shows one that is refused.",
			command->name);
	return false;
}

static bool add_step(struct cluster *cluster, struct cluster_command *command)
{
	struct commands *commands = &cluster->commands;
	const struct cluster_proposal *proposal = &commands->proposal;
	if (commands->answered) {
		commands->answered = false;
		/* Busy: the volumes of the member that it replaces have not moved yet. */
		if (proposal->error.status != STATUS_OK && proposal->error.status != STATUS_BUSY)
			return END(command, proposal->error.status, "%s", proposal->error.message);
		commands->decided = proposal->change.kind == CATALOG_ADD_MEMBER;
	}
	if (!commands->decided)
		return !list_is_linked(&proposal->link) &&
		       cluster_now_ms(cluster) >= commands->acted_ms + ROUND_HELLO_MS &&
		       decide_add(cluster, command);
	if (commands->roster.count == 0)
		return END(command, STATUS_OK,
			   "Node %s takes copies again. Any disk that it was missing is given up, "
			   "and a "
			   "blank one in its place is formatted.",
			   command->name);
	return have_all_arrived(cluster) &&
	       END(command, STATUS_OK, "Node %s is a member.", command->name);
}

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

	io_log(cluster->io, IO_LOG_WARNING,
	       "quorum is forced by the operator: incarnation %u begins", position.incarnation);
	cluster->commands.decided = true;
	cluster_wake(cluster);
}

static bool decide_force(struct cluster *cluster, struct cluster_command *command)
{
	const struct ledger *ledger = &cluster->ledger;
	if (catalog_member(&ledger->accepted, ledger->now.member) == NULL || cluster->dismissed)
		return fail_with_condition(cluster, command);
	/* What this node believes may be a moment old. */
	if (cluster->has_quorum || cluster->round.phase != PHASE_GATHERING)
		return elapsed_ms(cluster) >= ROUND_STALL_MS &&
		       END(command, STATUS_FAILED,
			   "node %s has quorum, so there is nothing to force.", cluster->name);
	if (!has_listened(cluster))
		return false;
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (cluster_now_ms(cluster) < contact->heard_ms + ROUND_STEP_MS &&
		    !contact->diverged && uuid_equal(contact->cluster, ledger->committed.cluster) &&
		    (!contact->greeted ||
		     position_compare(contact->position, ledger->now.accepted_at) > 0))
			return END(
				command, STATUS_FAILED,
				"node %s has a later catalog than this one. Run the command there.",
				contact->sender.name);
	}

	struct member_set heard = facts_heard(cluster);
	if (heard.count == ledger->committed.member_count && cluster->group.view.quorate)
		return END(command, STATUS_FAILED,
			   "every member answers, so there is nothing to force.");
	char absent[NAMES_BYTES];
	facts_names(&ledger->committed, &heard, false, absent, sizeof(absent));
	if (command->dry_run)
		return END(command, STATUS_OK,
			   "The cluster would go on without: %s. They must be off. If they run, or "
			   "are "
			   "started while cut off from this node, what is written there is lost; "
			   "so is "
			   "anything that they acknowledged after this node last saw them.",
			   absent);
	force(cluster, &heard);
	return false;
}

static bool force_step(struct cluster *cluster, struct cluster_command *command)
{
	if (!cluster->commands.decided)
		return decide_force(cluster, command);
	return cluster->round.phase == PHASE_ACTIVE &&
	       END(command, STATUS_OK,
		   "The cluster goes on with %u of its %u members. The others follow once they are "
		   "back.",
		   cluster->view.count, cluster->ledger.committed.member_count);
}

static bool command_step(struct cluster *cluster, struct cluster_command *command)
{
	if (cluster->alone &&
	    (command->kind != CLUSTER_ADD || strcmp(command->name, cluster->name) != 0))
		return END(command, STATUS_FAILED,
			   "node %s runs alone. Add a \"cluster\" section to its configuration and "
			   "restart it first.",
			   cluster->name);
	if (ledger_has_failed(&cluster->ledger))
		return fail_with_condition(cluster, command);
	if (elapsed_ms(cluster) >= CLUSTER_COMMAND_MS)
		return END(command, STATUS_TIMEOUT,
			   "the command has not finished after %u s, and may yet. See `sdadmin "
			   "status` "
			   "and the nodes' logs.",
			   CLUSTER_COMMAND_MS / 1000);
	if (command->kind == CLUSTER_INIT)
		return init_step(cluster, command);
	return command->kind == CLUSTER_ADD ? add_step(cluster, command)
					    : force_step(cluster, command);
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
