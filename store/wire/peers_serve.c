/* The serving end: admitting callers, handing their requests on, and pushing back. */
#include "wire/peers_private.h"

#include "base/timeouts.h"

#define STRANGERS_MAX 256 /* twice what every service of 32 nodes opens at once */
#define REQUEST_OVERHEAD_BYTES (4 * KIB)
/* Each connection may always hold this part of a service's limit, so none can starve another. */
#define ASSURED_SHARE 32

struct stranger {
	struct handshake handshake;
	struct peers *peers;
	struct list link;
	uint64_t since_ms;
};

struct peer_request {
	struct peer_link *link;
	uint16_t type;
	uint64_t id;
	uint64_t charged_bytes;
};

static struct peer_server *server_of(const struct peer_link *link)
{
	return &link->peers->servers[link->service];
}

static void regulate(struct peer_link *link)
{
	struct peer_server *server = server_of(link);
	uint64_t limit_bytes = link->peers->serving_bytes_max;
	bool paused = link->channel != NULL && server->held_bytes > limit_bytes &&
		      link->request_bytes + link->queued_bytes > limit_bytes / ASSURED_SHARE;
	if (paused == link->paused)
		return;
	link->paused = paused;
	server->paused_count = paused ? server->paused_count + 1 : server->paused_count - 1;
	if (link->channel != NULL)
		channel_pause(link->channel, paused);
}

/* Counts the replies that wait to leave. */
static void recount(struct peer_link *link)
{
	struct peer_server *server = server_of(link);
	uint64_t queued_bytes = link->channel == NULL ? 0 : channel_queued_bytes(link->channel);
	if (queued_bytes < link->queued_bytes || link->queued_bytes == 0)
		link->moved_ms = io_now_ms(link->peers->io);
	server->held_bytes += queued_bytes - link->queued_bytes;
	link->queued_bytes = queued_bytes;
}

/* After the link has let go of memory. It may be freed. */
static void settle(struct peer_link *link)
{
	struct peer_server *server = server_of(link);
	recount(link);
	regulate(link);
	if (link->channel == NULL && link->request_count == 0) {
		list_remove(&link->link);
		heap_free(link->peers->heap, link);
	}
	if (server->paused_count > 0)
		LIST_FOR_EACH (other, &server->links, struct peer_link, link)
			regulate(other);
}

void peer_link_close(struct peer_link *link)
{
	peers_find(link->peers, link->member)->links[link->service] = NULL;
	channel_close(link->channel);
	link->channel = NULL;
	settle(link);
}

static void link_send(struct peer_link *link, const struct message *message)
{
	recount(link);
	channel_send(link->channel, message);
	link->sent_ms = io_now_ms(link->peers->io);
	peers_need_tick(link->peers);
}

void peers_reply(struct peer_request *request, const struct message *reply)
{
	struct peer_link *link = request->link;
	struct message message = *reply;
	message.type = request->type;
	message.id = request->id;
	message.is_reply = true;
	if (link->channel != NULL)
		link_send(link, &message);
	link->request_count--;
	link->request_bytes -= request->charged_bytes;
	server_of(link)->held_bytes -= request->charged_bytes;
	heap_free(link->peers->heap, request);
	settle(link);
}

void peer_request_charge(struct peer_request *request, uint64_t size_bytes)
{
	request->charged_bytes += size_bytes;
	request->link->request_bytes += size_bytes;
	server_of(request->link)->held_bytes += size_bytes;
	regulate(request->link);
}

uint32_t peer_request_member(const struct peer_request *request)
{
	return request->link->member;
}

void peers_serve(struct peers *peers, enum service service, peer_serve_fn serve, void *context)
{
	ASSERT(service < PEER_SERVICE_COUNT);
	peers->servers[service].serve = serve;
	peers->servers[service].context = context;
}

static void link_failed(void *context, const struct error *error)
{
	struct peer_link *link = context;
	if (error->status != STATUS_UNREACHABLE)
		peers_complain(link->peers, "from", peers_find(link->peers, link->member)->address,
			       error);
	peer_link_close(link);
}

static void link_received(void *context, struct message *message)
{
	struct peer_link *link = context;
	struct peer_server *server = server_of(link);
	struct peer_request *request = HEAP_NEW(link->peers->heap, struct peer_request);
	*request = (struct peer_request){.link = link, .type = message->type, .id = message->id};
	link->request_count++;
	peer_request_charge(request, REQUEST_OVERHEAD_BYTES + message->data.size_bytes);

	if (message->is_reply || message->type >> 8 != link->service)
		peers_reply(request, &(struct message){.status = STATUS_UNSUPPORTED});
	else if (server->serve == NULL)
		peers_reply(request, &(struct message){.status = STATUS_UNREACHABLE});
	else
		server->serve(server->context, request, message);
}

static void link_drained(void *context)
{
	settle(context);
}

