/* Leases (R7): asking for grants, giving them, and noticing a member that does neither.
 *
 * Grants go on under the old view while a round runs, so a round costs no lease. A grant names what
 * its asker must have applied: the granter's committed position, or its last stamp or change of
 * voters if that is later. So a node that is let back into a view learns what it has lost before
 * its lease holds again, and nobody counts a majority by voters that are two changes old.
 */
#include "cluster/state.h"

#include <stdlib.h>

int lease_find(const struct cluster *cluster, uint32_t member)
{
	for (int i = 0; i < MEMBERS_MAX; i++)
		if (cluster->lease.links[i].member == member)
			return i;
	return -1;
}

static bool is_remote(const struct link *link)
{
	return link->cluster->peers != NULL && link->member != link->cluster->ledger.now.member;
}

static void drop_link(struct link *link)
{
	if (link->asking)
		peers_abandon(link->cluster->peers, &link->call);
	*link = (struct link){0};
}

void lease_follow_catalog(struct cluster *cluster)
{
	const struct catalog *catalog = &cluster->ledger.committed;
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		struct link *link = &cluster->lease.links[i];
		if (link->member == 0 || catalog_member(catalog, link->member) != NULL)
			continue;
		if (is_remote(link))
			peers_set_address(cluster->peers, link->member, NULL);
		drop_link(link);
	}
	for (uint32_t i = 0; i < catalog->member_count; i++) {
		const struct catalog_member *member = catalog->members[i];
		int place = lease_find(cluster, member->id);
		struct link *link =
			&cluster->lease.links[place >= 0 ? place : lease_find(cluster, 0)];
		if (place < 0)
			*link = (struct link){cluster, member->id,
					      .absent_since_ms = cluster_now_ms(cluster)};
		if (strcmp(link->address, member->address) == 0)
			continue;
		text_copy(link->address, sizeof(link->address), member->address);
		if (is_remote(link))
			peers_set_address(cluster->peers, link->member,
					  link->address[0] != '\0' ? link->address : NULL);
	}
}

static bool is_in_view(const struct cluster *cluster, uint32_t id)
{
	const struct catalog_member *member = catalog_member(&cluster->ledger.committed, id);
	return member != NULL && roster_find(&cluster->view, member->node) >= 0;
}

static struct position grant_position(const struct ledger *ledger)
{
	bool fenced = position_compare(ledger->fence, ledger->now.committed_at) > 0;
	return fenced ? ledger->fence : ledger->now.committed_at;
}

uint64_t lease_wait_ms(const struct cluster *cluster)
{
	uint64_t granted_ms = cluster->opened_ms; /* this node's last process may have granted */
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		const struct link *link = &cluster->lease.links[i];
		if (link->granted_ms > granted_ms && !is_in_view(cluster, link->member))
			granted_ms = link->granted_ms;
	}
	return subtract_or_zero(granted_ms + LEASE_MS, cluster_now_ms(cluster));
}

static enum status grant(struct cluster *cluster, uint32_t member, struct writer *body)
{
	int place = lease_find(cluster, member);
	if (place < 0 || member == 0)
		return STATUS_STALE;
	struct link *link = &cluster->lease.links[place];
	link->heard_ms = cluster_now_ms(cluster);
	if (ledger_has_failed(&cluster->ledger))
		return STATUS_DISK_FAILED; /* which the asker takes for silence */
	if (!is_in_view(cluster, member) || cluster_is_superseded(cluster))
		return STATUS_STALE;
	link->granted_ms = link->heard_ms;
	put_position(body, grant_position(&cluster->ledger));
	return STATUS_OK;
}

static void serve(void *context, struct peer_request *request, struct message *message)
{
	uint8_t bytes[GRANT_BYTES];
	struct writer body = writer_fixed(bytes, sizeof(bytes));
	struct message reply = {.status = STATUS_UNSUPPORTED};
	if (message->type == MESSAGE_LEASE)
		reply.status = grant(context, peer_request_member(request), &body);
	reply.body = reader_of_writer(&body);
	peers_reply(request, &reply);
}

static void count_if_applied(struct link *link)
{
	if (position_compare(link->early_at, link->cluster->ledger.now.committed_at) <= 0)
		link->counted_until_ms = max_u64(link->counted_until_ms, link->early_until_ms);
}

static void granted(struct link *link, struct position position)
{
	count_if_applied(link);
	link->early_at = position;
	link->early_until_ms = link->asked_ms + LEASE_MS - LEASE_MARGIN_MS;
	count_if_applied(link);
}

static void answered(struct peer_call *call, struct message *reply)
{
	struct link *link = CONTAINER_OF(call, struct link, call);
	struct cluster *cluster = link->cluster;
	link->asking = false;
	if (reply->status != STATUS_OK && reply->status != STATUS_STALE)
		return;
	link->heard_ms = cluster_now_ms(cluster);
	struct position position = get_position(&reply->body);
	if (reply->status != STATUS_OK || !reader_is_done(&reply->body))
		return;
	granted(link, position);
	if (cluster->lease.until_ms < link->heard_ms + 2 * CLUSTER_TICK_MS)
		cluster_wake(cluster); /* otherwise the next tick is soon enough */
}

