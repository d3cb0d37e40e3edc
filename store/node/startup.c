#include "node/startup.h"

enum disk_action startup_decide(struct disk_case disk)
{
	bool is_needed = disk.is_alone && disk.has_only_copies && !disk.is_given_up;
	enum disk_action unless_needed = disk.is_given_up ? ACTION_FORGET : ACTION_WITHOUT;
	switch (disk.finding) {
	case FOUND_OURS:
		return ACTION_USE;
	case FOUND_BLANK:
		if (!disk.is_known)
			return ACTION_FORMAT;
		return is_needed ? ACTION_REFUSE : unless_needed;
	case FOUND_DAMAGED:
		/* Where no disk was known, it is a mistake in the configuration. */
		return is_needed || (disk.is_alone && !disk.is_known) ? ACTION_REFUSE
								      : unless_needed;
	case FOUND_FOREIGN:
		return disk.is_alone ? ACTION_REFUSE : ACTION_WITHOUT;
	case FOUND_AHEAD:
		/* A member's stored catalog may lag, and catches up before anything is served. */
		return disk.is_alone ? ACTION_REFUSE : ACTION_USE;
	case FOUND_BUSY:
		return ACTION_REFUSE;
	case FOUND_LEFT_OUT:
		return is_needed ? ACTION_REFUSE : ACTION_FORGET;
	}
	UNREACHABLE();
}

enum disk_action startup_decide_ssd(enum disk_finding finding, enum ssd_debt debt)
{
	if (finding == FOUND_BUSY || debt == DEBT_ELSEWHERE)
		return ACTION_REFUSE;
	if (debt == DEBT_HERE)
		return ACTION_WITHOUT;
	if (finding == FOUND_OURS)
		return ACTION_USE;
	return finding == FOUND_BLANK ? ACTION_FORMAT : ACTION_WITHOUT;
}
