/* What each command of admin.h checks, changes and answers. */
#include "node/admin_job.h"

static const struct catalog *catalog_of(const struct admin_job *job)
{
	return node_catalog(job->node);
}

static enum status need_quorum(struct admin_job *job)
{
	return node_check_quorum(job->node, &job->outcome);
}

/* Without quorum the catalog may be old, so it cannot say that something is not there. */
static void say_missing(struct admin_job *job, const char *what, const char *name)
{
	if (need_quorum(job) == STATUS_OK)
		error_format(&job->outcome, STATUS_MISSING,
			     "there is no %s named %s. See `sdadmin %s list`.", what, name, what);
}

static const struct catalog_volume *find_volume(struct admin_job *job)
{
	const struct catalog_volume *volume =
		catalog_volume_named(catalog_of(job), job->request.name);
	if (volume == NULL)
		say_missing(job, "volume", job->request.name);
	return volume;
}

static const struct catalog_member *find_member(struct admin_job *job, const char *name)
{
	const struct catalog_member *member = catalog_member_named(catalog_of(job), name);
	if (member == NULL)
		say_missing(job, "node", name);
	return member;
}

static json_t *render_done(struct admin_job *job)
{
	return json_pack("{so}", "message", render_text(job->outcome.message));
}

static json_t *render_status_of(struct admin_job *job)
{
	return render_status(&job->survey);
}

static json_t *render_node_list(struct admin_job *job)
{
	return render_nodes(&job->survey);
}

static json_t *render_volume_info(struct admin_job *job)
{
	const struct catalog_volume *volume = find_volume(job);
	return volume == NULL ? NULL : render_volume(&job->survey, volume);
}

static json_t *render_volume_list(struct admin_job *job)
{
	const struct catalog *catalog = catalog_of(job);
	if (catalog->volume_count == 0 && need_quorum(job) != STATUS_OK)
		return NULL;
	json_t *list = json_array();
	for (uint32_t i = 0; i < catalog->volume_count; i++)
		json_array_append_new(list,
				      render_volume(&job->survey, catalog->volumes_by_name[i]));
	return list;
}

static enum status prepare_create(struct admin_job *job)
{
	struct catalog_change *change = &job->proposal.change;
	change->kind = CATALOG_CREATE_VOLUME;
	change->volume = job->request.volume;
	change->volume.uuid = io_new_uuid(job->node->io);
	text_copy(change->volume.name, NAME_BYTES, job->request.name);
	return need_quorum(job);
}

/* NULL, with the outcome set, if there is no quorum or no such volume. */
static const struct catalog_volume *change_volume(struct admin_job *job,
						  enum catalog_change_kind kind)
{
	const struct catalog_volume *volume =
		need_quorum(job) == STATUS_OK ? find_volume(job) : NULL;
	if (volume == NULL)
		return NULL;
	job->volume_id = volume->id;
	job->proposal.change.kind = kind;
	job->proposal.change.volume = job->request.volume;
	job->proposal.change.volume.id = volume->id;
	return volume;
}

static enum status prepare_resize(struct admin_job *job)
{
	change_volume(job, CATALOG_RESIZE_VOLUME);
	return job->outcome.status;
}

static enum status prepare_set(struct admin_job *job)
{
	const struct admin_request *request = &job->request;
	if (request->volume.copies == 0 && request->volume.min_copies == 0 &&
	    request->volume.cache == 0 && request->owner[0] == '\0')
		return error_set(&job->outcome, STATUS_INVALID,
				 "volume set needs one of copies, min_copies, cache and owner");
	if (change_volume(job, CATALOG_CONFIGURE_VOLUME) == NULL || request->owner[0] == '\0')
		return job->outcome.status;
	const struct catalog_member *owner = find_member(job, request->owner);
	if (owner != NULL)
		job->proposal.change.volume.owner = owner->id;
	return job->outcome.status;
}

static bool has_moved(struct admin_job *job)
{
	const struct catalog_volume *volume = catalog_volume(catalog_of(job), job->volume_id);
	uint32_t wanted = job->proposal.change.volume.owner;
	if (wanted == 0 || volume == NULL ||
	    catalog_family(catalog_of(job), volume->family)->owner == wanted)
		return true;
	error_format(&job->outcome, STATUS_OK,
		     "volume %s has not moved to node %s yet, and may still. See `sdadmin status`.",
		     volume->name, job->request.owner);
	return false;
}

