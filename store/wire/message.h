/* A message: the unit of everything sent over a socket. frame.h has its bytes. */
#pragma once

#include "base/codec.h"
#include "base/status.h"

#define MESSAGE_BODY_BYTES_MAX (16 * KIB)
#define MESSAGE_DATA_BYTES_MAX (8 * MIB)

/* The high byte of a type is its service. Each service numbers and encodes its own messages. */
enum service {
	SERVICE_CLIENT =
		0, /* plugin or sdadmin to its daemon, and from there to a volume's owner */
	SERVICE_CLUSTER = 1, /* leases */
	SERVICE_COPY = 2,    /* an owner to the copies */
	SERVICE_NODE = 3,    /* reports for status and admin commands */
	SERVICE_LINK = 4,    /* the handshake and heartbeat between peers */
	SERVICE_COUNT
};

#define MESSAGE_TYPE(service, number) ((service) << 8 | (number))

struct message {
	uint16_t type;
	bool is_reply;
	enum status status; /* of a reply */
	uint64_t id;        /* a reply repeats its request's */
	struct reader body; /* the encoded fields: copied when sent, lent during a callback */
	struct slice data;  /* blocks or JSON: held until sent, and aligned to 4096 when received */
};
