/* Names and sizes as users type and read them. */
#pragma once

#include "base/status.h"

#define NAME_LENGTH_MAX 64
#define NAME_BYTES (NAME_LENGTH_MAX + 1)
#define PATH_BYTES 512 /* of any configured path, with its terminator */

struct size_text {
	char text[24];
};

/* 1 to 64 of A-Za-z0-9._-, not starting with - or . `what` is "volume", "node" and so on. */
enum status name_check(const char *what, const char *name, struct error *error);
/* "4096", "10G", "10GiB", "10 gib", "10GB", "1.5T". */
enum status size_parse(const char *text, uint64_t *size_bytes, struct error *error);
/* "1.5 GiB" */
struct size_text size_text(uint64_t size_bytes);
/* Copies as much as fits, always terminated. False if something was cut off. */
bool text_copy(char *to, size_t capacity_bytes, const char *from);
/* Likewise, with control characters and bytes that are not UTF-8 as \xNN: for logs and terminals.
 */
void text_escape(char *to, size_t capacity_bytes, const char *from);
/* The one of `known`, which ends with NULL, that `typed` may be a slip for; or NULL. */
const char *text_nearest(const char *typed, const char *const *known);
