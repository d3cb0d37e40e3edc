/* Running other programs, never through a shell. Each is killed when its test ends. */
#pragma once

#include "tests/system/system.h"

#include <sys/types.h>

#define SANITIZER_PATTERN "(ERROR|SUMMARY): [A-Za-z]+Sanitizer|: runtime error: "

/* A list of strings that ends with NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct outcome {
	int status; /* the exit code, or 128 and the signal's number */
	const char *out;
	size_t out_bytes;
	const char *err;
};

/* The words of `first`, then those of `second`. */
const char *const *words_join(const char *const *first, const char *const *second);

/* Runs a program to its end, with `input_path` (or nothing) as its input. A sanitizer's finding
 * fails the test. */
struct outcome run_words(const char *const *words, const char *input_path);
/* Fails the test unless the status is 0. */
struct outcome run_words_ok(const char *const *words);
#define RUN(...) run_words(WORDS(__VA_ARGS__), NULL)
#define RUN_OK(...) run_words_ok(WORDS(__VA_ARGS__))

/* Starts a program with `settings` (NAME=VALUE, or NULL) added to its environment and its output
 * appended to `log_path`. A log whose name ends in .log is printed if the test fails. */
pid_t process_start(const char *const *words, const char *const *settings, const char *log_path);
/* Waits for the end, and returns the status as in struct outcome. */
int process_wait(pid_t pid);
/* False while it still runs. */
bool process_try_wait(pid_t pid, int *status);
/* The most memory that it has held at once. */
uint64_t process_peak_bytes(pid_t pid);
