/* A cluster from tests/rig/rig. The test itself joins the rig's network, as the initiator. Needs
 * root. When the test passes, every node must stop cleanly and none may have crashed. */
#pragma once

#include "tests/system/checker.h"

/* The volume that the helpers here make and ask about. It is LUN 1 on every node. */
#define RIG_VOLUME "v"
#define RIG_NODES_MAX 5

struct rig {
	const char *folder;
	union {
		struct host *hosts[RIG_NODES_MAX];
		struct {
			struct host *a, *b, *c, *d, *e;
		};
	};
};

void rig_words(const struct rig *rig, const char *const *words);
#define RIG(rig, ...) rig_words(rig, WORDS(__VA_ARGS__))

/* Writes the files of nodes a, b, ... and starts none, so that the test can change them. */
struct rig *rig_new(size_t node_count);
/* Starts the nodes and makes them a cluster. */
void rig_up(struct rig *rig, size_t node_count);
/* Makes the volume, owned by node a, and exports it. */
void rig_add_volume(struct rig *rig, const char *size);
/* All three of those. */
struct rig *rig_serving(size_t node_count, const char *size);

/* sdadmin status, whatever the health. */
json_t *status_of(const struct host *host);
bool health_is(const struct host *host, const char *health);
/* The status's problems, in one text. */
const char *problems_of(const struct host *host);
/* The entry for `name` in the status that `host` gives, or NULL. */
json_t *node_seen_by(const struct host *host, const char *name);
bool sees_node_up(const struct host *host, const char *name);
/* All that the other nodes have sent it, as its link counts. */
uint64_t bytes_sent_to(const struct rig *rig, const struct host *host);
uint64_t bytes_moved(const struct host *host);
/* Waits until every copy is current and none is being moved. */
void await_health(const struct host *host);
void await_owner(const struct host *owner);
/* sdadmin, tried until it succeeds: on a busy machine a cluster can be between views. */
void sdadmin_patiently(const struct host *host, const char *const *words);
#define SDADMIN_PATIENTLY(host, ...) sdadmin_patiently(host, WORDS(__VA_ARGS__))

/* Overwrites one in a hundred of the blocks of `data`, there and on the LUN. Returns the size of
 * the 64 KiB chunks that this touches. */
uint64_t change_one_percent(const struct host *host, uint8_t *data, size_t size_bytes);
