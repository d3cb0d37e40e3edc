#include "tests/sim/world/corosync.h"

#include "tests/sim/world/machine.h"
#include "tests/sim/world/network.h"

#define TICK_NS (50 * MS)

struct letter {
	struct list link;
	uint64_t due_ns;
	uint64_t sender; /* 0: the bytes are a view */
	size_t size_bytes;
	_Alignas(8) uint8_t bytes[];
};

struct group_member {
	struct membership membership;
	struct resource resource;
	struct corosync *corosync;
	struct corosync_host *host;
	struct io *io;
	const struct membership_events *events;
	void *context;
	struct membership_view view; /* the last that was posted */
	bool has_view;
	bool is_closed;
	struct list letters;
	struct sim_event arrival;
	struct notice notice;
};

static void letter_arrived(struct sim_event *event);

static void await_letter(struct group_member *member)
{
	struct sim *sim = member->io->sim;
	struct letter *first = LIST_FIRST(&member->letters, struct letter, link);
	if (first != NULL)
		sim_schedule(sim, &member->arrival, subtract_or_zero(first->due_ns, sim->now_ns),
			     letter_arrived);
}

static void read_letters(struct notice *notice)
{
	struct group_member *member = CONTAINER_OF(notice, struct group_member, notice);
	struct sim *sim = member->io->sim;
	struct letter *letter;
	while ((letter = LIST_FIRST(&member->letters, struct letter, link)) != NULL &&
	       letter->due_ns <= sim->now_ns && !member->is_closed) {
		list_remove(&letter->link);
		if (letter->sender != 0)
			member->events->received(member->context, letter->sender, letter->bytes,
						 letter->size_bytes);
		else
			member->events->changed(member->context, (void *)letter->bytes);
		heap_free(&sim->heap, letter);
	}
	if (!member->is_closed)
		await_letter(member);
}

static void letter_arrived(struct sim_event *event)
{
	struct group_member *member = CONTAINER_OF(event, struct group_member, arrival);
	process_notify(member->io, &member->notice, read_letters);
}

static void post(struct group_member *member, uint64_t sender, const void *bytes, size_t size_bytes,
		 uint64_t delay_ns)
{
	struct sim *sim = member->io->sim;
	struct letter *letter = heap_resize(&sim->heap, NULL, 1, sizeof(*letter) + size_bytes);
	*letter = (struct letter){
		.due_ns = max_u64(sim->now_ns + delay_ns, member->host->deaf_until_ns),
		.sender = sender,
		.size_bytes = size_bytes};
	memcpy(letter->bytes, bytes, size_bytes);
	bool was_empty = list_is_empty(&member->letters);
	list_append(&member->letters, &letter->link);
	if (was_empty)
		await_letter(member);
}

static bool is_running(const struct corosync *corosync, uint32_t number)
{
	return corosync->sim->machines[number]->powered && !corosync->hosts[number].is_stopped &&
	       !corosync->hosts[number].is_retired;
}

static void find_view(const struct corosync *corosync, uint32_t number,
		      struct membership_view *view)
{
	uint64_t ring = corosync->hosts[number].ring | 1ULL << number;
	uint32_t vote_count = 0;
	memset(view, 0, sizeof(*view));
	if (!is_running(corosync, number))
		return;
	for (uint32_t i = 0; i < corosync->sim->machine_count; i++)
		vote_count += !corosync->hosts[i].is_retired;
	view->connected = true;
	view->quorate = 2 * bit_count(ring) > vote_count || (corosync->two_node && vote_count == 2);
	BIT_FOR_EACH (other, ring)
		if (corosync->hosts[other].process != 0)
			view->processes[view->count++] = corosync->hosts[other].process;
}

static bool views_are_equal(const struct membership_view *a, const struct membership_view *b)
{
	return a->connected == b->connected && a->quorate == b->quorate && a->count == b->count &&
	       memcmp(a->processes, b->processes, a->count * sizeof(*a->processes)) == 0;
}

static void post_views(struct corosync *corosync)
{
	struct sim *sim = corosync->sim;
	for (uint32_t i = 0; i < sim->machine_count; i++) {
		struct group_member *member = corosync->hosts[i].member;
		struct membership_view view;
		if (member == NULL ||
		    (member->has_view && sim->now_ns < member->host->late_until_ns))
			continue;
		find_view(corosync, i, &view);
		if (member->has_view && views_are_equal(&view, &member->view))
			continue;
		SIM_LOG(sim, SIM_REQUESTS, member->io->name, "corosync: %u processes, %s",
			view.count, view.quorate ? "quorate" : "not quorate");
		member->view = view;
		member->has_view = true;
		post(member, 0, &view, sizeof(view), sim_scale(sim, 50 * US, 5 * MS));
	}
}

