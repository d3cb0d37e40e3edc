/* Status, and the commands that start with "cluster" or "node". */
#include "node/admin_job.h"

#include "base/timeouts.h"

static json_t *render_status_of(struct admin_job *job)
{
	return render_status(&job->survey);
}

static json_t *render_node_list(struct admin_job *job)
{
	return render_nodes(&job->survey);
}

static enum status order(struct admin_job *job, enum cluster_command_kind kind)
{
	job->has_order = true;
	job->order.kind = kind;
	job->order.dry_run = job->request.dry_run;
	text_copy(job->order.name, NAME_BYTES, job->request.name);
	return STATUS_OK;
}

static enum status prepare_init(struct admin_job *job)
{
	return order(job, CLUSTER_INIT);
}

static enum status prepare_force_quorum(struct admin_job *job)
{
	return order(job, CLUSTER_FORCE_QUORUM);
}

static enum status prepare_add(struct admin_job *job)
{
	return order(job, CLUSTER_ADD);
}

static const struct catalog_member *change_member(struct admin_job *job,
						  enum catalog_change_kind kind)
{
	const struct catalog_member *member = admin_need_quorum(job) == STATUS_OK
						      ? admin_find_member(job, job->request.name)
						      : NULL;
	job->proposal.change.kind = kind;
	job->proposal.change.member.id = member != NULL ? member->id : 0;
	return member;
}

static enum status prepare_drain(struct admin_job *job)
{
	const struct catalog_member *member = change_member(job, CATALOG_DRAIN_MEMBER);
	if (member == NULL)
		return job->outcome.status;
	return error_set(&job->outcome, STATUS_OK,
			 "Node %s is draining. `sdadmin node list` shows it as drained once its "
			 "volumes and copies have moved; `sdadmin node add %s` calls it off.",
			 member->name, member->name);
}

static enum status prepare_remove(struct admin_job *job)
{
	const struct catalog_member *member = change_member(job, CATALOG_REMOVE_MEMBER);
	if (member == NULL)
		return job->outcome.status;
	if (node_catalog(job->node)->member_count == 1)
		return error_set(
			&job->outcome, STATUS_FAILED,
			"node %s is the only member, and cannot be removed. Add another first.",
			member->name);
	uint32_t count = member_copy_count(node_catalog(job->node), member->id);
	return error_set(&job->outcome, STATUS_OK,
			 "Node %s %s the cluster for good, with its current copies of %u %s%s. It "
			 "can come back only with its state_dir and disks emptied. Take it out of "
			 "corosync.conf too, or corosync counts its vote as missing.",
			 member->name, job->request.dry_run ? "would leave" : "has left", count,
			 plural(count, "volume", "volumes"),
			 count > 0 ? ", which are rebuilt on other nodes where zones allow" : "");
}

/* A clean stop destages first, but only for so long. */
static enum status check_destaging(struct admin_job *job, const struct catalog_member *member)
{
	const struct catalog *catalog = node_catalog(job->node);
	uint64_t drain_ms = 0;
	bool is_dirty = false;
	for (uint32_t i = 0; i < catalog->volume_count; i++) {
		const struct catalog_volume *volume = catalog->volumes_by_name[i];
		if (volume->dirty_id == 0 ||
		    catalog_family(catalog, volume->family)->owner != member->id)
			continue;
		const struct owned_report *owned = survey_volume(&job->survey, volume);
		is_dirty = true;
		drain_ms += owned != NULL ? owned->cache.drain_ms : 0;
		if (owned == NULL || owned->cache.trouble != CACHE_FINE ||
		    drain_ms > CACHE_DRAIN_MS / 2 ||
		    (owned->cache.dirty_bytes > 0 && owned->cache.drain_ms == 0))
			return error_set(&job->outcome, STATUS_BUSY,
					 "do not stop node %s: volume %s has dirty data there that "
					 "may not be destaged in time, and would wait for the "
					 "node. Run `sdadmin cache flush %s` first.",
					 member->name, volume->name, volume->name);
	}
	return error_set(&job->outcome, STATUS_OK,
			 "Node %s can be stopped%s: no volume becomes unavailable.", member->name,
			 is_dirty ? " with SIGTERM, which first destages its dirty volumes" : "");
}

static enum status prepare_ok_to_stop(struct admin_job *job)
{
	const struct catalog *catalog = node_catalog(job->node);
	const struct catalog_member *member = admin_need_quorum(job) == STATUS_OK
						      ? admin_find_member(job, job->request.name)
						      : NULL;
	if (member == NULL)
		return job->outcome.status;
	struct member_set rest = {0};
	for (uint32_t i = 0; i < job->survey.up.count; i++)
		if (job->survey.up.members[i] != member->id)
			rest.members[rest.count++] = job->survey.up.members[i];

	if (catalog->member_count > 1 && !health_has_majority(catalog, &rest))
		return error_set(&job->outcome, STATUS_BUSY,
				 "do not stop node %s: the nodes left would have no quorum, and "
				 "all I/O would stop. Start or add another node first.",
				 member->name);
	for (uint32_t i = 0; i < catalog->volume_count; i++) {
		const struct catalog_volume *volume = catalog->volumes_by_name[i];
		const struct catalog_family *family = catalog_family(catalog, volume->family);
		if (health_of_family(catalog, family, &rest).blocked_groups > 0 &&
		    health_member_holds_copies(catalog, family, member->id))
			return error_set(&job->outcome, STATUS_BUSY,
					 "do not stop node %s: volume %s would have too few "
					 "current copies, and its I/O would wait. Let repairs "
					 "finish (see `sdadmin status`), or drain the node.",
					 member->name, volume->name);
	}
	return check_destaging(job, member);
}

const struct admin_command admin_node_commands[] = {
	{"status", .only_looks = true, .render = render_status_of},
	{"cluster init", .prepare = prepare_init, .render = admin_render_done},
	{"cluster force-quorum", 0, KEY_DRY_RUN, .prepare = prepare_force_quorum,
	 .render = admin_render_done},
	{"node list", .only_looks = true, .render = render_node_list},
	{"node add", KEY_NAME, .prepare = prepare_add, .render = admin_render_done},
	{"node drain", KEY_NAME, .prepare = prepare_drain, .render = admin_render_done},
	{"node remove", KEY_NAME, KEY_DRY_RUN, .prepare = prepare_remove,
	 .render = admin_render_done},
	{"node ok-to-stop", KEY_NAME, .only_looks = true, .prepare = prepare_ok_to_stop,
	 .render = admin_render_done},
	{0},
};
