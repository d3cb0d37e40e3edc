#include "tests/system/process.h"

#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t words_count(const char *const *words)
{
	size_t count = 0;
	while (words != NULL && words[count] != NULL)
		count++;
	return count;
}

const char *const *words_join(const char *const *first, const char *const *second)
{
	size_t first_count = words_count(first);
	size_t count = first_count + words_count(second);
	const char **words = allocate((count + 1) * sizeof(*words));
	for (size_t i = 0; i < count; i++)
		words[i] = i < first_count ? first[i] : second[i - first_count];
	return words;
}

static pid_t spawn(const char *const *words, const char *const *settings, const char *input_path,
		   int out_fd, int err_fd)
{
	int in_fd = open(input_path != NULL ? input_path : "/dev/null", O_RDONLY | O_CLOEXEC);
	ck_assert_msg(in_fd >= 0 && out_fd >= 0 && err_fd >= 0, "no files for %s", words[0]);
	const char *const *environment = words_join(settings, (const char *const *)environ);
	pid_t pid = fork();
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGPIPE, SIG_DFL);
		dup2(in_fd, STDIN_FILENO);
		dup2(out_fd, STDOUT_FILENO);
		dup2(err_fd, STDERR_FILENO);
		closefrom(STDERR_FILENO + 1);
		execvpe(words[0], (char *const *)words, (char *const *)environment);
		perror(words[0]);
		_exit(127);
	}
	ck_assert_int_gt(pid, 0);
	close(in_fd);
	return pid;
}

pid_t process_start(const char *const *words, const char *const *settings, const char *log_path)
{
	int log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	pid_t pid = spawn(words, settings, NULL, log_fd, log_fd);
	close(log_fd);
	return pid;
}

static bool reap(pid_t pid, int flags, int *status)
{
	int raw = 0;
	pid_t ended = waitpid(pid, &raw, flags);
	ck_assert_msg(ended >= 0, "process %d is not ours to wait for", pid);
	*status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
	return ended == pid;
}

bool process_try_wait(pid_t pid, int *status)
{
	return reap(pid, WNOHANG, status);
}

int process_wait(pid_t pid)
{
	int status = 0;
	WAIT_UNTIL(process_try_wait(pid, &status));
	return status;
}

static const char *take_output(int fd, size_t *size_bytes)
{
	const char *output = file_read(textf("/proc/self/fd/%d", fd), size_bytes);
	close(fd);
	return output;
}

static bool has_finding(const char *output)
{
	regex_t pattern;
	regcomp(&pattern, SANITIZER_PATTERN, REG_EXTENDED | REG_NOSUB);
	bool found = regexec(&pattern, output, 0, NULL, 0) == 0;
	regfree(&pattern);
	return found;
}

struct outcome run_words(const char *const *words, const char *input_path)
{
	int out_fd = memfd_create("out", MFD_CLOEXEC);
	int err_fd = memfd_create("err", MFD_CLOEXEC);
	struct outcome outcome = {0};
	reap(spawn(words, NULL, input_path, out_fd, err_fd), 0, &outcome.status);
	outcome.out = take_output(out_fd, &outcome.out_bytes);
	outcome.err = take_output(err_fd, NULL);
	ck_assert_msg(!has_finding(outcome.err), "%s: %.3000s", words[0], outcome.err);
	return outcome;
}

struct outcome run_words_ok(const char *const *words)
{
	struct outcome outcome = run_words(words, NULL);
	if (outcome.status == 0)
		return outcome;
	const char *command = words[0];
	for (size_t i = 1; words[i] != NULL; i++)
		command = textf("%s %s", command, words[i]);
	ck_abort_msg("%.600s: status %d: %.1200s %.1200s", command, outcome.status, outcome.err,
		     outcome.out);
}

uint64_t process_peak_bytes(pid_t pid)
{
	const char *line = strstr(file_read(textf("/proc/%d/status", pid), NULL), "VmHWM:");
	ck_assert_ptr_nonnull(line);
	return strtoull(line + strlen("VmHWM:"), NULL, 10) * KIB;
}
