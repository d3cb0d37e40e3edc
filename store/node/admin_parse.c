/* admin_parse(): a request's JSON, checked once into a struct. */
#include "node/admin.h"
#include "node/admin_job.h"

#include <sodium.h>

static enum status parse_name(const json_t *value, const char *key, const char *what, char *name,
			      struct error *error)
{
	if (!json_is_string(value))
		return error_set(error, STATUS_INVALID, "\"%s\" must be a string", key);
	if (name_check(what, json_string_value(value), error) != STATUS_OK)
		return error->status;
	text_copy(name, NAME_BYTES, json_string_value(value));
	return STATUS_OK;
}

static enum status parse_count(const json_t *value, const char *key, uint32_t *count,
			       struct error *error)
{
	if (json_integer_value(value) <= 0 || json_integer_value(value) > UINT32_MAX)
		return error_set(error, STATUS_INVALID,
				 "\"%s\" must be a whole number above 0, and within its limit",
				 key);
	*count = (uint32_t)json_integer_value(value);
	return STATUS_OK;
}

/* The term and the number, in 16 hexadecimal digits each. */
static enum status parse_ticket(const json_t *value, struct flush_ticket *ticket,
				struct error *error)
{
	uint8_t bytes[16];
	if (json_string_length(value) != 2 * sizeof(bytes) ||
	    sodium_hex2bin(bytes, sizeof(bytes), json_string_value(value), 2 * sizeof(bytes), NULL,
			   NULL, NULL) != 0)
		return error_set(error, STATUS_INVALID,
				 "\"ticket\" must be one that a flush has given");
	*ticket = (struct flush_ticket){load_be(bytes, 8), load_be(bytes + 8, 8)};
	return STATUS_OK;
}

static enum status parse_value(enum admin_key which, const char *key, const json_t *value,
			       struct admin_request *request, struct error *error)
{
	struct volume_change *volume = &request->volume;
	bool names_node = strncmp(request->command->name, "node", strlen("node")) == 0;
	switch (which) {
	case KEY_NAME:
		return parse_name(value, key, names_node ? "node" : "volume", request->name, error);
	case KEY_OWNER:
		return parse_name(value, key, "node", request->owner, error);
	case KEY_COPIES:
		return parse_count(value, key, &volume->copies, error);
	case KEY_MIN_COPIES:
		return parse_count(value, key, &volume->min_copies, error);
	case KEY_BLOCK_SIZE:
		return parse_count(value, key, &volume->block_bytes, error);
	case KEY_SIZE:
		if (!json_is_integer(value) || json_integer_value(value) < 0)
			return error_set(error, STATUS_INVALID,
					 "\"size\" must be a number of bytes");
		volume->size_bytes = (uint64_t)json_integer_value(value);
		return STATUS_OK;
	case KEY_CACHE:
		if (!json_is_string(value))
			return error_set(error, STATUS_INVALID, "\"cache\" must name a mode");
		return cache_mode_parse(json_string_value(value), &volume->cache, error);
	case KEY_TICKET:
		return parse_ticket(value, &request->ticket, error);
	case KEY_DRY_RUN:
		if (!json_is_boolean(value))
			return error_set(error, STATUS_INVALID,
					 "\"dry_run\" must be true or false");
		request->dry_run = json_is_true(value);
		return STATUS_OK;
	}
	UNREACHABLE();
}

static enum status parse_keys(json_t *object, struct admin_request *request, struct error *error)
{
	/* In the order of admin_key. */
	static const char *const keys[] = {"name",       "size",  "copies",  "min_copies", "cache",
					   "block_size", "owner", "dry_run", "ticket"};
	const struct admin_command *command = request->command;
	json_object_del(object, "command");
	for (unsigned i = 0; i < ARRAY_COUNT(keys); i++) {
		const json_t *value = json_object_get(object, keys[i]);
		if (value == NULL && (command->required >> i & 1) != 0)
			return error_set(error, STATUS_INVALID, "%s needs \"%s\"", command->name,
					 keys[i]);
		if (value == NULL || ((command->required | command->optional) >> i & 1) == 0)
			continue;
		if (parse_value(1U << i, keys[i], value, request, error) != STATUS_OK)
			return error->status;
		json_object_del(object, keys[i]);
	}
	if (json_object_size(object) > 0)
		return error_set(error, STATUS_INVALID, "%s takes no \"%.64s\"", command->name,
				 json_object_iter_key(json_object_iter(object)));
	return STATUS_OK;
}

static enum status parse_document(json_t *document, struct admin_request *request,
				  struct error *error)
{
	const char *name = json_string_value(json_object_get(document, "command"));
	if (name == NULL)
		return error_set(error, STATUS_INVALID,
				 "an admin request is an object that names its \"command\"");
	request->command = admin_command_named(name);
	if (request->command == NULL)
		return error_set(error, STATUS_INVALID,
				 "sdstored %s has no command \"%.64s\". See sdadmin --help.",
				 SDSTORE_VERSION, name);
	return parse_keys(document, request, error);
}

enum status admin_parse(struct slice json, struct admin_request *request, struct error *error)
{
	*request = (struct admin_request){0};
	if (json.size_bytes > ADMIN_REQUEST_BYTES_MAX)
		return error_set(error, STATUS_INVALID, "an admin request may have at most %s",
				 size_text(ADMIN_REQUEST_BYTES_MAX).text);
	json_error_t problem;
	json_t *document = json_loadb((const char *)json.bytes, json.size_bytes,
				      JSON_REJECT_DUPLICATES, &problem);
	if (document == NULL)
		return error_set(error, STATUS_INVALID, "the admin request is not JSON: %s",
				 problem.text);
	enum status status = parse_document(document, request, error);
	json_decref(document);
	return status;
}