static uint64_t find_ring(const struct corosync *corosync, uint64_t candidates)
{
	const struct network *network = corosync->sim->network;
	uint64_t ring = 0;
	uint64_t unreached = 0;
	BIT_FOR_EACH (number, candidates) {
		if ((network->cut[number] & ring) == 0 && (unreached >> number & 1) == 0) {
			ring |= 1ULL << number;
			unreached |= network->cut[number];
		}
	}
	return ring;
}

/* True if some ring is not as the network would have it. */
static bool compare_rings(struct corosync *corosync, bool install)
{
	uint64_t rest = 0;
	bool differs = false;
	for (uint32_t i = 0; i < corosync->sim->machine_count; i++) {
		if (is_running(corosync, i))
			rest |= 1ULL << i;
		else
			corosync->hosts[i].ring = 0;
	}
	while (rest != 0) {
		uint64_t ring = find_ring(corosync, rest);
		rest &= ~ring;
		BIT_FOR_EACH (number, ring) {
			struct corosync_host *host = &corosync->hosts[number];
			differs |= host->ring != ring;
			if (install)
				host->ring = ring;
			if (install && host->member == NULL)
				host->process = 0;
		}
	}
	return differs;
}

static void tick(struct sim_event *event)
{
	struct corosync *corosync = CONTAINER_OF(event, struct corosync, tick);
	struct sim *sim = corosync->sim;
	bool is_due = corosync->install_ns != 0 && sim->now_ns >= corosync->install_ns;
	if (!compare_rings(corosync, is_due) || is_due)
		corosync->install_ns = 0;
	else if (corosync->install_ns == 0)
		corosync->install_ns =
			sim->now_ns + sim_between(sim, corosync->token_ns / 4, corosync->token_ns);
	post_views(corosync);
	sim_schedule(sim, event, TICK_NS, tick);
}

struct corosync *corosync_new(struct sim *sim)
{
	struct corosync *corosync = HEAP_NEW(&sim->heap, struct corosync);
	corosync->sim = sim;
	corosync->two_node = sim_one_in(sim, 2);
	corosync->token_ns = sim_scale(sim, 200 * MS, 2500 * MS);
	compare_rings(corosync, true);
	sim_schedule(sim, &corosync->tick, TICK_NS, tick);
	return corosync;
}

static struct group_member *member_of(struct membership *membership)
{
	struct group_member *member = CONTAINER_OF(membership, struct group_member, membership);
	SIM_CHECK(member->io->sim, !member->is_closed, "%s used a membership that it had closed",
		  member->io->name);
	return member;
}

static void join_group(struct membership *membership, const struct membership_events *events,
		       void *context)
{
	struct group_member *member = member_of(membership);
	member->events = events;
	member->context = context;
	member->host->member = member;
	/* Like a node id and a process id: in no order, and never 0. */
	member->host->process = (uint64_t)sim_below(member->io->sim, 1000) << 32 |
				++member->corosync->process_count;
	post_views(member->corosync);
}

static void send_to_group(struct membership *membership, const uint8_t *bytes, size_t size_bytes)
{
	struct group_member *member = member_of(membership);
	struct corosync *corosync = member->corosync;
	struct network *network = corosync->sim->network;
	uint32_t from = member->io->machine->number;
	SIM_CHECK(corosync->sim, size_bytes <= MEMBERSHIP_MESSAGE_BYTES_MAX,
		  "a message to the group is too large");
	if (!is_running(corosync, from))
		return;
	BIT_FOR_EACH (to, member->host->ring | 1ULL << from) {
		struct corosync_host *host = &corosync->hosts[to];
		if (host->member != NULL && is_running(corosync, to) &&
		    network_passes(network, from, to) &&
		    !sim_one_in(corosync->sim, host->loss_one_in))
			post(host->member, member->host->process, bytes, size_bytes,
			     network_delay_ns(network, from, to, size_bytes));
	}
}

static void leave_group(struct resource *resource)
{
	struct group_member *member = CONTAINER_OF(resource, struct group_member, resource);
	member->is_closed = true;
	list_remove(&resource->link);
	list_remove(&member->notice.link);
	sim_cancel(member->io->sim, &member->arrival);
	if (member->host->member != member)
		return;
	member->host->member = NULL;
	if (member->io->machine->powered) {
		member->host->process = 0;
		post_views(member->corosync);
	}
}

static void close_membership(struct membership *membership)
{
	leave_group(&member_of(membership)->resource);
}

struct membership *corosync_membership(struct corosync *corosync, struct io *io)
{
	struct group_member *member = HEAP_NEW(&io->sim->heap, struct group_member);
	member->membership = (struct membership){join_group, send_to_group, close_membership};
	member->corosync = corosync;
	member->host = &corosync->hosts[io->machine->number];
	member->io = io;
	list_init(&member->letters);
	process_hold(io, &member->resource, leave_group);
	return &member->membership;
}
