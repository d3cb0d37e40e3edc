#include "wire/peers_private.h"

#include "base/checksum.h"
#include "base/timeouts.h"

#include <sodium.h>

enum status peers_open(struct io *io, const struct peers_options *options, struct peers **peers,
		       struct error *error)
{
	struct io_socket *listener = NULL;
	if (options->listen_address != NULL &&
	    io_socket_listen(io, options->listen_address, &listener, error) != STATUS_OK)
		return error_prefix(error, "cluster.listen");

	struct peers *made = HEAP_NEW(io_heap(io), struct peers);
	made->io = io;
	made->heap = io_heap(io);
	made->listener = listener;
	if (options->cluster_name != NULL)
		text_copy(made->secret.cluster_name, NAME_BYTES, options->cluster_name);
	memcpy(made->secret.key, options->key, CLUSTER_KEY_BYTES);
	table_init(&made->members, made->heap);
	table_init(&made->calls, made->heap);
	list_init(&made->failed_calls);
	list_init(&made->strangers);
	for (size_t i = 0; i < PEER_SERVICE_COUNT; i++)
		budget_init(&made->servers[i].budget, io, options->serving_bytes_max,
			    peer_link_evict);
	if (listener != NULL)
		peers_listen(made);
	*peers = made;
	return STATUS_OK;
}

static void disconnect(struct peer *peer)
{
	for (size_t i = 0; i < PEER_SERVICE_COUNT; i++) {
		peer_line_close(&peer->lines[i]);
		if (peer->links[i] != NULL)
			peer_link_close(peer->links[i]);
	}
}

void peers_close(struct peers *peers)
{
	if (peers == NULL)
		return;
	TABLE_FOR_EACH (peer, &peers->members, struct peer, by_member) {
		disconnect(peer);
		table_remove(&peers->members, &peer->by_member);
		heap_free(peers->heap, peer);
	}
	ASSERT(list_is_empty(&peers->failed_calls));
	for (size_t i = 0; i < PEER_SERVICE_COUNT; i++)
		ASSERT(list_is_empty(&peers->servers[i].budget.accounts));
	peers_close_strangers(peers);
	io_socket_close(peers->listener);
	io_timer_stop(&peers->tick);
	io_cancel(&peers->fail_task);
	table_destroy(&peers->members);
	table_destroy(&peers->calls);
	sodium_memzero(&peers->secret, sizeof(peers->secret));
	heap_free(peers->heap, peers);
}

static struct peer *find_even_forgotten(const struct peers *peers, uint32_t member)
{
	return TABLE_FIND(&peers->members, TABLE_KEY(0, member), struct peer, by_member);
}

struct peer *peers_find(const struct peers *peers, uint32_t member)
{
	struct peer *peer = find_even_forgotten(peers, member);
	return peer != NULL && peer->address[0] != '\0' ? peer : NULL;
}

void peers_set_self(struct peers *peers, struct uuid cluster, uint32_t member)
{
	if (uuid_equal(peers->cluster, cluster) && peers->self == member)
		return;
	peers->cluster = cluster;
	peers->self = member;
	TABLE_FOR_EACH (peer, &peers->members, struct peer, by_member)
		disconnect(peer);
}

static struct peer *add_peer(struct peers *peers, uint32_t member)
{
	struct peer *peer = HEAP_NEW(peers->heap, struct peer);
	peer->peers = peers;
	peer->member = member;
	for (size_t i = 0; i < PEER_SERVICE_COUNT; i++) {
		peer->lines[i].peer = peer;
		peer->lines[i].service = (enum service)i;
		list_init(&peer->lines[i].calls);
	}
	table_insert(&peers->members, &peer->by_member, TABLE_KEY(0, member));
	return peer;
}

/* A forgotten peer stays allocated, because this may be called from one of its callbacks. */
void peers_set_address(struct peers *peers, uint32_t member, const char *address)
{
	struct peer *peer = find_even_forgotten(peers, member);
	if (peer == NULL && address == NULL)
		return;
	if (peer == NULL)
		peer = add_peer(peers, member);
	if (address != NULL && strcmp(peer->address, address) == 0)
		return;
	disconnect(peer);
	text_copy(peer->address, sizeof(peer->address), address == NULL ? "" : address);
}

void peers_disconnect(struct peers *peers, uint32_t member)
{
	struct peer *peer = peers_find(peers, member);
	if (peer != NULL)
		disconnect(peer);
}

bool peers_has_lasted(const struct peers *peers, uint64_t since_ms, uint64_t limit_ms)
{
	return io_now_ms(peers->io) >= max_u64(since_ms, peers->awake_since_ms) + limit_ms;
}

static void tick(struct io_timer *timer)
{
	struct peers *peers = CONTAINER_OF(timer, struct peers, tick);
	/* After a freeze, what the peers sent meanwhile still waits in the sockets. */
	uint64_t now_ms = io_now_ms(peers->io);
	if (now_ms > peers->tick_due_ms + PEER_SILENCE_MS / 2)
		peers->awake_since_ms = now_ms;

	bool is_needed = peers_serving_tick(peers);
	TABLE_FOR_EACH (peer, &peers->members, struct peer, by_member)
		for (size_t i = 0; i < PEER_SERVICE_COUNT; i++)
			is_needed |= peer_line_tick(&peer->lines[i]);
	if (is_needed)
		peers_need_tick(peers);
}

void peers_need_tick(struct peers *peers)
{
	if (io_timer_is_running(&peers->tick))
		return;
	peers->tick_due_ms = io_now_ms(peers->io) + PEER_HEARTBEAT_MS;
	io_timer_start(peers->io, &peers->tick, PEER_HEARTBEAT_MS, tick);
}

static bool is_news(struct peers *peers, uint32_t complaint)
{
	uint64_t now_ms = io_now_ms(peers->io);
	if (now_ms >= peers->complaints_until_ms) {
		peers->complaints_until_ms = now_ms + PEER_LOG_MS;
		peers->complaint_count = 0;
	}
	for (uint32_t i = 0; i < peers->complaint_count; i++)
		if (peers->complaints[i] == complaint)
			return false;
	if (peers->complaint_count == PEER_COMPLAINTS_MAX)
		return false;
	peers->complaints[peers->complaint_count++] = complaint;
	return true;
}

void peers_complain(struct peers *peers, const char *way, const char *address,
		    const struct error *error)
{
	/* Without the port, which differs at each attempt of one caller. */
	const char *port = strrchr(address, ':');
	uint32_t complaint =
		checksum(0, address, port == NULL ? strlen(address) : (size_t)(port - address));
	if (!is_news(peers, checksum(complaint, error->message, strlen(error->message))))
		return;
	if (error->status == STATUS_UNREACHABLE)
		io_log(peers->io, IO_LOG_INFO, "no connection %s %s: %s", way, address,
		       error->message);
	else
		io_log(peers->io, IO_LOG_WARNING, "refused the connection %s %s: %s", way, address,
		       error->message);
}
