/* sdsim: the command line of the simulator. docs/simulator.md is its manual. */
#include "tests/sim/runner.h"
#include "tests/sim/world/sites.h"

#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_USAGE 64
#define SEEDS_MAX 10000000

struct arguments {
	struct sim_options options;
	struct plan plan;
	uint64_t power_cuts_min;
	bool needs_marks;
	bool proves;
};

static _Noreturn void usage(const char *problem, const char *argument)
{
	FILE *out = problem != NULL ? stderr : stdout;
	if (problem != NULL)
		fprintf(out, "sdsim: %s: %s\n", problem, argument);
	fputs("usage: sdsim [OPTION]... SUITE[:SEEDS]...\n"
	      "  --seed N        the first seed (default 1)\n"
	      "  -v, -vv, -vvv   log one seed: faults and daemons; also requests; also system "
	      "calls\n"
	      "  --jobs N        worker processes (default: one for each processor)\n"
	      "  --failures N    stop after N failed seeds (default 10)\n"
	      "  --marks         fail if an IO_MARK was never reached\n"
	      "  --power-cuts N  fail if there were fewer power cuts\n"
	      "  --without NAME  take out one IO_SYNC or IO_SAFEGUARD\n"
	      "  --prove         take out each in turn (or the one named); some seed must then "
	      "fail\n"
	      "suites:\n",
	      out);
	for (size_t i = 0; i < suite_count; i++)
		fprintf(out, "  %-15s %s\n", suites[i].name, suites[i].summary);
	fprintf(out, "  %-15s %s\n", "scenarios", "every named scenario");
	exit(problem != NULL ? EXIT_USAGE : 0);
}

static uint64_t number(const char *text, uint64_t low, uint64_t high)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);
	if (*text < '0' || *text > '9' || *end != '\0' || value < low || value > high)
		usage("not a number within the limits", text);
	return value;
}

static const char *known_site(const char *name)
{
	for (enum site_kind kind = SITE_SYNC; kind <= SITE_SAFEGUARD; kind++)
		if (sites_find(sites_of(kind), name) < sites_of(kind).count)
			return name;
	usage("no sync or safeguard has this name", name);
}

