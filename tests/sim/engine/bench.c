#include "tests/sim/engine/bench.h"

#define PATIENCE_NS (120000 * MS)

static void choose_options(struct bench *bench)
{
	struct sim *sim = bench->sim;
	struct engine_options *options = &bench->options;
	*options = (struct engine_options){
		.path = "/disk",
		.size_bytes =
			round_up(sim_scale(sim, ENGINE_DISK_BYTES_MIN, 16 * MIB), BLOCK_BYTES),
		.journal_bytes = ENGINE_JOURNAL_BYTES_MIN +
				 (sim_one_in(sim, 3) ? sim_below(sim, 700) * BLOCK_BYTES : 0),
		.page_io = sim_one_in(sim, 4),
		.memory_bytes = sim_scale(sim, 64 * KIB, 16 * MIB),
	};
	if (sim_one_in(sim, 4)) {
		options->device = "/dev/data";
		machine_add_device(bench->machine, options->device, options->size_bytes + MIB);
	}
	if (sim_one_in(sim, 4)) {
		options->journal_path = "/dev/journal";
		machine_add_device(bench->machine, options->journal_path, options->journal_bytes);
		options->journal_bytes *= sim_below(sim, 2);
	} else if (sim_one_in(sim, 4)) {
		options->journal_path = "/journal";
	}
	SIM_LOG(sim, SIM_STORY, "test", "data %lu KiB, journal %lu KiB, memory %lu KiB",
		options->size_bytes >> 10, options->journal_bytes >> 10,
		options->memory_bytes >> 10);
}

/* Few layers, groups and pages, so that objects share them. */
static void choose_object(struct bench *bench, uint32_t number)
{
	static const uint32_t pages[] = {0, 0, 1, PAGE_LIMIT - 1};
	struct sim *sim = bench->sim;
	struct bench_object *object = &bench->objects[number];
	uint32_t group = sim_one_in(sim, 3) ? GROUP_COUNT - 1 : 0;
	uint32_t page = pages[sim_below(sim, ARRAY_COUNT(pages))];
	uint32_t slot = number * 37 % PAGE_OBJECTS;
	model_init(sim, &object->model,
		   (struct object_id){1 + sim_one_in(sim, 3), object_index_at(group, page, slot)});
	for (uint64_t i = sim_scale(sim, 1, 12); i > 0; i--)
		object->hot_chunks |= 1ULL << sim_below(sim, OBJECT_CHUNKS);
}

void bench_init(struct bench *bench, struct sim *sim)
{
	*bench = (struct bench){.sim = sim, .machine = machine_new(sim, "a")};
	bench->object_count = sim_scale(sim, 1, BENCH_OBJECTS_MAX);
	bench->large_one_in = sim_one_in(sim, 3) ? 40 : 0;
	bench->is_reckless = sim_one_in(sim, 6);
	choose_options(bench);
	for (uint32_t i = 0; i < bench->object_count; i++)
		choose_object(bench, i);
}

bool bench_is_running(const struct bench *bench)
{
	return process_is_alive(bench->io) && bench->engine != NULL;
}

static void open_engine(struct io *io, void *context)
{
	struct bench *bench = context;
	struct error cause = {0};
	struct error *error = &cause;
	struct engine_identity identity;
	struct engine *engine = NULL;
	enum status status = engine_examine(io, &bench->options, &identity, error);
	if (status == STATUS_MISSING && !bench->is_formatted) {
		status = engine_format(io, &bench->options, (struct uuid){{1}}, (struct uuid){{2}},
				       error);
		bench->is_formatted = status == STATUS_OK;
	}
	if (status == STATUS_OK)
		status = engine_open(io, &bench->options, &engine, error);
	if (status != STATUS_OK) {
		bench->error = cause;
		return;
	}
	if (uuid_is_zero(bench->identity.disk))
		bench->identity = engine_identity(engine);
	SIM_CHECK(bench->sim, uuid_equal(engine_identity(engine).disk, bench->identity.disk),
		  "the disk has changed its identity");
	bench->is_formatted = true;
	bench->engine = engine;
}

void bench_try_start(struct bench *bench)
{
	machine_boot(bench->machine);
	bench->io = process_start(bench->machine, "engine");
	bench->engine = NULL;
	bench->error = (struct error){0};
	bench->error_count = bench->machine->error_count;
	bench->in_flight_count = 0;
	bench->promised_blocks = 0;
	bench->term++;
	for (uint32_t i = 0; i < bench->object_count; i++) {
		struct bench_object *object = &bench->objects[i];
		*object = (struct bench_object){object->model, .hot_chunks = object->hot_chunks};
	}
	SIM_LOG(bench->sim, SIM_STORY, "test", "start");
	if (!process_call(bench->io, open_engine, bench) || bench->engine != NULL)
		return;
	SIM_LOG(bench->sim, SIM_STORY, "test", "refused: %s", bench->error.message);
	process_exit(bench->io);
}

