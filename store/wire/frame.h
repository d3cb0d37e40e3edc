/* A message's bytes: a header, the body, then the data. The header and the body are the frame's
 * head. docs/protocol.md has the layout.
 *
 * Context: pure functions.
 */
#pragma once

#include "wire/message.h"

#define FRAME_VERSION 1
#define FRAME_HEADER_BYTES 32
#define FRAME_HEAD_BYTES_MAX (FRAME_HEADER_BYTES + MESSAGE_BODY_BYTES_MAX)

struct frame {
	struct message message; /* its body points into the head; it has no data yet */
	size_t head_bytes;      /* 0 if more bytes are needed to decode it */
	size_t data_bytes;
	uint32_t data_checksum;
};

static inline size_t frame_head_bytes(const struct message *message)
{
	return FRAME_HEADER_BYTES + message->body.left_bytes;
}

/* `head` has room for frame_head_bytes(). */
void frame_encode(const struct message *message, uint8_t *head);
/* Decodes and checks the head that `bytes` start with. A status that this version does not know
 * becomes STATUS_FAILED. */
enum status frame_decode(const uint8_t *bytes, size_t size_bytes, struct frame *frame,
			 struct error *error);
