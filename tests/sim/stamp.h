/* The contents of sectors. A stamp names a write and a sector of it, and 0 stands for zeros; so
 * whatever a read returns can be traced to the one write that it came from, or to none.
 */
#pragma once

#include "base/object.h"

#define BLOCK_SECTORS (BLOCK_BYTES / SECTOR_BYTES)
#define STAMP_GARBAGE UINT64_MAX

/* Writes are numbered from 1. */
static inline uint64_t stamp_of(uint32_t write, uint32_t sector)
{
	return (uint64_t)write << 32 | sector;
}

static inline uint32_t stamp_write(uint64_t stamp)
{
	return (uint32_t)(stamp >> 32);
}

/* Consecutive sectors take consecutive stamps. */
void stamp_fill(uint8_t *bytes, uint64_t first_stamp, size_t sector_count);
/* Of one sector; STAMP_GARBAGE if nothing ever wrote that. */
uint64_t stamp_read(const uint8_t *bytes);