void bench_start(struct bench *bench, bool faults)
{
	struct sim *sim = bench->sim;
	while (!bench_is_running(bench) || bench_had_error(bench)) {
		process_kill(bench->io);
		if (faults && sim_one_in(sim, 3))
			machine_set_trap(bench->machine,
					 sim_between(sim, FAULT_ERROR, FAULT_POWER_CUT),
					 sim_scale(sim, 1, 60));
		bench_try_start(bench);
		SIM_CHECK(sim, bench->error.status == STATUS_OK || bench_had_error(bench),
			  "a sound disk was refused: %s", bench->error.message);
		if (bench_is_running(bench))
			bench_survey(bench);
	}
}

static void engine_stopped(void *context)
{
	struct bench *bench = context;
	bench->engine = NULL;
}

static void stop_engine(struct io *io, void *context)
{
	struct bench *bench = context;
	(void)io;
	engine_stop(bench->engine, engine_stopped, bench);
}

void bench_stop(struct bench *bench)
{
	if (!bench_is_running(bench))
		return;
	SIM_LOG(bench->sim, SIM_STORY, "test", "stop");
	process_call(bench->io, stop_engine, bench);
	SIM_CHECK(bench->sim, SIM_AWAIT(bench->sim, !bench_is_running(bench), PATIENCE_NS),
		  "the engine does not stop");
	if (process_is_alive(bench->io))
		process_exit(bench->io);
}

static void await_depth(struct bench *bench, uint32_t depth)
{
	SIM_CHECK(bench->sim,
		  SIM_AWAIT(bench->sim, bench->in_flight_count <= depth || !bench->io->alive,
			    PATIENCE_NS),
		  "P4: %u requests hang", bench->in_flight_count);
}

void bench_drain(struct bench *bench)
{
	await_depth(bench, 0);
}

static void survey_all(struct io *io, void *context)
{
	struct bench *bench = context;
	(void)io;
	for (uint32_t i = 0; i < bench->object_count; i++)
		bench_submit_survey(bench, &bench->objects[i]);
}

static void repair_all(struct io *io, void *context)
{
	struct bench *bench = context;
	(void)io;
	for (uint32_t i = 0; i < bench->object_count; i++)
		bench_submit_repair(bench, &bench->objects[i]);
}

static void call_and_drain(struct bench *bench, process_fn call)
{
	bench_drain(bench);
	if (bench_is_running(bench) && process_call(bench->io, call, bench))
		bench_drain(bench);
}

void bench_survey(struct bench *bench)
{
	call_and_drain(bench, survey_all);
}

void bench_repair(struct bench *bench)
{
	call_and_drain(bench, repair_all);
}

static void submit_one(struct io *io, void *context)
{
	(void)io;
	bench_submit_any(context);
}

void bench_load(struct bench *bench, uint32_t request_count)
{
	struct sim *sim = bench->sim;
	uint32_t depth = sim_scale(sim, 1, 48);
	for (uint32_t i = 0; i < request_count; i++) {
		await_depth(bench, depth - 1);
		if (sim_one_in(sim, 16))
			sim_run_for(sim,
				    sim_scale(sim, 10 * US, sim_one_in(sim, 8) ? 9000 * MS : MS));
		if (!bench_is_running(bench))
			return;
		process_call(bench->io, submit_one, bench);
	}
}

void bench_check_usage(struct bench *bench)
{
	uint64_t total_blocks = 0;
	for (uint32_t i = 0; i < bench->object_count; i++) {
		struct object_id id = bench->objects[i].model.id;
		struct engine_usage usage =
			engine_usage(bench->engine, id.layer, object_group(id.index));
		total_blocks +=
			block_set_count(&model_newest(&bench->objects[i].model)->summary.written);
		for (uint32_t j = 0; j < bench->object_count; j++) {
			const struct model_object *other = &bench->objects[j].model;
			if (other->id.layer != id.layer ||
			    object_group(other->id.index) != object_group(id.index))
				continue;
			usage.object_count -= model_newest(other)->summary.version.term != 0;
			usage.block_count -= block_set_count(&model_newest(other)->summary.written);
		}
		SIM_CHECK(bench->sim, usage.object_count == 0 && usage.block_count == 0,
			  "the usage of layer %lu is off by %d objects and %ld blocks", id.layer,
			  (int)usage.object_count, (long)usage.block_count);
	}
	struct engine_stats stats = engine_stats(bench->engine);
	SIM_CHECK(bench->sim,
		  stats.used_bytes == total_blocks * BLOCK_BYTES &&
			  stats.free_bytes ==
				  subtract_or_zero(stats.capacity_bytes, stats.used_bytes),
		  "E5: %lu blocks are written, but %lu are used and %lu free of %lu", total_blocks,
		  stats.used_bytes / BLOCK_BYTES, stats.free_bytes / BLOCK_BYTES,
		  stats.capacity_bytes / BLOCK_BYTES);
}
