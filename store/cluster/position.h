/* A place in the catalog's history. Equal positions mean equal catalogs. */
#pragma once

#include "base/codec.h"

struct position {
	uint32_t incarnation;
	uint64_t epoch;
	uint64_t index; /* goes on counting across epochs */
};

static inline int position_compare(struct position a, struct position b)
{
	if (a.incarnation != b.incarnation)
		return a.incarnation < b.incarnation ? -1 : 1;
	if (a.epoch != b.epoch)
		return a.epoch < b.epoch ? -1 : 1;
	return (a.index > b.index) - (a.index < b.index);
}

static inline void put_position(struct writer *writer, struct position position)
{
	put_u32(writer, position.incarnation);
	put_u64(writer, position.epoch);
	put_u64(writer, position.index);
}

static inline struct position get_position(struct reader *reader)
{
	struct position position = {.incarnation = get_u32(reader)};
	position.epoch = get_u64(reader);
	position.index = get_u64(reader);
	return position;
}
