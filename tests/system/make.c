#include "tests/system/make.h"

#include <signal.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#define SAME_BUILD "SANITIZE=1"
#else
#define SAME_BUILD "SANITIZE=0"
#endif

const char *const *make_command(const char *target, const char *folder)
{
	return words_join(WORDS("setpriv", "--pdeathsig", "TERM", "env", "MAKEFLAGS=", "PORT=0"),
			  WORDS(textf("RUN_DIR=%s", folder), "make", SAME_BUILD, target));
}

const char *make_start(const char *target, const char *folder, pid_t *pid)
{
	const char *log_path = test_path("make.log");
	file_write_text(log_path, "");
	*pid = process_start(make_command(target, folder), NULL, log_path);
	int status = 0;
	WAIT_UNTIL(strstr(file_read(log_path, NULL), "Ctrl-C") != NULL ||
		   process_try_wait(*pid, &status));
	const char *output = file_read(log_path, NULL);
	ASSERT_CONTAINS(output, "Ctrl-C");
	return output;
}

void make_stop(pid_t pid)
{
	kill(pid, SIGTERM);
	process_wait(pid);
}
