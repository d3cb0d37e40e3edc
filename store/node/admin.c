/* The steps of an admin request: survey, prepare, ask the owner, change, complete, spread, answer. */
#include "node/admin_job.h"

#include "base/timeouts.h"

/* A client that has just closed the volume may be a moment ahead of its goodbye. */
#define BUSY_POLLS_MAX 3

static void answer(struct job *job, enum status status, json_t *document)
{
	size_t size_bytes = json_dumpb(document, NULL, 0, JSON_COMPACT);
	ASSERT(size_bytes > 0 && size_bytes <= MESSAGE_DATA_BYTES_MAX);
	struct slice data = slice_new(job->node->heap, size_bytes);
	json_dumpb(document, (char *)data.bytes, size_bytes, JSON_COMPACT);
	json_decref(document);
	job_reply(job, &(struct reply){.kind = REQUEST_ADMIN, .status = status, .data = data});
	slice_release(&data);
}

static void refuse(struct job *job, const struct error *error)
{
	answer(job, error->status, json_pack("{so}", "error", render_text(error->message)));
}

static void finish(struct admin_job *admin)
{
	struct node *node = admin->node;
	json_t *document =
		admin->outcome.status == STATUS_OK ? admin->request.command->render(admin) : NULL;
	if (document != NULL)
		answer(admin->job, STATUS_OK, document);
	else
		refuse(admin->job, &admin->outcome);
	survey_release(&admin->survey);
	peers_abandon(node->peers, &admin->call);
	io_timer_stop(&admin->timer);
	list_remove(&admin->link);
	node->admin_job_count--;
	heap_free(node->heap, admin);
}

static void step(struct admin_job *admin);

static void surveyed(struct survey *survey)
{
	step(CONTAINER_OF(survey, struct admin_job, survey));
}

static void polled(struct io_timer *timer)
{
	step(CONTAINER_OF(timer, struct admin_job, timer));
}

/* False once it has waited long enough. */
static bool poll_again(struct admin_job *admin)
{
	if (io_now_ms(admin->node->io) >= admin->give_up_ms)
		return false;
	io_timer_start(admin->node->io, &admin->timer, ADMIN_POLL_MS, polled);
	return true;
}

static void proposed(struct cluster_proposal *proposal)
{
	struct admin_job *admin = CONTAINER_OF(proposal, struct admin_job, proposal);
	if (proposal->error.status != STATUS_OK)
		admin->outcome = proposal->error;
	step(admin);
}

static void ordered(struct cluster_command *order)
{
	struct admin_job *admin = CONTAINER_OF(order, struct admin_job, order);
	admin->outcome = order->error;
	if (admin->node->state > NODE_HANDING_OVER)
		finish(admin);
	else
		step(admin);
}

static void change(struct admin_job *admin)
{
	struct cluster *cluster = admin->node->cluster;
	admin->state = ADMIN_CHANGING;
	admin->proposal.timeout_ms = ADMIN_PROPOSAL_MS;
	struct error refusal;
	if (admin->has_order) {
		cluster_command(cluster, &admin->order, ordered);
	} else if (!admin->request.dry_run) {
		cluster_propose(cluster, &admin->proposal, proposed);
	} else {
		if (cluster_check(cluster, &admin->proposal.change, &refusal) != STATUS_OK)
			admin->outcome = refusal;
		finish(admin);
	}
}

static void judged(struct admin_job *admin)
{
	enum status status = admin->verdict.status;
	struct session_census census = admin->verdict.census;
	const struct catalog_member *gateway =
		catalog_member(node_catalog(admin->node), census.gateway);
	if (status == STATUS_OK) {
		if (admin->proposal.change.kind != 0)
			change(admin);
		else
			finish(admin);
		return;
	}
	if ((status != STATUS_BUSY || admin->busy_count++ < BUSY_POLLS_MAX) && poll_again(admin))
		return;
	if (status == STATUS_BUSY)
		error_format(&admin->outcome, STATUS_BUSY,
			     "volume %s is in use: %u %s it open, %sthrough node %s. Nothing was "
			     "changed. Delete its LUNs in tgtd, and let imports and exports end.",
			     admin->request.name, census.count,
			     plural(census.count, "client has", "clients have"),
			     plural(census.count, "", "one of them "),
			     gateway != NULL ? gateway->name : "(removed)");
	else
		error_format(&admin->outcome, STATUS_UNREACHABLE,
			     "the owner of volume %s does not answer for it. Nothing was "
			     "changed. See sdadmin status.",
			     admin->request.name);
	finish(admin);
}

