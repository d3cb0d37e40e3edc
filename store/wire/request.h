/* The messages of SERVICE_CLIENT: what the plugin and sdadmin ask of their daemon, and what that
 * daemon passes on to a volume's owner. docs/protocol.md has the bytes.
 *
 * Promise: a decoded request is within every limit below. Whether it is within the volume is for
 *          the owner to say.
 * Context: pure functions.
 *
 * What the status of a reply tells the client:
 *   MISSING      an active view of the catalog has no such volume; a node that cannot tell says
 *                UNREACHABLE
 *   STALE, NOT_OWNER, UNREACHABLE, TIMEOUT, BUSY, CONFLICT, DISK_FAILED
 *                it may pass: open a new session and send the request again
 *   any other    the final answer; CORRUPT only for a block with no good copy
 */
#pragma once

#include "base/object.h"
#include "base/text.h"
#include "wire/message.h"

#define TRANSFER_BYTES_MAX (8 * MIB) /* of one READ, WRITE, WRITE_SAME or VERIFY */
#define UNMAP_BYTES_MAX (256 * MIB)
#define MAP_RUNS_MAX 256
#define REPLY_REASON_BYTES 256
#define REQUEST_BODY_BYTES_MAX 128
#define REPLY_BODY_BYTES_MAX (2 + 9 * MAP_RUNS_MAX)

/* The numbers are sent, as the low byte of the message's type. */
enum request_kind {
	REQUEST_OPEN = 1,    /* starts a session, and ends this client's earlier ones (R8) */
	REQUEST_REFRESH = 2, /* keeps a session alive; it may be forgotten after SESSION_IDLE_MS */
	REQUEST_CLOSE = 3,   /* ends a session; the client may hang up without reading the reply */
	REQUEST_READ = 4,
	REQUEST_WRITE = 5,
	REQUEST_WRITE_SAME = 6, /* repeats the data, 512 or 4096 bytes, over the range */
	REQUEST_UNMAP = 7,      /* the whole range then reads as zeros, parts of blocks too */
	REQUEST_VERIFY = 8,     /* a read whose data is checked and not sent */
	REQUEST_MAP = 9,        /* which parts of the range take space; the range has no limit */
	REQUEST_ADMIN = 10,     /* the data is JSON, and so is the reply's, whatever its status */
};

/* The owner never issues the same one twice for a volume. */
struct session_id {
	uint64_t term;
	uint64_t number;
};

struct request {
	enum request_kind kind;
	struct uuid volume; /* all but ADMIN; zero only in an OPEN, which then goes by `name` */

	/* OPEN */
	char name[NAME_BYTES];
	struct uuid client;
	uint64_t open_count; /* rises with each OPEN of this client; a late, lower one is STALE */

	struct session_id session; /* all but OPEN and ADMIN */

	/* READ to MAP. Offset and size are multiples of 512, the size is above 0, and their sum is
	 * at most VOLUME_BYTES_MAX. */
	uint64_t not_after_ms; /* on the owner's clock: no change starts later (STATUS_TIMEOUT) */
	uint64_t offset_bytes;
	uint64_t size_bytes;

	struct slice data; /* WRITE, WRITE_SAME and ADMIN; lent like the message's */
};

struct volume_facts {
	struct uuid id;
	uint64_t size_bytes;
	uint32_t block_bytes; /* 512 or 4096 */
};

struct map_run {
	uint64_t size_bytes; /* a multiple of 512, above 0 */
	bool is_mapped;      /* otherwise it reads as zeros */
};

/* Runs that follow each other from the request's offset. There is at least one. They never pass
 * the end of the range, and may stop short of it wherever the owner likes. */
struct volume_map {
	uint32_t run_count;
	struct map_run runs[MAP_RUNS_MAX];
};

struct reply {
	enum request_kind kind;
	enum status status;
	const char *reason; /* optional, of a failure: words for the operator, cut to fit */

	/* OPEN and REFRESH */
	struct session_id session;
	struct volume_facts volume;
	uint64_t clock_ms; /* the owner's io_now_ms(), read no later than this reply is sent */

	const struct volume_map *map; /* MAP */
	struct slice data;            /* READ: all that was asked for. ADMIN */
};

/* What a decoded reply points into. */
struct reply_room {
	char reason[REPLY_REASON_BYTES];
	struct volume_map map;
};

static inline bool session_id_equal(struct session_id a, struct session_id b)
{
	return a.term == b.term && a.number == b.number;
}

/* READ to MAP. */
static inline bool request_has_range(enum request_kind kind)
{
	return kind >= REQUEST_READ && kind <= REQUEST_MAP;
}

static inline bool request_is_change(enum request_kind kind)
{
	return kind == REQUEST_WRITE || kind == REQUEST_WRITE_SAME || kind == REQUEST_UNMAP;
}

/* The most that `size_bytes` may be, for a kind that has a range. */
uint64_t request_size_limit(enum request_kind kind);
/* Whether the range and data are within the limits. */
bool request_range_is_valid(const struct request *request);
/* Whether a client sends the request again after this reply. */
bool reply_status_may_pass(enum status status);

/* Both encoders return a message that points into `body`, with an id of 0. */
struct message request_encode(const struct request *request,
			      uint8_t body[static REQUEST_BODY_BYTES_MAX]);
struct message reply_encode(const struct reply *reply, uint8_t body[static REPLY_BODY_BYTES_MAX]);

/* STATUS_UNSUPPORTED for an unknown type, STATUS_INVALID for anything else wrong. Answer those
 * with a message that has only the request's type and id, is_reply and that status. */
enum status request_decode(const struct message *message, struct request *request);
/* False if it is malformed. A failure may have an empty body; `reason` is then "". */
bool reply_decode(const struct message *message, struct reply *reply, struct reply_room *room);

/* Why a reply cannot be used. A daemon that turns a client away says why in a failure with the id
 * 0. */
const char *reply_complaint(const struct message *message, struct reply_room *room);

/* Appends to the map, joining runs that are alike. False, with nothing added, if it is full. */
bool volume_map_add(struct volume_map *map, uint64_t size_bytes, bool is_mapped);
