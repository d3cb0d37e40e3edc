/* The disks of a running node: formatting, reporting to the catalog, failure and shutdown. */
#include "node/disks.h"

#include "node/shares.h"

_Static_assert(CONFIG_DISKS_MAX <= MEMBER_DISKS_MAX, "the catalog has room for every disk");

static enum status format(struct disk *disk)
{
	struct disks *disks = disk->disks;
	struct cluster_identity self = cluster_identity(disks->cluster);
	ASSERT(!uuid_is_zero(self.cluster));
	struct engine_options options =
		disk_engine_options(disk->config, shares_of(disks->config).disk_bytes);
	struct engine *engine = NULL;
	enum status status =
		engine_format(disks->io, &options, self.cluster, self.node, &disk->problem);
	if (status == STATUS_OK)
		status = engine_open(disks->io, &options, &engine, &disk->problem);
	if (status != STATUS_OK) {
		disk->finding = FOUND_DAMAGED;
		disk->action = ACTION_WITHOUT;
		return error_prefix(&disk->problem, "cannot format disk %s", disk->config->path);
	}
	disk->engine = engine;
	disk->finding = FOUND_OURS;
	disk->action = ACTION_USE;
	io_log(disks->io, IO_LOG_INFO, "formatted disk %s, with room for %s", disk->config->path,
	       size_text(engine_stats(engine).capacity_bytes).text);
	return STATUS_OK;
}

enum status disks_format_new(struct disks *disks, struct error *error)
{
	for (uint32_t i = 0; i < disks->config->disk_count; i++) {
		struct disk *disk = &disks->each[i];
		if (disk->action == ACTION_FORMAT && format(disk) != STATUS_OK) {
			*error = disk->problem;
			return error->status;
		}
	}
	return STATUS_OK;
}

static void tell_catalog(struct disks *disks)
{
	struct disk_report reports[CONFIG_DISKS_MAX] = {0};
	uint32_t count = 0;
	for (uint32_t i = 0; i < disks->config->disk_count; i++) {
		const struct disk *disk = &disks->each[i];
		if (disk->action == ACTION_FORGET)
			continue;
		struct disk_report *report = &reports[count++];
		text_copy(report->path, sizeof(report->path), disk->config->path);
		report->working = disk->engine != NULL;
		if (report->working) {
			report->uuid = engine_identity(disk->engine).disk;
			report->capacity_bytes = engine_stats(disk->engine).capacity_bytes;
		}
	}
	cluster_set_disks(disks->cluster, reports, count);
}

static void attach(struct disk *disk)
{
	struct disks *disks = disk->disks;
	if (!disks->config->has_cluster)
		disk->watermark = watermark_open(disks->io, disk->config->path,
						 engine_identity(disk->engine).disk);
	replicate_attach(disks->replicate, disk->engine);
}

/* The catalog knows no disk at its place: it is new, or the operator has given the old one up. */
static bool take_into_use(struct disk *disk)
{
	disk_inspect(disk);
	disk_decide(disk, false);
	if (disk->action == ACTION_FORMAT)
		(void)format(disk);
	if (disk->action != ACTION_USE)
		disk_let_go(disk);
	if (disk->engine == NULL) {
		io_log(disk->disks->io, IO_LOG_ERROR, "%s", disk->problem.message);
		return false;
	}
	attach(disk);
	return true;
}

static void look_for_new(struct io_task *task)
{
	struct disks *disks = CONTAINER_OF(task, struct disks, task);
	bool has_news = !disks->has_looked;
	disks->has_looked = true;
	disks->looked_revision = cluster_catalog(disks->cluster)->placement_revision;
	for (uint32_t i = 0; i < disks->config->disk_count; i++) {
		struct disk *disk = &disks->each[i];
		if (disk->engine != NULL || disk->closing != NULL)
			continue;
		if (disk_known(disk) == NULL) {
			has_news |= take_into_use(disk);
		} else if (disk->action == ACTION_FORMAT) {
			/* The stored catalog was behind, and a disk was there after all. */
			disk_decide(disk, false);
			io_log(disks->io, IO_LOG_ERROR, "%s", disk->problem.message);
		}
	}
	if (has_news)
		tell_catalog(disks);
}