/* Only the link's own end knows that a large request is still arriving, so it is always watched. */
static void link_tick(struct peer_link *link)
{
	struct peers *peers = link->peers;
	recount(link);
	if (link->queued_bytes > 0 && peers_has_lasted(peers, link->moved_ms, PEER_STALL_MS)) {
		peer_link_close(link);
		return;
	}
	bool is_awaited =
		link->request_count > 0 || channel_heard_ms(link->channel) > link->sent_ms;
	if (is_awaited && link->queued_bytes == 0)
		link_send(link, &(struct message){.type = PEER_HEARTBEAT});
	settle(link);
}

static void admit(struct peers *peers, struct handshake *handshake)
{
	static const struct channel_events events = {
		.received = link_received, .failed = link_failed, .drained = link_drained};
	struct peer *peer = peers_find(peers, handshake->claim.caller);
	if (peer == NULL || handshake->claim.callee != peers->self) {
		io_socket_close(handshake->socket);
		return;
	}
	/* Nothing from the old connection may be served after anything from the new (R8). */
	enum service service = handshake->claim.service;
	if (peer->links[service] != NULL)
		peer_link_close(peer->links[service]);

	struct peer_link *link = HEAP_NEW(peers->heap, struct peer_link);
	link->peers = peers;
	link->member = peer->member;
	link->service = service;
	link->channel = channel_open(peers->io, handshake->socket, &events, link);
	list_append(&server_of(link)->links, &link->link);
	peer->links[service] = link;
	peers_need_tick(peers);
}

static void forget_stranger(struct stranger *stranger)
{
	list_remove(&stranger->link);
	stranger->peers->stranger_count--;
	heap_free(stranger->peers->heap, stranger);
}

static void close_stranger(struct stranger *stranger)
{
	io_socket_close(stranger->handshake.socket);
	forget_stranger(stranger);
}

static enum handshake_verdict judge(struct handshake *handshake)
{
	const struct peers *peers = CONTAINER_OF(handshake, struct stranger, handshake)->peers;
	const struct handshake_claim *claim = &handshake->claim;
	if (peers->self == 0)
		return HANDSHAKE_NOT_A_MEMBER;
	if (!uuid_equal(claim->cluster, peers->cluster))
		return HANDSHAKE_OTHER_CLUSTER;
	if (claim->callee != peers->self)
		return HANDSHAKE_OTHER_MEMBER;
	if (peers_find(peers, claim->caller) == NULL)
		return HANDSHAKE_UNKNOWN_CALLER;
	return claim->service < PEER_SERVICE_COUNT ? HANDSHAKE_ACCEPTED : HANDSHAKE_UNKNOWN_SERVICE;
}

static void handshake_ended(struct handshake *handshake, const struct error *error)
{
	struct stranger *stranger = CONTAINER_OF(handshake, struct stranger, handshake);
	if (error == NULL) {
		admit(stranger->peers, handshake);
		forget_stranger(stranger);
		return;
	}
	if (error->status != STATUS_UNREACHABLE)
		peers_complain(stranger->peers, "from", io_socket_peer_text(handshake->socket),
			       error);
	close_stranger(stranger);
}

static void accept_stranger(void *context, unsigned events)
{
	static const struct handshake_events handshake_events = {judge, handshake_ended};
	(void)events;
	struct peers *peers = context;
	struct io_socket *socket = io_socket_accept(peers->listener);
	if (socket == NULL)
		return;
	/* The oldest goes, so that idle connections cannot lock a member out. */
	if (peers->stranger_count == STRANGERS_MAX)
		close_stranger(LIST_FIRST(&peers->strangers, struct stranger, link));

	struct stranger *stranger = HEAP_NEW(peers->heap, struct stranger);
	stranger->peers = peers;
	stranger->since_ms = io_now_ms(peers->io);
	stranger->handshake = (struct handshake){
		.socket = socket, .secret = &peers->secret, .events = &handshake_events};
	list_append(&peers->strangers, &stranger->link);
	peers->stranger_count++;
	handshake_start(peers->io, &stranger->handshake);
	peers_need_tick(peers);
}

void peers_listen(struct peers *peers)
{
	io_socket_watch(peers->listener, IO_SOCKET_READABLE, accept_stranger, peers);
}

void peers_close_strangers(struct peers *peers)
{
	LIST_FOR_EACH_SAFE (stranger, &peers->strangers, struct stranger, link)
		close_stranger(stranger);
}

bool peers_serving_tick(struct peers *peers)
{
	LIST_FOR_EACH_SAFE (stranger, &peers->strangers, struct stranger, link)
		if (peers_has_lasted(peers, stranger->since_ms, PEER_SILENCE_MS))
			close_stranger(stranger);

	bool is_needed = peers->stranger_count > 0;
	for (size_t i = 0; i < PEER_SERVICE_COUNT; i++) {
		LIST_FOR_EACH_SAFE (link, &peers->servers[i].links, struct peer_link, link)
			if (link->channel != NULL)
				link_tick(link);
		is_needed |= !list_is_empty(&peers->servers[i].links);
	}
	return is_needed;
}
