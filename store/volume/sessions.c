#include "volume/sessions.h"

#include "base/timeouts.h"

/* A closed one is kept until it is idle, to refuse an overtaken open of the same client. */
struct session {
	struct table_link link;
	struct uuid client;
	uint64_t open_count;
	uint64_t used_ms;
	uint32_t gateway;
	bool is_closed;
};

void sessions_init(struct sessions *sessions, struct heap *heap, uint64_t term,
		   uint64_t first_number)
{
	*sessions = (struct sessions){.term = term, .next_number = first_number};
	table_init(&sessions->table, heap);
}

static void forget(struct sessions *sessions, struct session *session)
{
	table_remove(&sessions->table, &session->link);
	heap_free(sessions->table.heap, session);
}

void sessions_destroy(struct sessions *sessions)
{
	TABLE_FOR_EACH (session, &sessions->table, struct session, link)
		forget(sessions, session);
	table_destroy(&sessions->table);
}

static bool is_idle(const struct session *session, uint64_t now_ms)
{
	return now_ms > session->used_ms + SESSION_IDLE_MS;
}

enum status sessions_open(struct sessions *sessions, const struct request *open, uint32_t gateway,
			  uint64_t now_ms, struct session_id *id)
{
	TABLE_FOR_EACH (session, &sessions->table, struct session, link) {
		bool is_same_client = uuid_equal(session->client, open->client);
		if (is_same_client && open->open_count <= session->open_count)
			return STATUS_STALE;
		if (is_same_client || is_idle(session, now_ms) ||
		    (session->is_closed && sessions->table.count == SESSIONS_MAX))
			forget(sessions, session);
	}
	if (sessions->table.count == SESSIONS_MAX)
		return STATUS_BUSY;

	struct session *session = HEAP_NEW(sessions->table.heap, struct session);
	*session = (struct session){.client = open->client,
				    .open_count = open->open_count,
				    .used_ms = now_ms,
				    .gateway = gateway};
	*id = (struct session_id){sessions->term, sessions->next_number++};
	table_insert(&sessions->table, &session->link, TABLE_KEY(id->term, id->number));
	return STATUS_OK;
}

static struct session *find(const struct sessions *sessions, struct session_id id)
{
	return TABLE_FIND(&sessions->table, TABLE_KEY(id.term, id.number), struct session, link);
}

bool sessions_use(struct sessions *sessions, struct session_id id, uint64_t now_ms)
{
	struct session *session = find(sessions, id);
	if (session == NULL || session->is_closed || is_idle(session, now_ms))
		return false;
	session->used_ms = now_ms;
	return true;
}

void sessions_close(struct sessions *sessions, struct session_id id)
{
	struct session *session = find(sessions, id);
	if (session != NULL)
		session->is_closed = true;
}

struct session_census sessions_census(const struct sessions *sessions, uint64_t now_ms)
{
	struct session_census census = {0};
	TABLE_FOR_EACH (session, &sessions->table, struct session, link) {
		if (session->is_closed || is_idle(session, now_ms))
			continue;
		census.count++;
		census.gateway = session->gateway;
	}
	return census;
}
