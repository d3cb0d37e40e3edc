#include "tests/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

char *textf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = NULL;
	if (vasprintf(&text, format, arguments) < 0)
		abort();
	va_end(arguments);
	return text;
}

void *allocate(size_t size_bytes)
{
	void *bytes = calloc(1, size_bytes + 1);
	if (bytes == NULL)
		abort();
	return bytes;
}

uint64_t now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sleep_ms(uint64_t duration_ms)
{
	struct timespec left = {(time_t)(duration_ms / 1000), (long)(duration_ms % 1000) * 1000000};
	while (nanosleep(&left, &left) != 0 && errno == EINTR)
		continue;
}

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15ULL;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

uint8_t *random_bytes(uint64_t seed, size_t size_bytes)
{
	uint64_t state = random_next(&seed);
	size_t word_count = divide_up(size_bytes, sizeof(uint64_t));
	uint64_t *words = allocate(word_count * sizeof(uint64_t));
	for (size_t i = 0; i < word_count; i++)
		words[i] = random_next(&state);
	return (uint8_t *)words;
}

uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);
	return text == NULL || *text == '\0' ? otherwise : strtoull(text, NULL, 10);
}

static void write_at(const char *path, int flags, uint64_t offset, const void *bytes,
		     size_t size_bytes)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
	if (fd < 0 || pwrite(fd, bytes, size_bytes, (off_t)offset) != (ssize_t)size_bytes)
		ck_abort_msg("cannot write %s: %s", path, strerror(errno));
	close(fd);
}

void file_write(const char *path, const void *bytes, size_t size_bytes)
{
	write_at(path, O_CREAT | O_TRUNC, 0, bytes, size_bytes);
}

void file_write_text(const char *path, const char *text)
{
	file_write(path, text, strlen(text));
}

void file_patch(const char *path, uint64_t offset, const void *bytes, size_t size_bytes)
{
	write_at(path, O_DSYNC, offset, bytes, size_bytes);
}

char *file_read(const char *path, size_t *size_bytes)
{
	FILE *file = fopen(path, "re");
	if (file == NULL)
		ck_abort_msg("cannot read %s: %s", path, strerror(errno));
	char *bytes = NULL;
	size_t total_bytes = 0;
	FILE *memory = open_memstream(&bytes, &total_bytes);
	char piece[64 * KIB];
	for (size_t got; (got = fread(piece, 1, sizeof(piece), file)) > 0;)
		fwrite(piece, 1, got, memory);
	fclose(memory);
	fclose(file);
	if (size_bytes != NULL)
		*size_bytes = total_bytes;
	return bytes;
}

bool file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

void folder_make(const char *path)
{
	if (mkdir(path, 0755) != 0 && errno != EEXIST)
		ck_abort_msg("cannot make %s: %s", path, strerror(errno));
}

void assert_contains(const char *text, const char *part, const char *file, int line)
{
	if (text != NULL && strstr(text, part) != NULL)
		return;
	ck_abort_msg("%s:%d: no \"%s\" in: %.1500s", file, line, part, text ? text : "(nothing)");
}

void wait_a_little(uint64_t began_ms, const char *condition, const char *file, int line)
{
	uint64_t waited_ms = now_ms() - began_ms;
	if (waited_ms > PATIENCE_MS)
		ck_abort_msg("%s:%d: waited in vain for %s", file, line, condition);
	sleep_ms(min_u64(5 + waited_ms / 8, 250));
}
