#include "base/checksum.h"

#include <isa-l/crc.h>
#include <limits.h>

uint32_t checksum(uint32_t so_far, const void *bytes, size_t size_bytes)
{
	ASSERT(size_bytes <= INT_MAX);
	if (size_bytes == 0)
		return so_far;
	/* ISA-L leaves out the two inversions that the standard asks for. */
	return ~crc32_iscsi((unsigned char *)bytes, (int)size_bytes, ~so_far);
}