static enum status prepare_delete(struct admin_job *job)
{
	const struct catalog_volume *volume = change_volume(job, CATALOG_DELETE_VOLUME);
	if (volume == NULL)
		return job->outcome.status;
	if (!job->request.dry_run)
		return error_set(&job->outcome, STATUS_OK,
				 "Deleted volume %s. Its space comes back in the background.",
				 volume->name);
	return error_set(&job->outcome, STATUS_OK,
			 "Deleting volume %s (%s) destroys all of its data, on every node.",
			 volume->name, size_text(volume->size_bytes).text);
}

/* The working disk with the freshest copy of the group, if need be an empty one; or NULL. Only one,
 * because any current copy is taken to be as good as the others (R2). */
static const struct catalog_disk *best_stale_copy(const struct survey *survey, uint32_t group,
						  struct freshness *freshness)
{
	const struct catalog *catalog = node_catalog(survey->node);
	const struct catalog_disk *best = NULL;
	*freshness = (struct freshness){0};
	for (uint32_t i = 0; i < survey->up.count; i++) {
		const struct report *report = survey_report(survey, survey->up.members[i]);
		for (uint32_t j = 0; j < report->disk_count; j++) {
			const struct disk_account *account = &report->disks[j];
			const struct catalog_disk *disk =
				catalog_disk_of_uuid(catalog, account->uuid);
			if (disk == NULL || disk->state != DISK_WORKING ||
			    (best != NULL &&
			     !freshness_is_below(*freshness, account->freshness[group])))
				continue;
			best = disk;
			*freshness = account->freshness[group];
		}
	}
	return best;
}

static enum status prepare_accept_loss(struct admin_job *job)
{
	const struct catalog *catalog = catalog_of(job);
	const struct catalog_volume *volume = change_volume(job, CATALOG_ACCEPT_LOSS);
	if (volume == NULL)
		return job->outcome.status;
	if (!job->survey.is_whole)
		return error_set(
			&job->outcome, STATUS_UNREACHABLE,
			"a node that is up did not say what it has of volume %s, and may hold the "
			"best copy. Nothing was changed. See `sdadmin status`, and try again.",
			volume->name);
	const struct catalog_family *family = catalog_family(catalog, volume->family);
	struct sets_change *sets = &job->proposal.change.sets;
	*sets = (struct sets_change){.family = family->id, .term = family->term};
	uint32_t stale_count = 0;
	uint32_t empty_count = 0;
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		if (health_copies_in_reach(catalog, &family->current[group], &job->survey.up) > 0)
			continue;
		struct freshness freshness;
		const struct catalog_disk *disk = best_stale_copy(&job->survey, group, &freshness);
		if (disk == NULL)
			return error_set(&job->outcome, STATUS_FAILED,
					 "no node that is up has a working disk to hold volume %s. "
					 "Nothing was changed. Add one first.",
					 volume->name);
		sets->edits[group].add = disk->id;
		stale_count += freshness.block_count > 0;
		empty_count += freshness.block_count == 0;
	}
	if (stale_count + empty_count == 0)
		return error_set(
			&job->outcome, STATUS_FAILED,
			"every part of volume %s has a current copy in reach, so there is no "
			"loss to accept. Nothing was changed. See `sdadmin status`.",
			volume->name);
	return error_set(
		&job->outcome, STATUS_OK,
		"Volume %s %s acknowledged writes for good. Of its %u parts, each a 4 MiB "
		"stripe in every 512 MiB, %u go back to an older or incomplete copy, and %u "
		"have no copy left and read as zeros. Copies that return later are "
		"overwritten. Check the filesystem on it afterwards.",
		volume->name, job->request.dry_run ? "would lose" : "has lost", GROUP_COUNT,
		stale_count, empty_count);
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
	const struct catalog_member *member =
		need_quorum(job) == STATUS_OK ? find_member(job, job->request.name) : NULL;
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
	if (catalog_of(job)->member_count == 1)
		return error_set(
			&job->outcome, STATUS_FAILED,
			"node %s is the only member, and cannot be removed. Add another first.",
			member->name);
	uint32_t count = member_copy_count(catalog_of(job), member->id);
	return error_set(
		&job->outcome, STATUS_OK,
		"Node %s %s the cluster for good, with its current copies of %u %s%s. It can "
		"come back only with its state_dir and disks emptied.",
		member->name, job->request.dry_run ? "would leave" : "has left", count,
		plural(count, "volume", "volumes"),
		count > 0 ? ", which are rebuilt on other nodes where zones allow" : "");
}