/* A newcomer would refuse the connection until it has the catalog. */
static bool is_worth_asking(const struct link *link)
{
	const struct catalog_member *member =
		catalog_member(&link->cluster->ledger.accepted, link->member);
	return is_in_view(link->cluster, link->member) &&
	       (member == NULL || member->voter || link->heard_ms != 0);
}

static void renew(struct cluster *cluster)
{
	cluster->lease.renewed_ms = cluster_now_ms(cluster);
	cluster->lease.renewed_at = cluster->ledger.fence;
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		struct link *link = &cluster->lease.links[i];
		if (link->member == 0 || link->asking || !is_worth_asking(link))
			continue;
		link->asked_ms = cluster->lease.renewed_ms;
		link->asking = is_remote(link);
		if (link->asking)
			peers_call(cluster->peers, link->member, &link->call,
				   &(struct message){.type = MESSAGE_LEASE}, answered);
		else
			granted(link, grant_position(&cluster->ledger));
	}
}

static int later_first(const void *a, const void *b)
{
	uint64_t a_ms = *(const uint64_t *)a;
	uint64_t b_ms = *(const uint64_t *)b;
	return (a_ms < b_ms) - (a_ms > b_ms);
}

static uint64_t majority_until_ms(struct cluster *cluster)
{
	uint64_t until_ms[MEMBERS_MAX];
	uint32_t voter_count = 0;
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		struct link *link = &cluster->lease.links[i];
		if (link->member == 0 ||
		    !catalog_member(&cluster->ledger.committed, link->member)->voter)
			continue;
		count_if_applied(link);
		until_ms[voter_count++] = link->counted_until_ms;
	}
	qsort(until_ms, voter_count, sizeof(until_ms[0]), later_first);
	return voter_count == 0 ? 0 : until_ms[voter_count / 2];
}

/* A hung daemon stays in its CPG group. */
static void watch_for_silence(struct cluster *cluster)
{
	uint64_t now_ms = cluster_now_ms(cluster);
	if (cluster->round.phase != PHASE_ACTIVE ||
	    now_ms < cluster->round.phase_ms + MEMBER_SILENCE_MS)
		return;
	for (uint32_t i = 0; i < MEMBERS_MAX; i++) {
		const struct link *link = &cluster->lease.links[i];
		if (link->member != 0 && is_remote(link) &&
		    now_ms >= link->heard_ms + MEMBER_SILENCE_MS &&
		    is_in_view(cluster, link->member)) {
			IO_MARK(cluster->io, "a silent member causes a round");
			round_gather(cluster, "a member is silent");
			return;
		}
	}
}

void cluster_report_silent(struct cluster *cluster, uint32_t member)
{
	int place = lease_find(cluster, member);
	if (place < 0 || member == 0 || cluster->stopped != NULL ||
	    cluster->round.phase != PHASE_ACTIVE)
		return;
	const struct link *link = &cluster->lease.links[place];
	uint64_t since_ms = max_u64(link->heard_ms, cluster->round.phase_ms);
	if (is_remote(link) && is_in_view(cluster, member) &&
	    cluster_now_ms(cluster) >= since_ms + MEMBER_SUSPICION_MS) {
		round_gather(cluster, "a member was reported silent");
		cluster_wake(cluster);
	}
}

void lease_step(struct cluster *cluster)
{
	struct lease *lease = &cluster->lease;
	if (!cluster->joined || cluster_self(cluster) == NULL || cluster_is_superseded(cluster)) {
		lease->until_ms = 0;
		return;
	}
	if (ledger_has_failed(&cluster->ledger)) {
		lease->until_ms = cluster->alone ? UINT64_MAX : 0;
		return;
	}
	if (lease->renewed_ms == 0 ||
	    position_compare(lease->renewed_at, cluster->ledger.fence) != 0 ||
	    cluster_now_ms(cluster) >= lease->renewed_ms + LEASE_RENEW_MS)
		renew(cluster);
	/* Nothing can be decided without the one voter, so it has no need of time. */
	lease->until_ms =
		ledger_sole_voter(&cluster->ledger) ? UINT64_MAX : majority_until_ms(cluster);
	watch_for_silence(cluster);
}

bool cluster_holds_lease(const struct cluster *cluster)
{
	return cluster->lease.until_ms == UINT64_MAX ||
	       cluster_now_ms(cluster) < cluster->lease.until_ms;
}

uint64_t cluster_lease_asked_ms(const struct cluster *cluster)
{
	uint64_t until_ms = cluster->lease.until_ms;
	return until_ms == UINT64_MAX ? until_ms
				      : subtract_or_zero(until_ms, LEASE_MS - LEASE_MARGIN_MS);
}

void lease_start(struct cluster *cluster)
{
	if (cluster->peers != NULL)
		peers_serve(cluster->peers, SERVICE_CLUSTER, serve, cluster);
}

void lease_stop(struct cluster *cluster)
{
	if (cluster->peers != NULL)
		peers_serve(cluster->peers, SERVICE_CLUSTER, NULL, NULL);
	for (uint32_t i = 0; i < MEMBERS_MAX; i++)
		drop_link(&cluster->lease.links[i]);
	cluster->lease.until_ms = 0;
}
