/* An admin request on its way through the daemon. admin.c takes every command through the same
 * steps; each admin_command says what is done at them.
 *
 * Context: the event loop only.
 */
#pragma once

#include "node/clients.h"
#include "node/render.h"

#define ADMIN_JOBS_MAX 256

enum admin_key {
	KEY_NAME = 1 << 0,
	KEY_SIZE = 1 << 1,
	KEY_COPIES = 1 << 2,
	KEY_MIN_COPIES = 1 << 3,
	KEY_CACHE = 1 << 4,
	KEY_BLOCK_SIZE = 1 << 5,
	KEY_OWNER = 1 << 6,
	KEY_DRY_RUN = 1 << 7,
	KEY_TICKET = 1 << 8,
};

struct admin_job;

struct admin_command {
	const char *name;
	unsigned required; /* masks of admin_key */
	unsigned optional;
	bool only_looks;      /* it needs no quorum, and has a survey */
	bool surveys_first;   /* it has a survey, although it makes a change */
	bool compares_copies; /* that survey has the freshness of the volume's copies */
	bool asks_owner;      /* the job's question, before any change */
	/* Checks the request, and fills in the proposal or the cluster command, if it has one. */
	enum status (*prepare)(struct admin_job *job);
	/* Optional: after the change, what is waited for. If it is false, it says why. */
	bool (*is_complete)(struct admin_job *job);
	/* NULL, with the outcome set, for a failure. */
	json_t *(*render)(struct admin_job *job);
};

/* A key that is not there is 0 or empty. */
struct admin_request {
	const struct admin_command *command;
	char name[NAME_BYTES];
	char owner[NAME_BYTES];
	struct volume_change volume; /* but for the name, the owner and the ids */
	bool dry_run;
	struct flush_ticket ticket;
};

struct admin_job {
	struct node *node;
	struct job *job;
	struct list link;
	struct admin_request request;
	struct error outcome; /* a failure, or the message of DONE */

	enum {
		ADMIN_SURVEYING,
		ADMIN_ASKING,
		ADMIN_CHANGING,
		ADMIN_COMPLETING,
		ADMIN_SPREADING,
	} state;
	struct survey survey;
	struct cluster_proposal proposal; /* if its change has a kind */
	bool has_order;
	struct cluster_command order;
	uint64_t volume_id;
	struct owner_question question;
	struct owner_verdict verdict;
	struct peer_call call;
	uint32_t busy_count;
	uint64_t give_up_ms;
	struct io_timer timer;
};

/* Each ends with one that has no name. */
extern const struct admin_command admin_volume_commands[];
extern const struct admin_command admin_cache_commands[];
extern const struct admin_command admin_node_commands[];

/* For the commands. Each of these sets the outcome when it fails. */
enum status admin_need_quorum(struct admin_job *job);
const struct catalog_volume *admin_find_volume(struct admin_job *job);
const struct catalog_member *admin_find_member(struct admin_job *job, const char *name);
/* Begins a proposal about the request's volume. */
const struct catalog_volume *admin_change_volume(struct admin_job *job,
						 enum catalog_change_kind kind);
json_t *admin_render_done(struct admin_job *job);

/* NULL if there is none of that name. */
const struct admin_command *admin_command_named(const char *name);
enum status admin_parse(struct slice json, struct admin_request *request, struct error *error);

/* Takes the job over. */
void admin_serve(struct job *job);
/* Ends every request, but for cluster commands, which end when the cluster stops. */
void admin_close(struct node *node);