static void parse_options(int argc, char **argv, struct arguments *arguments)
{
	static const struct option options[] = {
		{"seed", required_argument, NULL, 's'},
		{"jobs", required_argument, NULL, 'j'},
		{"failures", required_argument, NULL, 'f'},
		{"marks", no_argument, NULL, 'm'},
		{"power-cuts", required_argument, NULL, 'c'},
		{"without", required_argument, NULL, 'w'},
		{"prove", no_argument, NULL, 'p'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	for (int option; (option = getopt_long(argc, argv, ":vh", options, NULL)) != -1;) {
		if (option == 's')
			arguments->options.seed = number(optarg, 0, INT64_MAX);
		else if (option == 'j')
			arguments->plan.worker_count = number(optarg, 1, RUNNER_WORKERS_MAX);
		else if (option == 'f')
			arguments->plan.failure_limit = number(optarg, 1, SEEDS_MAX);
		else if (option == 'c')
			arguments->power_cuts_min = number(optarg, 0, INT64_MAX);
		else if (option == 'w')
			arguments->options.without = known_site(optarg);
		else if (option == 'm')
			arguments->needs_marks = true;
		else if (option == 'p')
			arguments->proves = true;
		else if (option == 'v')
			arguments->options.verbosity++;
		else
			usage(option == 'h' ? NULL : "unknown or incomplete option",
			      argv[optind - 1]);
	}
}

static void parse_suite(char *argument, uint64_t *seed_counts)
{
	char *colon = strchr(argument, ':');
	uint64_t count = colon != NULL ? number(colon + 1, 1, SEEDS_MAX) : 1;
	bool found = false;
	if (colon != NULL)
		*colon = '\0';
	for (size_t i = 0; i < suite_count; i++) {
		if (strcmp(argument, suites[i].name) == 0 ||
		    (suites[i].is_scenario && strcmp(argument, "scenarios") == 0)) {
			seed_counts[i] = count;
			found = true;
		}
	}
	if (!found)
		usage("no such suite", argument);
}

/* Spreads each suite's seeds evenly over the run, so that a run that stops early has seen all. */
static void plan_jobs(struct heap *heap, const uint64_t *seed_counts, struct arguments *arguments)
{
	uint64_t total = 0;
	uint64_t most = 0;
	for (size_t i = 0; i < suite_count; i++) {
		total += seed_counts[i];
		most = max_u64(most, seed_counts[i]);
	}
	struct job *jobs = HEAP_NEW_ARRAY(heap, struct job, total);
	for (uint64_t round = 0; round < most; round++) {
		for (size_t i = 0; i < suite_count; i++) {
			uint64_t done = divide_up(round * seed_counts[i], most);
			if (divide_up((round + 1) * seed_counts[i], most) > done)
				jobs[arguments->plan.job_count++] =
					(struct job){&suites[i], arguments->options.seed + done};
		}
	}
	arguments->plan.jobs = jobs;
}

static void tally(struct outcome *outcome, bool passed)
{
	outcome->passed_count += passed;
	outcome->failed_count += !passed;
}

static bool all_marks_were_reached(void)
{
	struct sites marks = sites_of(SITE_MARK);
	size_t missed_count = 0;
	for (size_t i = 0; i < marks.count; i++) {
		const char *name = marks.items[i].name;
		if (sites_find(marks, name) == i && sites_mark_count(name) == 0) {
			printf("mark never reached: %s\n", name);
			missed_count++;
		}
	}
	printf("%zu of %zu marks reached\n", marks.count - missed_count, marks.count);
	return missed_count == 0;
}

static struct outcome run_all(const struct arguments *arguments)
{
	struct outcome outcome = runner_run(&arguments->plan);
	printf("%lu seeds from %lu, with %lu power cuts\n",
	       outcome.passed_count + outcome.failed_count, arguments->options.seed,
	       outcome.power_cut_count);
	if (arguments->power_cuts_min > 0)
		tally(&outcome, outcome.power_cut_count >= arguments->power_cuts_min);
	if (arguments->needs_marks)
		tally(&outcome, all_marks_were_reached());
	return outcome;
}

/* A seed must fail without the site, and pass with it. */
static bool prove_site(struct plan plan, const char *name)
{
	plan.without = name;
	plan.failure_limit = 1;
	plan.silent = true;
	struct outcome without = runner_run(&plan);
	if (without.failed_count == 0) {
		printf("without '%s': NOT NOTICED in %lu seeds\n", name, without.passed_count);
		return false;
	}
	printf("without '%s': %s --seed %lu fails: %s\n", name, without.first_failure.suite->name,
	       without.first_failure.seed, without.first_cause);
	plan.without = NULL;
	plan.silent = false;
	plan.jobs = &without.first_failure;
	plan.job_count = 1;
	return runner_run(&plan).failed_count == 0;
}

static struct outcome prove_all(const struct plan *plan)
{
	struct outcome outcome = {0};
	for (enum site_kind kind = SITE_SYNC; kind <= SITE_SAFEGUARD; kind++) {
		struct sites sites = sites_of(kind);
		for (size_t i = 0; i < sites.count; i++) {
			const char *name = sites.items[i].name;
			if (sites_find(sites, name) == i &&
			    (plan->without == NULL || strcmp(plan->without, name) == 0))
				tally(&outcome, prove_site(*plan, name));
		}
	}
	return outcome;
}

/* With no worker, so that a debugger sees it. */
static struct outcome replay(const struct arguments *arguments)
{
	uint64_t fingerprint;
	if (arguments->plan.job_count != 1)
		usage("a log is for one seed of one suite", "-v");
	runner_run_one(arguments->plan.jobs[0].suite, &arguments->options, &fingerprint);
	return (struct outcome){.passed_count = 1};
}

int main(int argc, char **argv)
{
	struct arguments arguments = {
		.options.seed = 1,
		.plan.program = argv[0],
		.plan.worker_count = min_u64(sysconf(_SC_NPROCESSORS_ONLN), RUNNER_WORKERS_MAX),
		.plan.failure_limit = 10,
	};
	struct heap heap;
	heap_init(&heap);
	uint64_t *seed_counts = HEAP_NEW_ARRAY(&heap, uint64_t, suite_count);
	parse_options(argc, argv, &arguments);
	if (optind == argc)
		usage("missing argument", "SUITE");
	for (int i = optind; i < argc; i++)
		parse_suite(argv[i], seed_counts);
	plan_jobs(&heap, seed_counts, &arguments);
	arguments.plan.without = arguments.options.without;

	/* Memory that went back to the system would cost a page fault each in the next seed. */
	mallopt(M_TRIM_THRESHOLD, INT32_MAX);
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
	setvbuf(stdout, NULL, _IOLBF, 0);
	sites_share_counts();

	struct outcome outcome = arguments.options.verbosity > SIM_QUIET ? replay(&arguments)
				 : arguments.proves ? prove_all(&arguments.plan)
						    : run_all(&arguments);
	printf("%lu passed, %lu failed\n", outcome.passed_count, outcome.failed_count);
	heap_destroy(&heap);
	return outcome.failed_count == 0 ? 0 : 1;
}
