/* What a starting node does with each disk (E2), as a table of cases.
 *
 * Promise: a disk is formatted only if it is blank and the catalog knows no disk at its place. A
 *          node that runs alone does not start without data that only it has.
 * Context: functions of values.
 */
#pragma once

#include "base/core.h"

enum disk_finding {
	FOUND_OURS,     /* it opened, and names this node */
	FOUND_BLANK,    /* nothing is there, or its formatting never finished */
	FOUND_DAMAGED,  /* or unreadable, or of an unknown format, or without its journal */
	FOUND_FOREIGN,  /* it names another node; or state_dir was lost */
	FOUND_AHEAD,    /* ours, and last used with a later catalog than the stored one */
	FOUND_BUSY,     /* another daemon has it */
	FOUND_LEFT_OUT, /* the catalog knows it, and the configuration no longer names its place */
};

struct disk_case {
	enum disk_finding finding;
	bool is_alone; /* no `cluster` section */
	bool is_known; /* the catalog has a disk at this place, which was not found elsewhere */
	bool has_only_copies; /* that disk has current copies that no other disk here has */
	bool is_given_up;     /* the operator has said that it is gone for good (P3) */
};

enum disk_action {
	ACTION_USE,
	ACTION_FORMAT,  /* once the node has an identity and an up-to-date catalog */
	ACTION_WITHOUT, /* run without it, touch nothing, and say so in status */
	ACTION_FORGET,  /* have the catalog give up the known disk */
	ACTION_REFUSE,  /* do not start */
};

enum disk_action startup_decide(struct disk_case disk);

/* Volumes of this node whose dirty data is not on the SSD that was found, if any was. */
enum ssd_debt {
	DEBT_NONE,
	DEBT_HERE,      /* the catalog has it at the configured path (S24) */
	DEBT_ELSEWHERE, /* at another, or there is no `cache` section (S26) */
};

enum disk_action startup_decide_ssd(enum disk_finding finding, enum ssd_debt debt);