void disks_cluster_changed(struct disks *disks)
{
	if (disks->replicate == NULL || !cluster_is_joined(disks->cluster))
		return;
	for (uint32_t i = 0; i < disks->config->disk_count; i++)
		if (disks->each[i].watermark != NULL)
			watermark_raise(disks->each[i].watermark, disks_catalog_level(disks));
	if (!disks->has_looked ||
	    disks->looked_revision != cluster_catalog(disks->cluster)->placement_revision)
		io_defer(disks->io, &disks->task, look_for_new);
}

void disks_start(struct disks *disks, struct replicate *replicate)
{
	disks->replicate = replicate;
	bool will_format = false;
	for (uint32_t i = 0; i < disks->config->disk_count; i++) {
		struct disk *disk = &disks->each[i];
		will_format |= disk->action == ACTION_FORMAT;
		if (disk->engine != NULL)
			attach(disk);
		else if (disk->action == ACTION_WITHOUT)
			io_log(disks->io, IO_LOG_ERROR, "%s", disk->problem.message);
	}
	/* Otherwise the node would count as ready, and be given volumes, with a disk still to come.
	 */
	if (!will_format)
		tell_catalog(disks);
	disks_cluster_changed(disks);
}

static void tell_stopped(struct io_task *task)
{
	struct disks *disks = CONTAINER_OF(task, struct disks, task);
	disks->stopped(disks->context);
}

static void part_closed(void *context)
{
	struct disks *disks = context;
	if (--disks->stopping_count == 0 && disks->stopped != NULL)
		io_defer(disks->io, &disks->task, tell_stopped);
}

static void engine_stopped(void *context)
{
	struct disk *disk = context;
	disk->closing = NULL;
	part_closed(disk->disks);
}

static void stop_engine(void *context)
{
	struct disk *disk = context;
	engine_stop(disk->closing, engine_stopped, disk);
}

static void begin_closing(struct disk *disk)
{
	disk->closing = disk->engine;
	disk->engine = NULL;
	disk->disks->stopping_count += disk->watermark != NULL ? 2 : 1;
	if (disk->watermark != NULL)
		watermark_close(disk->watermark, part_closed, disk->disks);
	disk->watermark = NULL;
}

void disks_tick(struct disks *disks)
{
	for (uint32_t i = 0; disks->replicate != NULL && i < disks->config->disk_count; i++) {
		struct disk *disk = &disks->each[i];
		const struct error *failure =
			disk->engine == NULL ? NULL : engine_failure(disk->engine);
		if (failure == NULL)
			continue;
		error_format(&disk->problem, STATUS_DISK_FAILED,
			     "disk %s has failed (%s). Mend it and restart the node.",
			     disk->config->path, failure->message);
		io_log(disks->io, IO_LOG_ERROR, "%s", disk->problem.message);
		disk->finding = FOUND_DAMAGED;
		disk->action = ACTION_WITHOUT;
		begin_closing(disk);
		replicate_detach(disks->replicate, disk->closing, stop_engine, disk);
		tell_catalog(disks);
	}
}

void disks_halt(struct disks *disks)
{
	disks->replicate = NULL;
	io_cancel(&disks->task);
}

void disks_stop(struct disks *disks, void (*stopped)(void *context), void *context)
{
	disks->stopped = stopped;
	disks->context = context;
	for (uint32_t i = 0; i < disks->config->disk_count; i++) {
		struct disk *disk = &disks->each[i];
		if (disk->engine == NULL)
			continue;
		begin_closing(disk);
		stop_engine(disk);
	}
	if (disks->stopping_count == 0)
		io_defer(disks->io, &disks->task, tell_stopped);
}