static enum status prepare_ok_to_stop(struct admin_job *job)
{
	const struct catalog *catalog = catalog_of(job);
	const struct catalog_member *member =
		need_quorum(job) == STATUS_OK ? find_member(job, job->request.name) : NULL;
	if (member == NULL)
		return job->outcome.status;
	struct member_set rest = {0};
	for (uint32_t i = 0; i < job->survey.up.count; i++)
		if (job->survey.up.members[i] != member->id)
			rest.members[rest.count++] = job->survey.up.members[i];

	if (catalog->member_count > 1 && !health_has_majority(catalog, &rest))
		return error_set(
			&job->outcome, STATUS_BUSY,
			"do not stop node %s: the nodes left would have no quorum, and all "
			"I/O would stop. Start or add another node first.",
			member->name);
	for (uint32_t i = 0; i < catalog->volume_count; i++) {
		const struct catalog_volume *volume = catalog->volumes_by_name[i];
		const struct catalog_family *family = catalog_family(catalog, volume->family);
		if (health_of_family(catalog, family, &rest).blocked_groups > 0 &&
		    health_member_holds_copies(catalog, family, member->id))
			return error_set(
				&job->outcome, STATUS_BUSY,
				"do not stop node %s: volume %s would have too few current "
				"copies, and its I/O would wait. Let repairs finish (see "
				"`sdadmin status`), or drain the node.",
				member->name, volume->name);
	}
	return error_set(&job->outcome, STATUS_OK,
			 "Node %s can be stopped: no volume becomes unavailable.", member->name);
}

const struct admin_command *admin_command_named(const char *name)
{
	enum {
		SETTINGS = KEY_COPIES | KEY_MIN_COPIES | KEY_CACHE
	};
	static const struct admin_command commands[] = {
		{"status", .only_looks = true, .render = render_status_of},
		{"volume list", .only_looks = true, .render = render_volume_list},
		{"volume info", KEY_NAME, .only_looks = true, .render = render_volume_info},
		{"volume create", KEY_NAME | KEY_SIZE, SETTINGS | KEY_BLOCK_SIZE,
		 .prepare = prepare_create, .render = render_volume_info},
		{"volume resize", KEY_NAME | KEY_SIZE, .prepare = prepare_resize,
		 .render = render_volume_info},
		{"volume set", KEY_NAME, SETTINGS | KEY_OWNER, .prepare = prepare_set,
		 .is_complete = has_moved, .render = render_volume_info},
		{"volume delete", KEY_NAME, KEY_DRY_RUN, .needs_unused = true,
		 .prepare = prepare_delete, .render = render_done},
		{"volume accept-loss", KEY_NAME, KEY_DRY_RUN, .compares_copies = true,
		 .prepare = prepare_accept_loss, .render = render_done},
		{"cluster init", .prepare = prepare_init, .render = render_done},
		{"cluster force-quorum", 0, KEY_DRY_RUN, .prepare = prepare_force_quorum,
		 .render = render_done},
		{"node list", .only_looks = true, .render = render_node_list},
		{"node add", KEY_NAME, .prepare = prepare_add, .render = render_done},
		{"node drain", KEY_NAME, .prepare = prepare_drain, .render = render_done},
		{"node remove", KEY_NAME, KEY_DRY_RUN, .prepare = prepare_remove,
		 .render = render_done},
		{"node ok-to-stop", KEY_NAME, .only_looks = true, .prepare = prepare_ok_to_stop,
		 .render = render_done},
	};
	for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	return NULL;
}
