/* CRC32C and an integer hash. Stored data and placement depend on both, so they never change. */
#pragma once

#include "base/core.h"

/* Standard CRC32C (Castagnoli). Start with 0; pass a result to go on with more bytes. */
uint32_t checksum(uint32_t so_far, const void *bytes, size_t size_bytes);

/* The SplitMix64 finaliser. */
static inline uint64_t hash_mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
	return value ^ (value >> 31);
}
