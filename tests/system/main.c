/* Runs a system test program. The first process only waits and tidies up, so that neither a failed
 * test, a timeout nor Ctrl-C leaves anything behind. */
#include "tests/system/system.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/system/process.h"

/* These only end a test that hangs; generous, because a loaded machine must not fail one. */
#define TEST_TIMEOUT_S 1200
#define LONG_TEST_TIMEOUT_S 3600

struct finisher {
	struct finisher *next;
	void (*finish)(void *context);
	void *context;
};

static struct {
	Suite *suite;
	uint64_t seed;
	char *build_folder;
	char *folder;
	char *test_folder;
	struct finisher *finishers;
	pid_t runner_pid;
} program;

/* The tests free nothing. The programs under test are still checked for leaks. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}

bool is_long_run(void)
{
	return number_from_environment("LONG", 0) != 0;
}

uint64_t test_seed(void)
{
	return program.seed;
}

static void make_test_folder(void)
{
	program.test_folder = textf("%s/XXXXXX", program.folder);
	ck_assert_ptr_nonnull(mkdtemp(program.test_folder));
	chmod(program.test_folder, 0755);
	file_write_text(textf("%s/test-name", program.test_folder), tcase_name());
}

const char *test_path(const char *name)
{
	if (program.test_folder == NULL)
		make_test_folder();
	return textf("%s/%s", program.test_folder, name);
}

const char *build_path(const char *name)
{
	return textf("%s/%s", program.build_folder, name);
}

void at_test_end(void (*finish)(void *context), void *context)
{
	struct finisher *finisher = allocate(sizeof(*finisher));
	*finisher = (struct finisher){program.finishers, finish, context};
	program.finishers = finisher;
}

/* Check calls this only after a test that has passed. */
static void test_end(void)
{
	for (; program.finishers != NULL; program.finishers = program.finishers->next)
		program.finishers->finish(program.finishers->context);
	const char *folder = test_path("");
	struct outcome findings = RUN("grep", "-rE", "--include=*.log", SANITIZER_PATTERN, folder);
	ck_assert_msg(findings.out_bytes == 0, "%.1500s", findings.out);
	RUN_OK("rm", "-rf", folder);
}

void system_add(const TTest *test, int count, unsigned needs)
{
	if ((needs & NEEDS_LONG_RUN) && !is_long_run())
		return;
#ifdef __SANITIZE_ADDRESS__
	if (needs & NEEDS_OPTIMISED)
		return;
#endif
	if ((needs & NEEDS_ROOT) && geteuid() != 0) {
		for (int i = 0; i < count; i++)
			printf("SKIP %s:%d: needs root\n", test->name, i);
		return;
	}
	TCase *tests = tcase_create(test->name);
	tcase_set_timeout(tests, is_long_run() ? LONG_TEST_TIMEOUT_S : TEST_TIMEOUT_S);
	tcase_add_checked_fixture(tests, NULL, test_end);
	tcase_add_loop_test(tests, test, 0, count);
	suite_add_tcase(program.suite, tests);
}

static int run_tests(void)
{
	program.suite = suite_create(program_invocation_short_name);
	const char *name = system_add_tests();
	printf("%s: SEED=%" PRIu64 "\n", name, program.seed);
	fflush(stdout);
	SRunner *runner = srunner_create(program.suite);
	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_ENV);
	return srunner_ntests_failed(runner) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void pass_signal_on(int number)
{
	kill(program.runner_pid, number);
}

int main(void)
{
	const char *temporary = getenv("TMPDIR");
	program.folder = textf("%s/sdtest.XXXXXX", temporary != NULL ? temporary : "/var/tmp");
	program.build_folder = dirname(dirname(realpath("/proc/self/exe", NULL)));
	program.seed = number_from_environment("SEED", now_ms() % 1000000);
	if (!file_exists("tests/system/tidy")) {
		fprintf(stderr, "run this from the top of the checkout\n");
		return EXIT_FAILURE;
	}
	if (mkdtemp(program.folder) == NULL || chmod(program.folder, 0755) != 0) {
		perror(program.folder);
		return EXIT_FAILURE;
	}
	setenv("PATH", textf("%s:/usr/sbin:/sbin", getenv("PATH")), 1);
	setenv("UBSAN_OPTIONS", "print_stacktrace=1", 0);
	unsetenv("SDSTORE_SOCKET");
	signal(SIGPIPE, SIG_IGN);

	program.runner_pid = fork();
	if (program.runner_pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		return run_tests();
	}
	signal(SIGINT, pass_signal_on);
	signal(SIGTERM, pass_signal_on);
	int status = 1;
	waitpid(program.runner_pid, &status, 0);
	execl("tests/system/tidy", "tidy", program.folder, status == 0 ? "0" : "1", NULL);
	perror("tests/system/tidy");
	return EXIT_FAILURE;
}
