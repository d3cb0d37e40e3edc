#include "wire/budget.h"

#include "base/timeouts.h"

#include <errno.h>

#define ASSURED_SHARE 32

void budget_init(struct budget *budget, struct io *io, uint64_t limit_bytes, budget_evict_fn evict)
{
	*budget = (struct budget){.io = io, .limit_bytes = limit_bytes, .evict = evict};
	list_init(&budget->accounts);
}

static uint64_t held_bytes(const struct account *account)
{
	return account->charged_bytes + account->arriving_bytes + account->queued_bytes;
}

static bool must_pause(const struct account *account)
{
	const struct budget *budget = account->budget;
	if (budget->pressure == 0 || account->arriving_bytes > 0 || !account->has_asked)
		return false;
	return budget->pressure > 1 || held_bytes(account) > budget->limit_bytes / ASSURED_SHARE;
}

static void look(struct io_timer *timer);

static void look_later(struct budget *budget)
{
	io_timer_start(budget->io, &budget->timer,
		       budget->pressure > 0 ? BUDGET_PROBE_MS : BUDGET_LOOK_MS, look);
}

/* A paused channel does not see the end of its stream, which lies behind what it has not read. */
static void probe(struct account *account)
{
	ssize_t result = io_socket_send(account->socket, NULL, 0);
	account->is_deserted |= result < 0 && result != -EAGAIN;
}

static void regulate(struct account *account)
{
	bool is_paused = must_pause(account);
	if (account->channel == NULL || is_paused == account->is_paused)
		return;
	if (!is_paused)
		probe(account);
	if (account->is_deserted) {
		io_timer_start(account->budget->io, &account->budget->timer, 0, look);
		return;
	}
	account->is_paused = is_paused;
	channel_pause(account->channel, is_paused);
}

static void update(struct account *account, uint64_t charged_bytes, uint64_t arriving_bytes)
{
	struct budget *budget = account->budget;
	budget->held_bytes -= held_bytes(account);
	account->charged_bytes = charged_bytes;
	account->arriving_bytes = arriving_bytes;
	account->queued_bytes =
		account->channel == NULL ? 0 : channel_queued_bytes(account->channel);
	budget->held_bytes += held_bytes(account);
	if (account_is_closed(account))
		list_remove(&account->link);
	if (list_is_empty(&budget->accounts))
		io_timer_stop(&budget->timer);

	unsigned pressure = (budget->held_bytes > budget->limit_bytes) +
			    (budget->held_bytes > 2 * budget->limit_bytes);
	if (pressure == budget->pressure) {
		regulate(account);
		return;
	}
	budget->pressure = pressure;
	if (pressure > 0 &&
	    budget->timer.due_ns > io_now_ns(budget->io) + BUDGET_PROBE_MS * 1000000ULL)
		look_later(budget);
	LIST_FOR_EACH (each, &budget->accounts, struct account, link)
		regulate(each);
}

void account_open(struct account *account, struct budget *budget, struct io_socket *socket,
		  const struct channel_events *events, void *context)
{
	*account = (struct account){.budget = budget,
				    .channel = channel_open(budget->io, socket, events, context),
				    .socket = socket};
	list_append(&budget->accounts, &account->link);
	if (!io_timer_is_running(&budget->timer))
		look_later(budget);
}

void account_hang_up(struct account *account)
{
	channel_close(account->channel);
	account->channel = NULL;
	update(account, account->charged_bytes, 0);
}

bool account_is_closed(const struct account *account)
{
	return account->channel == NULL && account->charged_bytes == 0;
}

void account_expect(struct account *account, uint64_t data_bytes)
{
	update(account, account->charged_bytes, data_bytes);
}

void account_charge(struct account *account, uint64_t size_bytes)
{
	account->has_asked = true;
	update(account, account->charged_bytes + size_bytes, 0);
}

void account_refund(struct account *account, uint64_t size_bytes)
{
	ASSERT(size_bytes <= account->charged_bytes);
	update(account, account->charged_bytes - size_bytes, account->arriving_bytes);
}

static bool is_stalled(struct account *account)
{
	account_refund(account, 0);
	uint64_t now_ms = io_now_ms(account->budget->io);
	uint64_t sent_bytes = channel_sent_bytes(account->channel);
	bool is_sending = account->queued_bytes == 0 || sent_bytes != account->sent_bytes;
	bool is_arriving = account->arriving_bytes == 0 ||
			   channel_heard_ms(account->channel) >= account->looked_ms;
	uint64_t patience_ms =
		account->budget->pressure > 1 ? BUDGET_URGENT_STALL_MS : BUDGET_STALL_MS;
	/* Time that this process slept through is not the other end's fault. */
	bool was_frozen = now_ms > account->looked_ms + patience_ms;
	if ((is_sending && is_arriving) || was_frozen)
		account->moved_ms = now_ms;
	account->sent_bytes = sent_bytes;
	account->looked_ms = now_ms;
	return now_ms >= account->moved_ms + patience_ms;
}

static void look(struct io_timer *timer)
{
	struct budget *budget = CONTAINER_OF(timer, struct budget, timer);
	look_later(budget);
	LIST_FOR_EACH_SAFE (account, &budget->accounts, struct account, link) {
		if (account->channel == NULL)
			continue;
		if (account->is_paused)
			probe(account);
		if (account->is_deserted || is_stalled(account))
			budget->evict(account);
	}
}