static void owner_replied(struct peer_call *call, struct message *reply)
{
	struct admin_job *admin = CONTAINER_OF(call, struct admin_job, call);
	admin->verdict = report_take_verdict(reply);
	judged(admin);
}

static void ask_owner(struct admin_job *admin)
{
	struct node *node = admin->node;
	const struct catalog_volume *volume = catalog_volume(node_catalog(node), admin->volume_id);
	if (volume == NULL) {
		error_format(&admin->outcome, STATUS_MISSING, "volume %s has just been deleted",
			     admin->request.name);
		finish(admin);
		return;
	}
	uint32_t owner = catalog_family(node_catalog(node), volume->family)->owner;
	admin->question.volume = volume->uuid;
	if (owner != node_member(node)) {
		report_ask_owner(node, owner, &admin->question, &admin->call, owner_replied);
		return;
	}
	admin->verdict = owner_judge(node->owner, &admin->question);
	judged(admin);
}

static void prepare(struct admin_job *admin)
{
	const struct admin_command *command = admin->request.command;
	if (command->prepare != NULL)
		admin->outcome.status = command->prepare(admin);
	if (admin->outcome.status != STATUS_OK || command->only_looks) {
		finish(admin);
	} else if (command->asks_owner) {
		admin->state = ADMIN_ASKING;
		admin->give_up_ms = io_now_ms(admin->node->io) + ADMIN_WAIT_MS;
		ask_owner(admin);
	} else {
		change(admin);
	}
}

static void complete(struct admin_job *admin)
{
	const struct admin_command *command = admin->request.command;
	if (command->is_complete == NULL || command->is_complete(admin)) {
		/* So that whatever the operator does next, on any node, finds the change made. */
		admin->state = ADMIN_SPREADING;
		survey_start(&admin->survey, admin->node, true, 0, surveyed);
	} else if (!poll_again(admin)) {
		admin->outcome.status = STATUS_TIMEOUT;
		finish(admin);
	}
}

static void step(struct admin_job *admin)
{
	if (admin->outcome.status != STATUS_OK) {
		finish(admin);
		return;
	}
	switch (admin->state) {
	case ADMIN_SURVEYING:
		prepare(admin);
		return;
	case ADMIN_ASKING:
		ask_owner(admin);
		return;
	case ADMIN_CHANGING:
		admin->state = ADMIN_COMPLETING;
		admin->give_up_ms = io_now_ms(admin->node->io) + ADMIN_WAIT_MS;
		complete(admin);
		return;
	case ADMIN_COMPLETING:
		complete(admin);
		return;
	case ADMIN_SPREADING:
		finish(admin);
		return;
	}
}

void admin_serve(struct job *job)
{
	struct node *node = job->node;
	struct admin_request request;
	struct error error;
	enum status status = admin_parse(job->work.asked.data, &request, &error);
	if (status == STATUS_OK && node->admin_job_count == ADMIN_JOBS_MAX)
		status = error_set(
			&error, STATUS_BUSY,
			"node %s is serving %d admin requests, which is the limit. Try again.",
			node->config->name, ADMIN_JOBS_MAX);
	if (status != STATUS_OK) {
		refuse(job, &error);
		return;
	}
	struct admin_job *admin = HEAP_NEW(node->heap, struct admin_job);
	admin->node = node;
	admin->job = job;
	admin->request = request;
	list_append(&node->admin_jobs, &admin->link);
	node->admin_job_count++;

	const struct catalog_volume *named = catalog_volume_named(node_catalog(node), request.name);
	uint64_t layer = request.command->compares_copies && named != NULL ? named->layer : 0;
	if (request.command->only_looks || request.command->surveys_first)
		survey_start(&admin->survey, node, false, layer, surveyed);
	else
		step(admin);
}

void admin_close(struct node *node)
{
	LIST_FOR_EACH_SAFE (admin, &node->admin_jobs, struct admin_job, link) {
		if (admin->state == ADMIN_CHANGING && admin->has_order)
			continue;
		if (admin->state == ADMIN_CHANGING)
			cluster_abandon(node->cluster, &admin->proposal);
		error_format(&admin->outcome, STATUS_UNREACHABLE, "node %s is stopping. %s",
			     node->config->name,
			     admin->state < ADMIN_CHANGING
				     ? "Nothing was changed."
				     : "The change may have been made: look before you try again.");
		finish(admin);
	}
}
