/* The catalog as a whole: all of its records, and whether they fit together. */
#include "cluster/catalog_records.h"

void catalog_dump(const struct catalog *catalog, struct writer *records)
{
	record_header(records, catalog);
	for (uint32_t i = 0; i < catalog->member_count; i++)
		record_member(records, catalog->members[i]);
	for (uint32_t i = 0; i < catalog->disk_count; i++)
		record_disk(records, catalog->disks[i]);
	for (uint32_t i = 0; i < catalog->family_count; i++) {
		record_family(records, catalog->families[i]);
		record_sets(records, catalog->families[i]);
	}
	for (uint32_t i = 0; i < catalog->layer_count; i++)
		record_layer(records, catalog->layers[i]);
	for (uint32_t i = 0; i < catalog->volume_count; i++)
		record_volume(records, catalog->volumes[i]);
	for (uint32_t i = 0; i < catalog->receipt_count; i++)
		record_receipt(records, catalog->receipts[i]);
	for (uint32_t i = 0; i < catalog->volume_count; i++)
		if (catalog->volumes[i]->dirty_id != 0 || catalog->volumes[i]->staging_layer != 0)
			record_cache(records, catalog->volumes[i]);
}

void catalog_dump_deletions(const struct catalog *catalog, struct writer *records)
{
	struct writer whole = writer_growing(catalog->heap);
	catalog_dump(catalog, &whole);
	struct reader rest = reader_of(whole.bytes, whole.size_bytes);
	struct record record;
	while (records_next_raw(&rest, &record))
		records_delete(records, &record.key);
	writer_release(&whole);
}

static bool family_is_sound(const struct catalog *catalog, const struct catalog_family *family)
{
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		const struct disk_set *set = &family->current[group];
		if (set->count == 0)
			return false;
		for (uint32_t i = 0; i < set->count; i++)
			if (catalog_disk(catalog, set->disks[i]) == NULL)
				return false;
	}
	return catalog_member(catalog, family->owner) != NULL &&
	       catalog_volume_of_family(catalog, family->id) != NULL;
}

static const char *find_fault(const struct catalog *catalog)
{
	if (uuid_is_zero(catalog->cluster) || catalog_voter_count(catalog) == 0)
		return "its header or its members";
	for (uint32_t i = 0; i < catalog->disk_count; i++) {
		const struct catalog_disk *disk = catalog->disks[i];
		if (disk->state != DISK_LOST && catalog_member(catalog, disk->member) == NULL)
			return "a disk's member";
	}
	for (uint32_t i = 0; i < catalog->family_count; i++)
		if (!family_is_sound(catalog, catalog->families[i]))
			return "a family's owner, volume or disks";
	for (uint32_t i = 0; i < catalog->layer_count; i++) {
		const struct catalog_layer *layer = catalog->layers[i];
		if (catalog_family(catalog, layer->family) == NULL ||
		    (layer->parent != 0 && catalog_layer(catalog, layer->parent) == NULL))
			return "a layer's family or parent";
	}
	for (uint32_t i = 0; i < catalog->volume_count; i++) {
		const struct catalog_layer *top =
			catalog_layer(catalog, catalog->volumes[i]->layer);
		if (top == NULL || top->family != catalog->volumes[i]->family)
			return "a volume's layer";
		uint64_t staging = catalog->volumes[i]->staging_layer;
		if (staging != 0 && catalog_layer(catalog, staging) == NULL)
			return "a staging layer";
	}
	return NULL;
}

enum status catalog_verify(const struct catalog *catalog, struct error *error)
{
	const char *fault = find_fault(catalog);
	if (fault == NULL)
		return STATUS_OK;
	return error_set(error, STATUS_CORRUPT, "the catalog is damaged: it lacks %s", fault);
}
