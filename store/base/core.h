/* Assertions and the few macros that every file uses. Assertions stay on in release builds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define TIB (1024 * GIB)

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MUST_CHECK __attribute__((warn_unused_result))

#define ASSERT(condition)                                                                          \
	(__builtin_expect(!!(condition), 1) ? (void)0                                              \
					    : assert_failed(#condition, __FILE__, __LINE__))
#define UNREACHABLE() assert_failed("unreachable", __FILE__, __LINE__)

/* Visits the number of each set bit of a 64-bit mask, lowest first. */
#define BIT_FOR_EACH(bit, mask)                                                                    \
	for (uint64_t bit##_rest = (mask), (bit) = 0;                                              \
	     bit##_rest != 0 && ((bit) = (uint64_t)__builtin_ctzll(bit##_rest), true);             \
	     bit##_rest &= bit##_rest - 1)

_Noreturn void assert_failed(const char *condition, const char *file, int line);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit)
{
	return value / unit + (value % unit != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return divide_up(value, unit) * unit;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
	return value - value % unit;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t subtract_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint32_t bit_count(uint64_t mask)
{
	return (uint32_t)__builtin_popcountll(mask);
}

bool bytes_are_zero(const void *bytes, size_t size_bytes);
