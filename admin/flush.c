/* cache flush: starts it, and asks after it until it is done. */
#include "admin/admin.h"
#include "base/timeouts.h"

#include <unistd.h>

static void show_progress(const json_t *reply)
{
	uint64_t drain_ms = number_of(reply, "drain_ms");
	char line[128];

	snprintf(line, sizeof(line), "%s dirty%s%s",
		 size_text(number_of(reply, "dirty_bytes")).text,
		 drain_ms > 0 ? ", drained in about " : "",
		 drain_ms > 0 ? duration_text(drain_ms).text : "");
	terminal_progress(line);
}

static bool may_pass(enum status status)
{
	return status == STATUS_UNREACHABLE || status == STATUS_TIMEOUT;
}

/* A flush takes as long as the link needs; only the silence of the daemon or owner is limited. */
static enum status follow(struct admin *admin, json_t *request)
{
	uint64_t patience_ms = admin->timeout_ms != 0 ? admin->timeout_ms : SDADMIN_IO_MS;
	enum status status = admin_ask(admin, json_copy(request), false);
	uint64_t pause_ms = 0;

	while (status == STATUS_OK && !json_is_true(json_object_get(admin->document, "done"))) {
		uint64_t heard_ms = io_now_ms(admin->io);

		show_progress(admin->document);
		json_object_set(request, "ticket", json_object_get(admin->document, "ticket"));
		do {
			pause_ms = min_u64(2 * pause_ms + 5, PROGRESS_MS);
			usleep((useconds_t)pause_ms * 1000);
			status = admin_ask(admin, json_copy(request), false);
		} while (may_pass(status) && io_now_ms(admin->io) - heard_ms < patience_ms);
	}
	if (pause_ms > 0)
		terminal_progress("");
	return status;
}

enum status run_flush(struct admin *admin)
{
	json_t *request;
	if (arguments_request(admin, &request) != STATUS_OK)
		return STATUS_INVALID;

	enum status status = follow(admin, request);
	json_decref(request);
	if (status != STATUS_OK)
		return status;

	uint64_t dirty_bytes = number_of(admin->document, "dirty_bytes");
	json_decref(admin->document);
	admin->document = json_pack(
		"{so ss sI}", "message",
		json_textf("The copies of volume %s have all that was written before this flush.%s",
			   admin->operands[0],
			   dirty_bytes > 0 ? " More has been written since, so it is still dirty."
					   : ""),
		"name", admin->operands[0], "dirty_bytes", (json_int_t)dirty_bytes);
	return STATUS_OK;
}
