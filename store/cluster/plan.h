/* What the functions behind catalog_plan() share. Each checks one kind of change and writes its
 * records; catalog_plan() drops those of one that is refused.
 */
#pragma once

#include "cluster/catalog_change.h"
#include "cluster/catalog_records.h"

struct plan {
	const struct catalog *catalog;
	const struct catalog_context *context;
	struct writer *records;
	struct error *error;
	struct catalog header; /* the counters as they will be; its arrays are not used */
	bool moves_targets;
};

enum status plan_create_volume(struct plan *plan, const struct volume_change *change);
enum status plan_resize_volume(struct plan *plan, const struct volume_change *change);
enum status plan_configure_volume(struct plan *plan, const struct volume_change *change);
enum status plan_delete_volume(struct plan *plan, const struct volume_change *change);

/* STATUS_STALE unless the proposer owns it in that term (R4). */
enum status plan_find_owned(struct plan *plan, uint64_t id, uint64_t term,
			    struct catalog_family *family);
enum status plan_edit_sets(struct plan *plan, const struct sets_change *change);
enum status plan_accept_loss(struct plan *plan, const struct sets_change *change);
enum status plan_hand_over(struct plan *plan, const struct handover_change *change);
/* Gives a member's clean families to others that are up, if there are any. */
void plan_move_families(struct plan *plan, uint32_t member);
void plan_new_term(struct plan *plan, const struct catalog_family *family, uint32_t owner);

enum status plan_cache(struct plan *plan, enum catalog_change_kind kind,
		       const struct cache_change *change);

enum status plan_add_member(struct plan *plan, const struct member_change *change);
/* Every other kind that is about one member. */
enum status plan_member(struct plan *plan, enum catalog_change_kind kind,
			const struct member_change *change);

enum status plan_report_disks(struct plan *plan, uint32_t member,
			      const struct member_change *change);
void plan_disk_state(struct plan *plan, const struct catalog_disk *disk, enum disk_state state);
void plan_forget_disks(struct plan *plan);

/* These two are decided by one node, outside any round. `mark` is random. */

/* A new cluster with `founder` as its one member. */
void catalog_plan_founding(struct uuid cluster, uint64_t mark, const struct member_change *founder,
			   struct writer *records);
/* A new incarnation in which only `present` vote. */
void catalog_plan_forcing(const struct catalog *catalog, uint64_t mark,
			  const struct member_set *present, struct writer *records);
