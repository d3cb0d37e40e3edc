#include "wire/identity.h"

static void put_hex(char text[static 33], const uint8_t bytes[static 16])
{
	static const char digits[] = "0123456789abcdef";
	for (size_t i = 0; i < 16; i++) {
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 0xf];
	}
	text[32] = '\0';
}

struct lun_identity lun_identity(struct uuid volume)
{
	/* The nibble 6, the company ID 02-53-44, then the UUID's last 100 bits. That ID has the
	 * "locally administered" bit, so the IEEE never assigns it as a vendor's OUI. */
	struct lun_identity identity = {.naa = {0x60, 0x25, 0x34, 0x40}};
	identity.naa[3] |= volume.bytes[3] & 0xf;
	memcpy(identity.naa + 4, volume.bytes + 4, sizeof(identity.naa) - 4);
	put_hex(identity.wwn, identity.naa);
	put_hex(identity.serial, volume.bytes);
	return identity;
}
