/* The catalog: members, disks, volumes, owners and current copies, as plain structs.
 *
 * Promise: no id or number is ever reused, and 0 means none. Every id that one struct names exists,
 *          but for the member of a lost disk. Arrays are sorted by id.
 * Context: read-only outside cluster/; catalog_change.h has the ways to change it. A pointer into
 *          it is good until the caller returns to the event loop, so keep ids. A look-up by id or
 *          by name is a binary search, and gives NULL for what is not there.
 */
#pragma once

#include "base/object.h"
#include "base/text.h"
#include "io/socket.h"

#define MEMBERS_MAX 32
#define MEMBER_DISKS_MAX 16
#define DISKS_MAX (2 * MEMBERS_MAX * MEMBER_DISKS_MAX) /* lost ones too */
#define VOLUMES_MAX 4096
#define COPIES_MAX 5
#define SET_DISKS_MAX 8 /* copies, and room for newcomers that join before others leave */
#define LINEAGE_MAX 8

struct catalog_member {
	uint32_t id; /* its number in peers.h */
	struct uuid node;
	char name[NAME_BYTES];
	char zone[NAME_BYTES];
	char address[IO_ADDRESS_BYTES]; /* empty for a node that runs alone */
	uint64_t run; /* the process that last started as this member; 0 after a clean stop */
	/* Counts towards a majority: not until it has the catalog, if new or forced out. */
	bool voter;
	bool draining; /* takes no copies and owns no volumes */
	bool away; /* absent for longer than rebuild_after, so its copies are rebuilt elsewhere */
};

/* The numbers are stored and sent. A disk that does not work is no target, and stays in its current
 * sets until their owners drop it or swap it out (R2, R3). */
enum disk_state {
	DISK_WORKING = 1,
	DISK_MISSING = 2, /* its node runs without it; a blank disk at its path is not formatted */
	DISK_LOST = 3,    /* given up by the operator; forgotten once no set names it */
};

struct catalog_disk {
	uint32_t id;
	uint32_t member; /* of a lost disk, it may have been removed */
	struct uuid uuid;
	enum disk_state state;
	uint64_t capacity_bytes;
	char path[PATH_BYTES];
};

/* Disk ids, each at most once. A current set is never empty. */
struct disk_set {
	uint32_t count;
	uint32_t disks[SET_DISKS_MAX];
};

struct member_set {
	uint32_t count;
	uint32_t members[MEMBERS_MAX];
};

struct catalog_family {
	uint64_t id;
	uint64_t term;
	uint32_t owner;        /* always a member */
	uint32_t wanted_owner; /* the operator's choice, until the owner has handed over to it */
	uint32_t copies;
	uint32_t min_copies;
	struct disk_set current[GROUP_COUNT];
	uint64_t revision; /* the catalog's, when this family last changed */
};

struct catalog_layer {
	uint64_t id;
	uint64_t family;
	uint64_t parent; /* the layer below, or 0 */
};

/* The numbers are stored and sent. */
enum cache_mode {
	CACHE_NONE = 1,
	CACHE_WRITETHROUGH = 2,
	CACHE_WRITEBACK = 3,
	CACHE_UNSAFE = 4,
};

struct catalog_volume {
	uint64_t id;
	uint64_t family;
	uint64_t layer; /* the top of its chain */
	struct uuid uuid;
	char name[NAME_BYTES];
	uint64_t size_bytes;
	uint32_t block_bytes;
	enum cache_mode cache;

	/* While it is dirty, its owner stays its owner (C1). */
	uint64_t dirty_id;       /* 0: clean */
	struct uuid dirty_cache; /* the SSD's disk */
	char dirty_path[PATH_BYTES];
	uint64_t staging_layer; /* 0, or a layer over `layer` that takes destaged data (C2) */
	bool staging_committed; /* it is whole, and is to be folded before the volume is served */
};

struct catalog_receipt;

struct catalog {
	struct uuid cluster;  /* zero, with everything empty, on a node that is no member yet */
	uint32_t incarnation; /* how often quorum has been forced */
	uint64_t lineage[LINEAGE_MAX]; /* a random mark for each incarnation, the latest first */
	bool forced;                   /* some member has not been back since quorum was forced */
	uint64_t next_id; /* volumes, families and layers below this have been issued */
	uint32_t next_member;
	uint32_t next_disk;

	uint64_t placement_revision; /* the same on every node: rises whenever targets may move */
	uint64_t revision;           /* rises with every change; counts within this process only */

	struct catalog_member **members;
	struct catalog_disk **disks;
	struct catalog_family **families;
	struct catalog_layer **layers;
	struct catalog_volume **volumes;
	struct catalog_volume **volumes_by_name; /* the same, in strcmp() order */
	uint32_t member_count;
	uint32_t disk_count;
	uint32_t family_count;
	uint32_t layer_count;
	uint32_t volume_count;

	/* private */
	struct heap *heap;
	struct catalog_receipt **receipts;
	uint32_t receipt_count;
};

void catalog_init(struct catalog *catalog, struct heap *heap);
void catalog_destroy(struct catalog *catalog);

const struct catalog_member *catalog_member(const struct catalog *catalog, uint32_t id);
const struct catalog_disk *catalog_disk(const struct catalog *catalog, uint32_t id);
const struct catalog_family *catalog_family(const struct catalog *catalog, uint64_t id);
const struct catalog_layer *catalog_layer(const struct catalog *catalog, uint64_t id);
const struct catalog_volume *catalog_volume(const struct catalog *catalog, uint64_t id);
const struct catalog_volume *catalog_volume_named(const struct catalog *catalog, const char *name);

/* These search from end to end. */
const struct catalog_member *catalog_member_named(const struct catalog *catalog, const char *name);
const struct catalog_member *catalog_member_of_node(const struct catalog *catalog,
						    struct uuid node);
const struct catalog_volume *catalog_volume_of_uuid(const struct catalog *catalog,
						    struct uuid uuid);
/* The oldest volume of the family, by which messages name it. */
const struct catalog_volume *catalog_volume_of_family(const struct catalog *catalog,
						      uint64_t family);
const struct catalog_disk *catalog_disk_of_uuid(const struct catalog *catalog, struct uuid uuid);
/* Never a lost disk: so a blank disk at `path` may be formatted if this is NULL. */
const struct catalog_disk *catalog_disk_at(const struct catalog *catalog, uint32_t member,
					   const char *path);
/* Zones with a disk that is not lost, on a member that is not draining. */
uint32_t catalog_zone_count(const struct catalog *catalog);
uint32_t catalog_voter_count(const struct catalog *catalog);
uint32_t catalog_owned_count(const struct catalog *catalog, uint32_t member);
bool catalog_family_is_dirty(const struct catalog *catalog, uint64_t family);

bool disk_set_has(const struct disk_set *set, uint32_t disk);
bool member_set_has(const struct member_set *set, uint32_t member);
/* What R3 counts: the members that the set's disks are on. */
uint32_t catalog_copy_count(const struct catalog *catalog, const struct disk_set *set);

const char *cache_mode_text(enum cache_mode mode);
enum status cache_mode_parse(const char *text, enum cache_mode *mode, struct error *error);
