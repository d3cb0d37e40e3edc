/* Stream sockets that never block.
 *
 * An address is "HOST:PORT" with a numeric host ("[::1]:7400"), or else the path of a unix socket.
 *
 * Promise: `ready` is called, again and again, while something that the socket wants is possible,
 *          and never after io_socket_close(), which it may call itself. A call may be spurious.
 * Failure: a failed connect or a broken connection makes the socket ready for whatever it wants,
 *          and the next receive or send says why.
 */
#pragma once

#include "io/io.h"

#include <sys/types.h>
#include <sys/uio.h>

#define IO_ADDRESS_BYTES 108
#define IO_SOCKET_PARTS_MAX 256

enum io_socket_event {
	IO_SOCKET_READABLE = 1,
	IO_SOCKET_WRITABLE = 2
};

struct io_socket;
typedef void (*io_socket_ready_fn)(void *context, unsigned events);

/* A unix socket is open to this user and root alone. It replaces one that a dead process left, and
 * is STATUS_BUSY if that process lives. Readable means that a connection waits. */
enum status io_socket_listen(struct io *io, const char *address, struct io_socket **listener,
			     struct error *error);
/* NULL if no connection waits. */
struct io_socket *io_socket_accept(struct io_socket *listener);
/* The socket becomes writable once it is connected. */
enum status io_socket_connect(struct io *io, const char *address, struct io_socket **socket,
			      struct error *error);
/* Accepts NULL. */
void io_socket_close(struct io_socket *socket);

/* Replaces what the socket wants: a mask of io_socket_event, at first 0. Cheap if it is the same.
 */
void io_socket_watch(struct io_socket *socket, unsigned events, io_socket_ready_fn ready,
		     void *context);
/* Both return a count of bytes, -EAGAIN, or another negated errno. Receiving 0 is the end. */
ssize_t io_socket_receive(struct io_socket *socket, const struct iovec *parts, uint32_t part_count);
ssize_t io_socket_send(struct io_socket *socket, const struct iovec *parts, uint32_t part_count);
/* For the log. */
const char *io_socket_peer_text(struct io_socket *socket);
