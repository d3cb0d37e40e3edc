#include "tests/sim/catalog/council.h"

#include <stdio.h>

#define VOLUMES_WANTED 5
#define IN_FLIGHT_MAX 40

/* What the answers say of the volume whose UUID starts with this number. */
struct fate {
	struct table_link link;
	bool created;
	bool doomed; /* its deletion has been proposed, which happens once */
	bool deleted;
	uint64_t size_bytes;
};

struct motion {
	struct councillor *councillor;
	struct fate *fate;
	struct cluster_proposal proposal;
};

static struct fate *fate_of(struct council *council, struct uuid volume)
{
	struct table_key key = TABLE_KEY(0, load_be(volume.bytes, 8));
	struct fate *fate = TABLE_FIND(&council->volumes, key, struct fate, link);
	if (fate == NULL) {
		fate = HEAP_NEW(&council->sim->heap, struct fate);
		table_insert(&council->volumes, &fate->link, key);
	}
	return fate;
}

/* A change that landed twice would find its own work the second time. */
static void judge(struct council *council, const struct motion *motion)
{
	const struct catalog_change *change = &motion->proposal.change;
	enum status status = motion->proposal.error.status;
	struct fate *fate = motion->fate;
	council->landed_count += status == STATUS_OK;
	if (change->kind == CATALOG_CREATE_VOLUME) {
		SIM_CHECK(council->sim, status != STATUS_EXISTS, "%s was created twice",
			  change->volume.name);
		fate->created = status == STATUS_OK;
	} else if (change->kind == CATALOG_DELETE_VOLUME) {
		SIM_CHECK(council->sim, status != STATUS_MISSING, "volume %lu was deleted twice",
			  change->volume.id);
		fate->deleted = status == STATUS_OK;
	} else if (change->kind == CATALOG_RESIZE_VOLUME && status == STATUS_OK) {
		fate->size_bytes = max_u64(fate->size_bytes, change->volume.size_bytes);
	}
}

static void answered(struct cluster_proposal *proposal)
{
	struct motion *motion = CONTAINER_OF(proposal, struct motion, proposal);
	struct councillor *councillor = motion->councillor;
	SIM_LOG(councillor->council->sim, SIM_REQUESTS, councillor->machine->name,
		"change %d: %s %s", proposal->change.kind, status_text(proposal->error.status),
		proposal->error.message);
	judge(councillor->council, motion);
	councillor->proposal_count--;
	heap_free(&councillor->council->sim->heap, motion);
}

static void submit(struct io *io, void *context)
{
	(void)io;
	struct motion *motion = context;
	cluster_propose(motion->councillor->cluster, &motion->proposal, answered);
}

static void propose(struct councillor *councillor, const struct catalog_change *change,
		    struct fate *fate)
{
	struct sim *sim = councillor->council->sim;
	struct motion *motion = HEAP_NEW(&sim->heap, struct motion);
	motion->councillor = councillor;
	motion->fate = fate;
	motion->proposal.change = *change;
	motion->proposal.timeout_ms = sim_one_in(sim, 2) ? 0 : sim_scale(sim, 1, 8000);
	councillor->proposal_count++;
	process_call(councillor->io, submit, motion);
}

static const struct catalog_member *any_member(struct sim *sim, const struct catalog *catalog)
{
	return catalog->members[sim_below(sim, catalog->member_count)];
}

void motion_make(struct councillor *councillor)
{
	struct council *council = councillor->council;
	struct sim *sim = council->sim;
	if (!councillor_listens(councillor) || councillor->proposal_count >= IN_FLIGHT_MAX)
		return;
	const struct catalog *catalog = cluster_catalog(councillor->cluster);
	uint64_t number = ++council->number;
	struct catalog_change change = {.volume.size_bytes = number * BLOCK_BYTES};
	if (catalog->volume_count == 0 ||
	    (catalog->volume_count < VOLUMES_WANTED && councillor->proposal_count == 0)) {
		change.kind = CATALOG_CREATE_VOLUME;
		store_be(change.volume.uuid.bytes, 8, number);
		snprintf(change.volume.name, NAME_BYTES, "v%lu", number);
		if (councillor->proposal_count == 0)
			propose(councillor, &change, fate_of(council, change.volume.uuid));
		return;
	}

	const struct catalog_volume *volume =
		catalog->volumes[sim_below(sim, catalog->volume_count)];
	struct fate *fate = fate_of(council, volume->uuid);
	change.kind = CATALOG_RESIZE_VOLUME;
	change.volume.id = volume->id;
	if (!fate->doomed && sim_one_in(sim, catalog->volume_count > VOLUMES_WANTED ? 2 : 20)) {
		change.kind = CATALOG_DELETE_VOLUME;
		fate->doomed = true;
	} else if (sim_one_in(sim, 6)) {
		change.kind = CATALOG_CONFIGURE_VOLUME;
		change.volume.owner = any_member(sim, catalog)->id;
	}
	propose(councillor, &change, fate);
}

void motion_remove_member(struct councillor *councillor)
{
	if (!councillor_listens(councillor) || !cluster_is_joined(councillor->cluster))
		return;
	uint32_t id =
		any_member(councillor->council->sim, cluster_catalog(councillor->cluster))->id;
	propose(councillor,
		&(struct catalog_change){.kind = CATALOG_REMOVE_MEMBER, .member = {id, true}},
		NULL);
}

void motions_audit(struct council *council, const struct catalog *catalog)
{
	TABLE_FOR_EACH (fate, &council->volumes, struct fate, link) {
		struct uuid uuid = {{0}};
		uint64_t number = fate->link.key.low;
		store_be(uuid.bytes, 8, number);
		const struct catalog_volume *volume = catalog_volume_of_uuid(catalog, uuid);
		if (volume == NULL)
			SIM_CHECK(council->sim, !fate->created || fate->doomed, "v%lu is lost",
				  number);
		else
			SIM_CHECK(council->sim,
				  !fate->deleted && volume->size_bytes >= fate->size_bytes,
				  "a change to v%lu is lost", number);
	}
}
