/* The log. */
#include "io/loop.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define LINE_BYTES_MAX (2 * ERROR_MESSAGE_BYTES)

static const struct {
	const char *name;
	const char *label;
	int priority;
} levels[] = {
	[IO_LOG_ERROR] = {"error", "error: ", LOG_ERR},
	[IO_LOG_WARNING] = {"warning", "warning: ", LOG_WARNING},
	[IO_LOG_INFO] = {"info", "", LOG_INFO},
	[IO_LOG_DEBUG] = {"debug", "debug: ", LOG_DEBUG},
};

static void write_stamped(void *context, enum io_log_level level, const char *line)
{
	const struct io *io = context;
	struct timespec now;
	struct tm calendar;
	char stamp[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &calendar));
	fprintf(stderr, "%s.%03ldZ %s: %s%s\n", stamp, now.tv_nsec / 1000000, io->program,
		levels[level].label, line);
}

/* journald adds the time and the name itself, and takes the level from the prefix. */
static void write_for_journald(void *context, enum io_log_level level, const char *line)
{
	(void)context;
	fprintf(stderr, "<%d>%s\n", levels[level].priority, line);
}

static bool stderr_is_journald(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char identity[48];

	if (stream == NULL || fstat(STDERR_FILENO, &status) != 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return strcmp(stream, identity) == 0;
}

void log_init(struct io *io, const char *program)
{
	io->program = program;
	io->log_level = IO_LOG_INFO;
	io_set_log_sink(io, stderr_is_journald() ? write_for_journald : write_stamped, io);
}

void io_set_log_level(struct io *io, enum io_log_level level)
{
	io->log_level = level;
}

void io_set_log_sink(struct io *io, io_log_fn sink, void *context)
{
	io->log_sink = sink;
	io->log_context = context;
}

bool io_log_level_parse(const char *text, enum io_log_level *level)
{
	for (size_t i = 0; i < ARRAY_COUNT(levels); i++) {
		if (strcmp(text, levels[i].name) == 0) {
			*level = (enum io_log_level)i;
			return true;
		}
	}
	return false;
}

void io_log(struct io *io, enum io_log_level level, const char *format, ...)
{
	if (level > io->log_level)
		return;

	char raw[LINE_BYTES_MAX];
	char line[LINE_BYTES_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_escape(line, sizeof(line), raw);
	io->log_sink(io->log_context, level, line);
}
