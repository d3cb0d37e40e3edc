#include "node/gateway.h"

static void work_done(struct volume_request *work)
{
	job_reply(CONTAINER_OF(work, struct job, work), &(struct reply){.kind = work->asked.kind,
									.status = work->status,
									.map = work->map,
									.data = work->data});
}

static void serve_here(struct job *job, struct volume *volume)
{
	const struct request *request = &job->work.asked;
	if (!request_has_range(request->kind)) {
		uint32_t gateway = job->peer_request != NULL
					   ? peer_request_member(job->peer_request)
					   : node_member(job->node);
		struct reply reply = owner_answer(volume, request, gateway);
		struct error error;
		if (reply.status == STATUS_UNREACHABLE &&
		    node_check_quorum(job->node, &error) != STATUS_OK)
			reply.reason = error.message;
		job_reply(job, &reply);
		return;
	}
	if (request->kind == REQUEST_MAP)
		job->work.map = HEAP_NEW(job->node->heap, struct volume_map);
	enum status status = volume_submit(volume, &job->work, work_done);
	if (status != STATUS_OK)
		job_refuse(job, status, NULL);
}

static void give_up(struct job *job)
{
	struct node *node = job->node;
	const struct catalog_member *owner = catalog_member(node_catalog(node), job->owner_member);
	struct error error;
	if (node_check_quorum(node, &error) == STATUS_OK)
		error_format(&error, STATUS_UNREACHABLE,
			     "its owner, node %s, does not answer; see sdadmin status",
			     owner != NULL ? owner->name : "(removed)");
	peers_abandon(node->peers, &job->call);
	list_remove(&job->link);
	job_refuse(job, STATUS_UNREACHABLE, error.message);
}

static void owner_replied(struct peer_call *call, struct message *reply)
{
	struct job *job = CONTAINER_OF(call, struct job, call);
	if (reply->status == STATUS_UNREACHABLE && reply->body.left_bytes == 0) {
		cluster_report_silent(job->node->cluster, job->owner_member);
		give_up(job);
		return;
	}
	list_remove(&job->link);
	job_send(job, reply);
}

static void forward(struct job *job, const struct catalog_family *family)
{
	uint8_t body[REQUEST_BODY_BYTES_MAX];
	struct message message = request_encode(&job->work.asked, body);
	job->owner_member = family->owner;
	job->family = family->id;
	list_append(&job->node->forwarded, &job->link);
	peers_call(job->node->peers, family->owner, &job->call, &message, owner_replied);
}

static const struct catalog_volume *look_up(const struct job *job)
{
	const struct catalog *catalog = node_catalog(job->node);
	struct connection *connection = job->connection;
	const struct catalog_volume *volume =
		connection == NULL ? NULL : catalog_volume(catalog, connection->volume_id);
	if (volume == NULL || !uuid_equal(volume->uuid, job->work.asked.volume))
		volume = catalog_volume_of_uuid(catalog, job->work.asked.volume);
	if (volume != NULL && connection != NULL)
		connection->volume_id = volume->id;
	return volume;
}

static void serve_elsewhere(struct job *job)
{
	struct node *node = job->node;
	const struct catalog_volume *volume = look_up(job);
	const struct catalog_family *family =
		volume == NULL ? NULL : catalog_family(node_catalog(node), volume->family);
	struct error error;
	if (family != NULL && family->owner != node_member(node) && job->peer_request == NULL)
		forward(job, family);
	else if (node_check_quorum(node, &error) != STATUS_OK)
		job_refuse(job, error.status, error.message);
	else if (volume != NULL || job->peer_request != NULL)
		job_refuse(job, STATUS_NOT_OWNER, "it is starting, or moving to another node");
	else
		job_refuse(job, STATUS_MISSING, "there is no such volume; see sdadmin volume list");
}

void gateway_serve(struct job *job)
{
	struct request *request = &job->work.asked;
	if (request->kind == REQUEST_OPEN && uuid_is_zero(request->volume)) {
		const struct catalog_volume *named =
			catalog_volume_named(node_catalog(job->node), request->name);
		if (named != NULL)
			request->volume = named->uuid;
	}
	struct volume *volume = owner_volume(job->node->owner, request->volume);
	if (volume != NULL)
		serve_here(job, volume);
	else
		serve_elsewhere(job);
}

void gateway_cluster_changed(struct node *node)
{
	LIST_FOR_EACH_SAFE (job, &node->forwarded, struct job, link) {
		const struct catalog_family *family =
			catalog_family(node_catalog(node), job->family);
		if ((family == NULL || family->owner != job->owner_member) &&
		    !cluster_member_is_up(node->cluster, job->owner_member))
			give_up(job);
	}
}

void gateway_close(struct node *node)
{
	LIST_FOR_EACH_SAFE (job, &node->forwarded, struct job, link)
		give_up(job);
}
