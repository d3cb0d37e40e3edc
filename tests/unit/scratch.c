#include "tests/unit/scratch.h"

#include "base/text.h"

#include <check.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define OPEN_FOLDERS_MAX 8

void scratch_create(char folder[static SCRATCH_PATH_BYTES])
{
	text_copy(folder, SCRATCH_PATH_BYTES, "/var/tmp/sdstore-unit-XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
	(void)facts;
	(void)kind;
	(void)place;
	return remove(path);
}

void scratch_remove(const char *folder)
{
	ck_assert_int_eq(nftw(folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS), 0);
}
