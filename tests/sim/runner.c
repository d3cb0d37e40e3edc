#include "tests/sim/runner.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Processor time, so that a busy machine does not look like a hang. */
#ifdef __SANITIZE_ADDRESS__
#define SEED_CPU_SECONDS 200
#else
#define SEED_CPU_SECONDS 20
#endif
/* One seed in this many runs twice, and must take the same course. */
#define REPEAT_ONE_IN 32

struct worker {
	pid_t pid;
	int output; /* what it printed in its current job */
	size_t job;
};

struct shared {
	size_t next_job;
	uint64_t passed_count;
	uint64_t power_cut_count;
	struct worker workers[RUNNER_WORKERS_MAX];
};

uint64_t runner_run_one(const struct suite *suite, const struct sim_options *options,
			uint64_t *fingerprint)
{
	struct sim sim;
	sim_init(&sim, options);
	suite->run(&sim);
	*fingerprint = sim.fingerprint ^ sim.chance;
	uint64_t power_cut_count = sim.power_cut_count;
	sim_destroy(&sim);
	return power_cut_count;
}

static void run_job(const struct plan *plan, struct shared *shared, const struct job *job)
{
	struct sim_options options = {.seed = job->seed, .without = plan->without};
	struct itimerval limit = {.it_value.tv_sec = SEED_CPU_SECONDS};
	uint64_t fingerprint;
	uint64_t again;
	setitimer(ITIMER_PROF, &limit, NULL);
	uint64_t power_cut_count = runner_run_one(job->suite, &options, &fingerprint);
	if (job->seed % REPEAT_ONE_IN == 1 && plan->without == NULL) {
		runner_run_one(job->suite, &options, &again);
		if (again != fingerprint) {
			puts("FAILED the seed took another course when it was run again");
			exit(SIM_EXIT_FAILED);
		}
	}
	__atomic_fetch_add(&shared->power_cut_count, power_cut_count, __ATOMIC_RELAXED);
	__atomic_fetch_add(&shared->passed_count, 1, __ATOMIC_RELAXED);
}

static void start_worker(const struct plan *plan, struct shared *shared, struct worker *worker)
{
	fflush(stdout);
	worker->output = memfd_create("output", 0);
	pid_t pid = fork();
	ASSERT(worker->output >= 0 && pid >= 0);
	if (pid > 0) {
		worker->pid = pid;
		return;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(worker->output, STDOUT_FILENO);
	dup2(worker->output, STDERR_FILENO);
	size_t job;
	while ((job = __atomic_fetch_add(&shared->next_job, 1, __ATOMIC_RELAXED)) <
	       plan->job_count) {
		worker->job = job;
		run_job(plan, shared, &plan->jobs[job]);
	}
	exit(0);
}

static void note_failure(const struct plan *plan, const struct worker *worker, int status,
			 struct outcome *outcome)
{
	const struct job *job = &plan->jobs[worker->job];
	char output[8192] = "";
	if (pread(worker->output, output, sizeof(output) - 1, 0) <= 0)
		snprintf(output, sizeof(output), "%s\n",
			 !WIFSIGNALED(status)          ? "it ended without a word"
			 : WTERMSIG(status) == SIGPROF ? "it hangs"
						       : strsignal(WTERMSIG(status)));
	if (outcome->failed_count++ == 0) {
		const char *mark = strstr(output, "FAILED ");
		const char *cause = mark != NULL ? mark + 6 + strspn(mark + 6, " ") : output;
		outcome->first_failure = *job;
		snprintf(outcome->first_cause, sizeof(outcome->first_cause), "%.*s",
			 (int)strcspn(cause, "\n"), cause);
	}
	if (!plan->silent)
		printf("%s seed %lu failed. Replay: %s %s --seed %lu -v\n%s", job->suite->name,
		       job->seed, plan->program, job->suite->name, job->seed, output);
}

struct outcome runner_run(const struct plan *plan)
{
	struct outcome outcome = {0};
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT(shared != MAP_FAILED && plan->worker_count <= RUNNER_WORKERS_MAX);
	for (uint32_t i = 0; i < plan->worker_count; i++)
		start_worker(plan, shared, &shared->workers[i]);

	int status;
	for (pid_t pid; (pid = wait(&status)) > 0;) {
		struct worker *worker = shared->workers;
		while (worker->pid != pid)
			worker++;
		if (status != 0)
			note_failure(plan, worker, status, &outcome);
		close(worker->output);
		if (outcome.failed_count >= plan->failure_limit)
			__atomic_store_n(&shared->next_job, plan->job_count, __ATOMIC_RELAXED);
		else if (__atomic_load_n(&shared->next_job, __ATOMIC_RELAXED) < plan->job_count)
			start_worker(plan, shared, worker);
	}
	outcome.passed_count = shared->passed_count;
	outcome.power_cut_count = shared->power_cut_count;
	munmap(shared, sizeof(*shared));
	return outcome;
}
