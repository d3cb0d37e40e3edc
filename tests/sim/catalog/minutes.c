#include "cluster/catalog_records.h"
#include "tests/sim/catalog/council.h"

struct minute {
	struct table_link link;
	uint64_t digest;
};

struct tenure {
	struct table_link link;
	uint64_t term;
	uint32_t owner;
};

static uint64_t digest_of(struct sim *sim, const struct catalog *catalog)
{
	struct writer whole = writer_growing(&sim->heap);
	catalog_dump(catalog, &whole);
	/* Not one checksum of it all: each record ends in its own, which would cancel it out. */
	uint64_t digest = 0;
	struct reader rest = reader_of(whole.bytes, whole.size_bytes);
	struct record record;
	while (records_next(&rest, &record))
		digest =
			hash_mix(digest + checksum(0, record.value.bytes, record.value.left_bytes));
	writer_release(&whole);
	return digest;
}

static void check_history(struct councillor *councillor, const struct catalog *catalog)
{
	struct council *council = councillor->council;
	struct sim *sim = council->sim;
	struct cluster_facts facts;
	cluster_facts(councillor->cluster, &facts);
	struct table_key key = TABLE_KEY(catalog->incarnation, facts.index);
	struct minute *minute = TABLE_FIND(&council->history, key, struct minute, link);
	uint64_t digest = digest_of(sim, catalog);
	if (minute != NULL) {
		SIM_CHECK(sim, minute->digest == digest, "%s has another catalog at index %lu",
			  councillor->machine->name, facts.index);
		return;
	}
	struct error error;
	SIM_CHECK(sim, catalog_verify(catalog, &error) == STATUS_OK, "%s", error.message);
	minute = HEAP_NEW(&sim->heap, struct minute);
	minute->digest = digest;
	table_insert(&council->history, &minute->link, key);
}

static struct tenure *tenure_of(struct council *council, uint64_t family)
{
	struct tenure *tenure =
		TABLE_FIND(&council->owners, TABLE_KEY(0, family), struct tenure, link);
	if (tenure == NULL) {
		tenure = HEAP_NEW(&council->sim->heap, struct tenure);
		table_insert(&council->owners, &tenure->link, TABLE_KEY(0, family));
	}
	return tenure;
}

static void check_server(const struct councillor *councillor, uint64_t family)
{
	if (councillor->cluster == NULL)
		return;
	const struct tenure *tenure = tenure_of(councillor->council, family);
	uint64_t term = cluster_owned_term(councillor->cluster, family);
	SIM_CHECK(councillor->council->sim,
		  term == tenure->term || !cluster_may_serve(councillor->cluster, family, term),
		  "%s serves family %lu in term %lu, though member %u has term %lu (R7)",
		  councillor->machine->name, family, term, tenure->owner, tenure->term);
}

void minutes_take(struct councillor *councillor, unsigned events)
{
	struct council *council = councillor->council;
	const struct catalog *catalog = cluster_catalog(councillor->cluster);
	if ((events & CLUSTER_CATALOG) != 0 && catalog->member_count > 0)
		check_history(councillor, catalog);

	for (uint32_t i = 0; i < catalog->family_count; i++) {
		const struct catalog_family *family = catalog->families[i];
		struct tenure *tenure = tenure_of(council, family->id);
		if (family->term <= tenure->term) {
			check_server(councillor, family->id);
			continue;
		}
		tenure->term = family->term;
		tenure->owner = family->owner;
		for (uint32_t other = 0; other < council->count; other++)
			check_server(&council->councillors[other], family->id);
	}
}
