/* The other nodes that hold the key, and what each last said. */
#include "cluster/state.h"

struct contact *contact_find(struct cluster *cluster, struct uuid node)
{
	for (uint32_t i = 0; i < cluster->contact_count; i++)
		if (uuid_equal(cluster->contacts[i].node, node))
			return &cluster->contacts[i];
	return NULL;
}

static struct contact *make_room(struct cluster *cluster)
{
	if (cluster->contact_count < CONTACTS_MAX)
		return &cluster->contacts[cluster->contact_count++];
	struct contact *oldest = &cluster->contacts[0];
	for (uint32_t i = 1; i < CONTACTS_MAX; i++)
		if (cluster->contacts[i].heard_ms < oldest->heard_ms)
			oldest = &cluster->contacts[i];
	return oldest;
}

/* Neither history goes on from the other, so each side has writes that the other lacks. */
static bool has_diverged(const struct catalog *own, const struct note *note)
{
	if (uuid_is_zero(own->cluster) || !uuid_equal(own->cluster, note->cluster))
		return false;
	uint32_t theirs = note->position.incarnation;
	if (theirs >= own->incarnation)
		return theirs - own->incarnation < LINEAGE_MAX &&
		       note->lineage[theirs - own->incarnation] != own->lineage[0];
	return own->incarnation - theirs < LINEAGE_MAX &&
	       own->lineage[own->incarnation - theirs] != note->lineage[0];
}

struct contact *contact_hear(struct cluster *cluster, const struct group_sender *sender,
			     const struct note *note)
{
	struct contact *contact = contact_find(cluster, note->node);
	if (contact == NULL || contact->sender.run != sender->run) {
		contact = contact != NULL ? contact : make_room(cluster);
		*contact = (struct contact){.node = note->node};
	}
	bool diverged = has_diverged(&cluster->ledger.accepted, note);
	if (diverged && !contact->diverged)
		io_log(cluster->io, IO_LOG_ERROR,
		       "node %s is ignored: quorum was forced both there and here", sender->name);
	contact->diverged = diverged;
	contact->sender = *sender;
	contact->cluster = note->cluster;
	contact->flags = note->flags;
	contact->heard_ms = cluster_now_ms(cluster);
	if (note->kind != NOTE_HELLO) {
		contact->greeted &= note->kind == NOTE_FOUND;
		return contact;
	}

	/* A hello that was sent before its sender joined this round is no call for another. */
	const struct round *round = &cluster->round;
	contact->greeted = note->epoch >= round->epoch || round->phase == PHASE_GATHERING ||
			   !roster_has(&round->roster, note->node, sender->run);
	contact->greeted_ms = contact->heard_ms;
	contact->promised = note->epoch;
	contact->position = note->position;
	memcpy(contact->zone, note->zone, strlen(note->zone) + 1);
	memcpy(contact->address, note->address, strlen(note->address) + 1);
	return contact;
}

bool contact_is_calling(const struct cluster *cluster, const struct contact *contact)
{
	return contact->greeted && cluster_now_ms(cluster) < contact->greeted_ms + ROUND_STEP_MS;
}

bool contact_is_eligible(const struct cluster *cluster, const struct contact *contact)
{
	const struct catalog *catalog = &cluster->ledger.committed;
	return contact_is_calling(cluster, contact) && !contact->diverged &&
	       (uuid_is_zero(contact->cluster) || uuid_equal(contact->cluster, catalog->cluster)) &&
	       catalog_member_of_node(catalog, contact->node) != NULL;
}

bool contacts_are_complete(const struct cluster *cluster)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < cluster->contact_count; i++) {
		const struct contact *contact = &cluster->contacts[i];
		count += contact_is_calling(cluster, contact) &&
			 group_has(&cluster->group, contact->sender.process);
	}
	return count >= group_other_count(&cluster->group);
}

struct roster contacts_roster(const struct cluster *cluster)
{
	struct roster roster = {.count = 1, .participants = {cluster_participant(cluster)}};
	for (uint32_t i = 0; i < cluster->contact_count && roster.count < MEMBERS_MAX; i++) {
		const struct contact *contact = &cluster->contacts[i];
		if (contact_is_eligible(cluster, contact))
			roster.participants[roster.count++] =
				(struct participant){contact->node, contact->sender.run};
	}
	return roster;
}
