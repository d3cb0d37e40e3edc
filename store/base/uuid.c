#include "base/uuid.h"

struct uuid_text uuid_text(struct uuid id)
{
	static const char digits[] = "0123456789abcdef";
	struct uuid_text result = {{0}};
	char *next = result.text;

	for (size_t i = 0; i < sizeof(id.bytes); i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*next++ = '-';
		*next++ = digits[id.bytes[i] >> 4];
		*next++ = digits[id.bytes[i] & 0xf];
	}
	return result;
}
