#include "tests/system/rig.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)

void rig_words(const struct rig *rig, const char *const *words)
{
	run_words_ok(words_join(WORDS("tests/rig/rig", rig->folder), words));
}

static void rig_finish(void *context)
{
	struct rig *rig = context;
	RIG(rig, "stop", "all", "sdstored", "tgtd");
	RIG(rig, "down");
	const char *crashes_path = textf("%s/crashes.log", rig->folder);
	if (file_exists(crashes_path))
		ck_abort_msg("%s", file_read(crashes_path, NULL));
}

static void join_network(const struct rig *rig)
{
	char *name = file_read(textf("%s/rig-name", rig->folder), NULL);
	name[strcspn(name, "\n")] = '\0';
	int fd = open(textf("/run/netns/%s", name), O_RDONLY | O_CLOEXEC);
	ck_assert_int_eq(setns(fd, CLONE_NEWNET), 0);
	close(fd);
}

struct rig *rig_new(size_t node_count)
{
	setenv("BUILD", build_path(""), 1);
	setenv("DISK_SIZE", "256MiB", 0);
	setenv("JOURNAL_SIZE", "16MiB", 0);
	struct rig *rig = allocate(sizeof(*rig));
	rig->folder = test_path("rig");
	const char *const *words = WORDS("create");
	for (size_t i = 0; i < RIG_NODES_MAX; i++) {
		const char *name = textf("%c", (char)('a' + i));
		rig->hosts[i] = host_describe(name, textf("%s/%s", rig->folder, name),
					      textf("192.0.2.%zu:3260", i + 1));
		words = words_join(words, WORDS(i < node_count ? name : NULL));
	}
	rig_words(rig, words);
	at_test_end(rig_finish, rig);
	join_network(rig);
	return rig;
}

void rig_up(struct rig *rig, size_t node_count)
{
	RIG(rig, "up", textf("%zu", node_count));
	await_health(rig->a);
}

void rig_add_volume(struct rig *rig, const char *size)
{
	SDADMIN_PATIENTLY(rig->a, "volume", "create", RIG_VOLUME, size);
	await_owner(rig->a);
	RIG(rig, "export", RIG_VOLUME, "1");
}

struct rig *rig_serving(size_t node_count, const char *size)
{
	struct rig *rig = rig_new(node_count);
	rig_up(rig, node_count);
	rig_add_volume(rig, size);
	return rig;
}

json_t *status_of(const struct host *host)
{
	struct outcome outcome = SDADMIN(host, "--json", "status");
	/* The last one is printed with the logs if the test fails. */
	file_write_text(textf("%s/status.log", host->folder),
			json_dumps(outcome_json(outcome), JSON_COMPACT));
	return outcome_json(outcome);
}

bool health_is(const struct host *host, const char *health)
{
	return strcmp(member_text(status_of(host), "health"), health) == 0;
}

const char *problems_of(const struct host *host)
{
	return json_dumps(json_object_get(status_of(host), "problems"), JSON_ENCODE_ANY);
}

json_t *node_seen_by(const struct host *host, const char *name)
{
	const json_t *nodes = json_object_get(status_of(host), "nodes");
	for (size_t i = 0; i < json_array_size(nodes); i++)
		if (strcmp(member_text(json_array_get(nodes, i), "name"), name) == 0)
			return json_array_get(nodes, i);
	return NULL;
}

bool sees_node_up(const struct host *host, const char *name)
{
	return json_is_true(json_object_get(node_seen_by(host, name), "up"));
}

uint64_t bytes_sent_to(const struct rig *rig, const struct host *host)
{
	const char *path = textf("/sys/class/net/node-%s/statistics/tx_bytes", host->name);
	return strtoull(RUN_OK("tests/rig/rig", rig->folder, "exec", "cat", path).out, NULL, 10);
}

uint64_t bytes_moved(const struct host *host)
{
	return member_number(json_object_get(status_of(host), "repair"), "bytes_moved");
}

static bool is_at_rest(const struct host *host)
{
	const json_t *status = status_of(host);
	const json_t *repair = json_object_get(status, "repair");
	return strcmp(member_text(status, "health"), "ok") == 0 &&
	       member_number(repair, "copies_left") == 0;
}

void await_health(const struct host *host)
{
	WAIT_UNTIL(is_at_rest(host));
}

void sdadmin_patiently(const struct host *host, const char *const *words)
{
	enum {
		EXIT_EXISTS = 3
	};
	uint64_t began_ms = now_ms();
	for (bool is_first = true;; is_first = false) {
		struct outcome outcome = run_words(sdadmin_command(host, words), NULL);
		/* An attempt that timed out may still have been carried out. */
		if (outcome.status == 0 || (outcome.status == EXIT_EXISTS && !is_first))
			return;
		wait_a_little(began_ms, textf("%s %s: %s", words[0], words[1], outcome.err),
			      __FILE__, __LINE__);
	}
}

void await_owner(const struct host *owner)
{
	SDADMIN_PATIENTLY(owner, "volume", "set", RIG_VOLUME, "--owner", owner->name);
	WAIT_UNTIL(json_equal(
		json_object_get(SDADMIN_JSON(owner, "volume", "info", RIG_VOLUME), "owner"),
		json_string(owner->name)));
}

uint64_t change_one_percent(const struct host *host, uint8_t *data, size_t size_bytes)
{
	struct initiator *initiator = initiator_login(host, 1);
	bool *is_touched = allocate(size_bytes / CHUNK_BYTES + 1);
	uint64_t touched_bytes = 0;
	uint64_t random = test_seed();
	for (size_t i = 0; i < size_bytes / 4096 / 100; i++) {
		size_t offset = random_next(&random) % (size_bytes / 4096) * 4096;
		memcpy(data + offset, random_bytes(random, 4096), 4096);
		initiator_write(initiator, offset, data + offset, 4096);
		touched_bytes += is_touched[offset / CHUNK_BYTES] ? 0 : CHUNK_BYTES;
		is_touched[offset / CHUNK_BYTES] = true;
	}
	return touched_bytes;
}
