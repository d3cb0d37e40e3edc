/* `make run`, as a newcomer uses it. */
#include "tests/system/make.h"
#include "tests/system/storage.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct served {
	pid_t make_pid;
	pid_t daemon_pid;
	pid_t tgtd_pid;
	const char *url;
	const char *output;
};

static const char *word_after(const char *text, const char *marker)
{
	ASSERT_CONTAINS(text, marker);
	const char *word = strstr(text, marker) + strlen(marker);
	return textf("%.*s", (int)strcspn(word, " \n"), word);
}

static struct served serve(const char *folder)
{
	struct served served = {0};
	served.output = make_start("run", test_path(folder), &served.make_pid);
	served.url = word_after(served.output, "qemu-img info ");
	served.daemon_pid = (pid_t)strtol(word_after(served.output, "is process "), NULL, 10);
	served.tgtd_pid = (pid_t)strtol(word_after(served.output, ", tgtd "), NULL, 10);
	ck_assert(served.daemon_pid > 1 && served.tgtd_pid > 1);
	return served;
}

static void stop(struct served served)
{
	make_stop(served.make_pid);
	WAIT_UNTIL(kill(served.daemon_pid, 0) != 0 && kill(served.tgtd_pid, 0) != 0);
}

/* A large tree does not fit the 1 GiB that `make run` starts with. */
static void grow_to_hold(const char *image)
{
	struct stat facts = {0};
	ck_assert_int_eq(stat(image, &facts), 0);
	if ((uint64_t)facts.st_size > GIB)
		RUN_OK(build_path("sdadmin"), "--socket", test_path("run/sdstored.sock"), "volume",
		       "resize", "demo", textf("%jd", (intmax_t)facts.st_size));
}

START_TEST(an_ext4_image_outlives_both_daemons)
{
	const char *tree = getenv("TREE");
	if (tree == NULL)
		tree = is_long_run() ? "/usr/share" : "/usr/include/linux";
	const char *image = image_of_tree(tree);
	struct served served = serve("run");
	grow_to_hold(image);
	RUN_OK("qemu-img", "convert", "-n", "-f", "raw", "-O", "raw", image, served.url);
	kill(served.daemon_pid, SIGKILL);
	kill(served.tgtd_pid, SIGKILL);
	ck_assert_int_ne(process_wait(served.make_pid), 0);

	served = serve("run");
	image_expect(image, served.url);
	stop(served);
}
END_TEST

START_TEST(the_data_is_there_next_time_wherever_the_folder_is)
{
	const char *folder = textf("a \"long\"; name: %070d", 0);
	struct served served = serve(folder);
	ASSERT_CONTAINS(served.output, "iscsiadm -m discovery");
	ASSERT_CONTAINS(RUN_OK("qemu-img", "info", served.url).out, "1 GiB");
	RUN_OK("qemu-io", "-f", "raw", "-c", "write -P 0x5a 1023M 1M", served.url);
	ASSERT_CONTAINS(run_words(make_command("run", test_path(folder)), NULL).err,
			"already being served");
	stop(served);

	served = serve(folder);
	RUN_OK("qemu-io", "-f", "raw", "-c", "read -P 0x5a 1023M 1M", served.url);
	stop(served);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(an_ext4_image_outlives_both_daemons);
	ADD_TEST(the_data_is_there_next_time_wherever_the_folder_is);
	return "make run";
}
