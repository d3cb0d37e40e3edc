/* A catalog in memory, built and changed only through catalog_plan() and its records. */
#pragma once

#include "cluster/catalog_change.h"

struct catalog_fixture {
	struct heap heap;
	struct catalog catalog;
	struct catalog_context context; /* member 1 proposes, and all are up */
	struct error error;
	size_t record_bytes; /* of the last change */
};

/* Members 1, 2, ... are named n1, n2, ... Each votes, is its own zone, and has the disk of its
 * number, at /disk, of 100 GiB. */
struct catalog_fixture *catalog_fixture_new(uint32_t member_count);
/* Checks that the catalog is sound and that nothing has leaked. */
void catalog_fixture_free(struct catalog_fixture *fixture);

struct uuid fixture_uuid(uint64_t number);
/* The change makes the trip through its bytes first, if it is one that nodes send. */
enum status fixture_plan(struct catalog_fixture *fixture, const struct catalog_change *change);
enum status fixture_member_change(struct catalog_fixture *fixture, enum catalog_change_kind kind,
				  uint32_t member);
/* A capacity of 0 makes a witness. Returns its id. */
uint32_t fixture_add_member(struct catalog_fixture *fixture, const char *zone,
			    uint64_t capacity_bytes);
enum status fixture_start(struct catalog_fixture *fixture, uint32_t member, uint64_t run,
			  struct disk_report *disks, uint32_t disk_count);
/* 1 GiB. */
const struct catalog_family *fixture_add_volume(struct catalog_fixture *fixture, const char *name,
						uint32_t copies);
/* The same edit for every group, as the owner. */
enum status fixture_edit(struct catalog_fixture *fixture, const struct catalog_family *family,
			 uint32_t add, uint32_t drop);
