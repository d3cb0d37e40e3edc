/* The names by which hosts know a volume. They come from its UUID alone, so they are the same
 * through every gateway. Hosts store them, so they are a format and never change.
 */
#pragma once

#include "base/uuid.h"

struct lun_identity {
	uint8_t naa[16]; /* the NAA-6 designator of VPD page 83 */
	char wwn[33];    /* the same in lower-case hex */
	char serial[33]; /* VPD page 80: the UUID in lower-case hex */
};

struct lun_identity lun_identity(struct uuid volume);
