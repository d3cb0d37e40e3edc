/* A value in a config file, which knows its key path.
 *
 * Only the first failure is kept, and after one every reader yields its default. So a whole file is
 * read straight through and checked once, at the end.
 */
#pragma once

#include "base/text.h"

#include <jansson.h>

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct field_file {
	const char *path;
	char folder[PATH_BYTES]; /* absolute: where relative paths start */
	struct error *error;
	bool has_failed;
};

struct field {
	struct field_file *file;
	json_t *value; /* NULL if it is absent */
	char path[160];
};

struct field field_root(struct field_file *file, const char *path, json_t *root,
			struct error *error);
struct field field_member(const struct field *object, const char *key);
/* Likewise, but fails if the object is there and the member is not. */
struct field field_required(const struct field *object, const char *key);
struct field field_item(const struct field *array, size_t index);

/* Present, in a file that has not failed. */
bool field_is_given(const struct field *field);
void field_fail(const struct field *field, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether it is given, and is an object with no key outside `keys`. */
bool field_object(const struct field *field, const char *const *keys);
size_t field_count(const struct field *array, size_t count_max);
/* NULL if it is not given. */
const char *field_text(const struct field *field);
/* The index in `choices`; 0 if it is not given. */
size_t field_choice(const struct field *field, const char *const *choices);
uint64_t field_number(const struct field *field, uint64_t min, uint64_t max, uint64_t otherwise);
uint64_t field_size(const struct field *field, uint64_t min_bytes, uint64_t max_bytes,
		    uint64_t otherwise_bytes);
/* Seconds, or a string such as "90s", "10m", "1.5 hours". */
uint64_t field_duration(const struct field *field, uint64_t min_ms, uint64_t max_ms,
			uint64_t otherwise_ms);
/* These two leave their result as it is if the field is not given. A path becomes absolute. */
void field_name(const struct field *field, const char *what, char name[static NAME_BYTES]);
void field_path(const struct field *field, char *path, size_t capacity_bytes);
