/* sdstored: the command line, signals and systemd. The rest is node.h. */
#include "cluster/membership.h"
#include "config/config.h"
#include "io/system.h"
#include "node/node.h"

#include <getopt.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#define EXIT_FULL 4

static const char usage[] =
	"Usage: sdstored --config FILE [--reset-journal DISK | --give-up-disk DISK]\n"
	"\n"
	"The storage daemon of sdstore. It stays in the foreground, logs to stderr, and on\n"
	"SIGTERM or SIGINT hands its volumes over and stops.\n"
	"\n"
	"  --config FILE          this node's node.json\n"
	"  --reset-journal DISK   give the disk with that path an empty journal, and exit.\n"
	"                         GIVES UP the writes since the disk's last checkpoint\n"
	"  --give-up-disk DISK    start although the disk with that path is gone for good.\n"
	"                         GIVES UP the data that only it held\n"
	"  --version              print the version\n"
	"  --help                 print this\n"
	"\n"
	"Exit codes: 0 stopped cleanly, 1 failed, 4 no room for a disk, 64 usage or bad config.\n";

struct arguments {
	const char *config_path;
	const char *reset_path;
	const char *given_up_path;
	const char *text; /* to print, in place of running */
};

struct daemon {
	struct io *io;
	struct config config;
	struct node *node;
	bool is_stopping;
};

static enum status parse_arguments(int count, char **words, struct arguments *arguments,
				   struct error *error)
{
	static const struct option options[] = {
		{"config", required_argument, NULL, 'c'},
		{"reset-journal", required_argument, NULL, 'r'},
		{"give-up-disk", required_argument, NULL, 'g'},
		{"version", no_argument, NULL, 'V'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	for (int option, at = optind;
	     (option = getopt_long(count, words, "+:c:h", options, NULL)) != -1; at = optind) {
		const char **value = option == 'c'   ? &arguments->config_path
				     : option == 'r' ? &arguments->reset_path
				     : option == 'g' ? &arguments->given_up_path
						     : NULL;
		if (value != NULL && *value != NULL)
			return error_set(error, STATUS_INVALID, "an option is given twice");
		if (value != NULL)
			*value = optarg;
		else if (option == 'h' || option == 'V')
			arguments->text = option == 'h' ? usage : "sdstored " SDSTORE_VERSION "\n";
		else
			return error_set(error, STATUS_INVALID, "%s %s", words[at],
					 option == ':' ? "needs a value" : "is not an option");
	}
	if (optind < count)
		return error_set(error, STATUS_INVALID, "unexpected argument %s", words[optind]);
	if (arguments->config_path == NULL && arguments->text == NULL)
		return error_set(error, STATUS_INVALID, "--config FILE is required");
	if (arguments->reset_path != NULL && arguments->given_up_path != NULL)
		return error_set(error, STATUS_INVALID,
				 "give only one of --reset-journal and --give-up-disk");
	return STATUS_OK;
}

/* The configuration's spelling of a disk that the operator names. */
static const char *disk_path(const struct config *config, const char *typed)
{
	char wanted[PATH_BYTES];
	char resolved[PATH_BYTES];
	for (uint32_t i = 0; typed != NULL && i < config->disk_count; i++)
		if (io_path_resolve(typed, wanted) &&
		    io_path_resolve(config->disks[i].path, resolved) &&
		    strcmp(wanted, resolved) == 0)
			return config->disks[i].path;
	return typed;
}

static void ready(void *context)
{
	struct daemon *daemon = context;
	io_log(daemon->io, IO_LOG_INFO, "node %s is ready on %s", daemon->config.name,
	       daemon->config.socket);
	io_notify("READY=1");
}

static void stopped(void *context)
{
	struct daemon *daemon = context;
	io_log(daemon->io, IO_LOG_INFO, "node %s has stopped", daemon->config.name);
	io_stop(daemon->io);
}

static void caught(void *context, int signal_number)
{
	struct daemon *daemon = context;
	if (signal_number == SIGHUP) {
		io_log(daemon->io, IO_LOG_WARNING,
		       "SIGHUP is ignored: restart the daemon to read node.json again");
	} else if (!daemon->is_stopping) {
		daemon->is_stopping = true;
		io_log(daemon->io, IO_LOG_INFO, "node %s is stopping", daemon->config.name);
		io_notify("STOPPING=1");
		node_stop(daemon->node, stopped, daemon);
	}
}

static enum status run(struct daemon *daemon, const struct arguments *arguments,
		       struct error *error)
{
	struct io *io = daemon->io;
	struct config *config = &daemon->config;
	if (config_load(io, arguments->config_path, config, error) != STATUS_OK)
		return error->status;
	if (arguments->reset_path != NULL) {
		if (node_reset_journal(io, config, disk_path(config, arguments->reset_path),
				       error) == STATUS_OK)
			io_log(io, IO_LOG_WARNING, "%s", error->message);
		return error->status;
	}
	if (sodium_init() < 0)
		return error_set(error, STATUS_FAILED, "libsodium cannot start");
	if (io_catch_signals(io, caught, daemon, error) != STATUS_OK)
		return error->status;

	struct node_options options = {
		.config = config,
		.membership = config->has_cluster ? membership_corosync(io) : NULL,
		.given_up_path = disk_path(config, arguments->given_up_path),
		.ready = ready,
		.context = daemon,
	};
	if (node_open(io, &options, &daemon->node, error) != STATUS_OK)
		return error->status;
	io_run(io);
	return STATUS_OK;
}

static int fail(const struct error *error, const char *advice)
{
	char text[4 * ERROR_MESSAGE_BYTES];
	text_escape(text, sizeof(text), error->message);
	fprintf(stderr, "sdstored: %s%s\n", text, advice);
	if (error->status == STATUS_INVALID)
		return EX_USAGE;
	return error->status == STATUS_FULL ? EXIT_FULL : EXIT_FAILURE;
}

int main(int count, char **words)
{
	struct arguments arguments = {0};
	struct error error;
	if (parse_arguments(count, words, &arguments, &error) != STATUS_OK)
		return fail(&error, ". See sdstored --help.");
	if (arguments.text != NULL)
		return fputs(arguments.text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE
										: EXIT_SUCCESS;

	struct daemon daemon = {0};
	enum status status = io_create("sdstored", &daemon.io, &error);
	if (status == STATUS_OK)
		status = run(&daemon, &arguments, &error);
	io_destroy(daemon.io);
	return status == STATUS_OK ? EXIT_SUCCESS : fail(&error, "");
}
