#include "tests/sim/world/sim.h"

#include "tests/sim/world/machine.h"
#include "tests/sim/world/network.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void sim_init(struct sim *sim, const struct sim_options *options)
{
	*sim = (struct sim){.options = *options, .chance = hash_mix(options->seed)};
	heap_init(&sim->heap);
	sim->network = network_new(sim);
}

void sim_destroy(struct sim *sim)
{
	for (uint32_t i = 0; i < sim->machine_count; i++)
		machine_discard(sim->machines[i]);
	heap_destroy(&sim->heap);
}

uint64_t sim_scale(struct sim *sim, uint64_t low, uint64_t high)
{
	uint64_t doublings = 63 - (uint64_t)__builtin_clzll(high / low);
	uint64_t floor = low << sim_between(sim, 0, doublings);
	return sim_between(sim, floor, min_u64(2 * floor - 1, high));
}

uint32_t sim_weighted(struct sim *sim, const uint32_t *weights, size_t count)
{
	uint64_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += weights[i];
	ASSERT(total > 0);
	uint32_t rest = sim_below(sim, total);
	uint32_t index = 0;
	while (index + 1 < count && rest >= weights[index])
		rest -= weights[index++];
	return index;
}

static bool is_earlier(const struct sim_event *a, const struct sim_event *b)
{
	return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->order < b->order;
}

static void put_at(struct sim *sim, struct sim_event *event, size_t place)
{
	sim->queue[place] = event;
	event->place = place;
}

/* Moves `event` from the free `place` to where it belongs in the binary heap. */
static void sift(struct sim *sim, struct sim_event *event, size_t place)
{
	for (; place > 1 && is_earlier(event, sim->queue[place / 2]); place /= 2)
		put_at(sim, sim->queue[place / 2], place);
	for (size_t child = 2 * place; child <= sim->queue_count; child = 2 * place) {
		if (child < sim->queue_count &&
		    is_earlier(sim->queue[child + 1], sim->queue[child]))
			child++;
		if (!is_earlier(sim->queue[child], event))
			break;
		put_at(sim, sim->queue[child], place);
		place = child;
	}
	put_at(sim, event, place);
}

void sim_schedule(struct sim *sim, struct sim_event *event, uint64_t delay_ns, sim_event_fn fire)
{
	if (sim->queue_count + 2 > sim->queue_capacity) {
		sim->queue_capacity = 2 * sim->queue_capacity + 64;
		sim->queue = HEAP_RESIZE_ARRAY(&sim->heap, sim->queue, struct sim_event *,
					       sim->queue_capacity);
	}
	event->due_ns = sim->now_ns + delay_ns;
	event->order = sim->event_count++;
	event->fire = fire;
	sift(sim, event, event->place != 0 ? event->place : ++sim->queue_count);
}

void sim_cancel(struct sim *sim, struct sim_event *event)
{
	if (event->place == 0)
		return;
	struct sim_event *last = sim->queue[sim->queue_count--];
	if (last != event)
		sift(sim, last, event->place);
	event->place = 0;
}

bool sim_step(struct sim *sim, uint64_t limit_ns)
{
	if (sim->queue_count == 0 || sim->queue[1]->due_ns > limit_ns) {
		sim->now_ns = max_u64(sim->now_ns, limit_ns);
		return false;
	}
	struct sim_event *event = sim->queue[1];
	sim_cancel(sim, event);
	sim->now_ns = event->due_ns;
	sim->fingerprint = sim->fingerprint * 31 + sim->now_ns;
	event->fire(event);
	return true;
}

void sim_run_for(struct sim *sim, uint64_t duration_ns)
{
	SIM_AWAIT(sim, false, duration_ns);
}

static void print_line(struct sim *sim, const char *who, const char *format, va_list arguments)
{
	printf("%4llu.%06llu %-10s ", sim->now_ns / (1000 * MS), sim->now_ns / US % 1000000, who);
	vprintf(format, arguments);
	putchar('\n');
}

void sim_print(struct sim *sim, const char *who, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(sim, who, format, arguments);
	va_end(arguments);
}

void sim_fail(struct sim *sim, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(sim, "FAILED", format, arguments);
	va_end(arguments);
	fflush(stdout);
	_exit(SIM_EXIT_FAILED);
}

bool sim_site_works(const struct sim *sim, const struct io_site *site)
{
	return site != NULL &&
	       (sim->options.without == NULL || strcmp(site->name, sim->options.without) != 0);
}
