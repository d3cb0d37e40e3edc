#include "io/guard.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

/* Signal handlers belong to the process, so this state does too. */
static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE};
static struct sigaction old_actions[ARRAY_COUNT(faults)];
static pthread_once_t installation = PTHREAD_ONCE_INIT;
static _Thread_local sigjmp_buf *volatile way_out;

void guard_escape(void)
{
	if (way_out != NULL)
		siglongjmp(*way_out, 1);
}

static void fault_caught(int signal_number, siginfo_t *details, void *registers)
{
	(void)registers;
	bool was_sent = details->si_code <= 0;

	if (!was_sent)
		guard_escape();
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		if (faults[i] == signal_number)
			sigaction(signal_number, &old_actions[i], NULL);
	/* A real fault happens again on return. */
	if (was_sent)
		raise(signal_number);
}

static void install(void)
{
	/* SA_NODEFER leaves the signal mask alone, so no call has to save or restore it. */
	struct sigaction action = {.sa_sigaction = fault_caught,
				   .sa_flags = SA_SIGINFO | SA_NODEFER};
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		sigaction(faults[i], &action, &old_actions[i]);
}

int guard_run(guarded_fn run, void *context)
{
	sigjmp_buf here;

	ASSERT(way_out == NULL);
	pthread_once(&installation, install);
	if (sigsetjmp(here, 0) != 0) {
		way_out = NULL;
		return EIO;
	}
	way_out = &here;
	int result = run(context);
	way_out = NULL;
	return result;
}
