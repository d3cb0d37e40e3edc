#include "io/socket.h"

#include "base/text.h"
#include "base/timeouts.h"
#include "io/address.h"
#include "io/loop.h"
#include "io/path.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux gives a unix socket 208 KiB, which would cut a large transfer into many turns. */
#define LOCAL_BUFFER_BYTES (4 * MIB)
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct io_socket {
	struct io *io;
	struct io_watch watch;
	unsigned wanted;
	io_socket_ready_fn ready;
	void *context;
	char text[IO_ADDRESS_BYTES]; /* the peer; of a listener, its own address */

	/* Only of a listener. */
	bool has_path;
	ino_t path_inode;
	struct io_timer rest;
	bool is_starved;
};

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static void tune_connection(int fd, sa_family_t family)
{
	if (family != AF_UNIX) {
		set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
		return;
	}
	/* The first is capped by net.core.wmem_max; the second is not, but only root may use it. */
	set_option(fd, SOL_SOCKET, SO_SNDBUF, LOCAL_BUFFER_BYTES);
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, LOCAL_BUFFER_BYTES);
}

static struct io_socket *socket_new(struct io *io, int fd, const char *text)
{
	struct io_socket *socket = HEAP_NEW(io_heap(io), struct io_socket);
	socket->io = io;
	socket->watch.fd = fd;
	text_copy(socket->text, sizeof(socket->text), text);
	return socket;
}

/* A nonblocking connection attempt. Returns the descriptor, or a negated errno. */
static int dial(const struct address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
	if (fd < 0)
		return -errno;
	tune_connection(fd, address->any.sa_family);
	if (connect(fd, &address->any, address->size_bytes) == 0 || errno == EINPROGRESS)
		return fd;

	int error_number = errno;
	close(fd);
	return -error_number;
}

enum status io_socket_connect(struct io *io, const char *address, struct io_socket **socket,
			      struct error *error)
{
	struct address parsed;
	if (address_parse(address, &parsed, error) != STATUS_OK)
		return STATUS_INVALID;

	int fd = dial(&parsed);
	if (fd < 0)
		return error_set(error, STATUS_UNREACHABLE, "cannot connect to %s: %s", address,
				 fd == -EAGAIN ? "it accepts no connections" : strerror(-fd));
	*socket = socket_new(io, fd, address);
	return STATUS_OK;
}

/* Removes a unix socket that nobody listens on. */
static enum status clear_path(const struct address *address, struct error *error)
{
	const char *path = address->local.sun_path;
	struct stat status;

	if (lstat(path, &status) != 0)
		return STATUS_OK;
	if (!S_ISSOCK(status.st_mode))
		return error_set(
			error, STATUS_FAILED,
			"cannot listen on %s: it exists and is not a socket. Move it away, "
			"or choose another path",
			path);

	int fd = dial(address);
	if (fd >= 0)
		close(fd);
	if (fd == -ECONNREFUSED && unlink(path) != 0)
		return error_from_errno(error, "replace the socket", path);
	return STATUS_OK;
}

static enum status bind_and_listen(int fd, const struct address *address, const char *text,
				   struct error *error)
{
	for (struct lock_wait wait = {0};;) {
		if (address->any.sa_family == AF_UNIX && clear_path(address, error) != STATUS_OK)
			return error->status;
		if (bind(fd, &address->any, address->size_bytes) == 0)
			break;
		if (errno == EADDRNOTAVAIL)
			return error_set(error, STATUS_FAILED,
					 "cannot listen on %s: this host has no such address",
					 text);
		if (errno != EADDRINUSE)
			return error_from_errno(error, "listen on", text);
		if (!lock_wait_again(&wait))
			return error_set(error, STATUS_BUSY,
					 "cannot listen on %s: another process does. Stop it, or "
					 "choose another address",
					 text);
	}
	return listen(fd, SOMAXCONN) == 0 ? STATUS_OK : error_from_errno(error, "listen on", text);
}

static enum status listen_on_path(struct io_socket *listener, const struct address *address,
				  struct error *error)
{
	const char *path = address->local.sun_path;
	struct path folder = path_parent(path);
	struct stat status;

	/* Linux gives the path the mode of the unbound socket, so it is never open to others. */
	if (fchmod(listener->watch.fd, S_IRUSR | S_IWUSR) != 0)
		return error_from_errno(error, "protect the socket", path);
	if (io_path_kind(listener->io, folder.text) == IO_PATH_MISSING &&
	    io_directory_create(listener->io, folder.text, error) != STATUS_OK)
		return error->status;

	/* Between bind() and listen() a socket looks dead, so rivals take turns. One that does not
	 * get its turn goes on regardless: anyone may lock a folder such as /tmp. */
	int folder_fd = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder_fd >= 0)
		path_lock(folder_fd);
	enum status result = bind_and_listen(listener->watch.fd, address, path, error);
	if (result == STATUS_OK && lstat(path, &status) == 0) {
		listener->has_path = true;
		listener->path_inode = status.st_ino;
	}
	if (folder_fd >= 0)
		close(folder_fd);
	return result;
}

enum status io_socket_listen(struct io *io, const char *address, struct io_socket **listener,
			     struct error *error)
{
	struct address parsed;
	if (address_parse(address, &parsed, error) != STATUS_OK)
		return STATUS_INVALID;

	int fd = socket(parsed.any.sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
	if (fd < 0)
		return error_from_errno(error, "listen on", address);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);

	struct io_socket *opened = socket_new(io, fd, address);
	enum status status = parsed.any.sa_family == AF_UNIX
				     ? listen_on_path(opened, &parsed, error)
				     : bind_and_listen(fd, &parsed, address, error);
	if (status == STATUS_OK)
		*listener = opened;
	else
		io_socket_close(opened);
	return status;
}

static void socket_ready(struct io_watch *watch, unsigned events)
{
	struct io_socket *socket = CONTAINER_OF(watch, struct io_socket, watch);
	socket->ready(socket->context, events);
}

static void update_watch(struct io_socket *socket)
{
	io_watch(socket->io, &socket->watch,
		 io_timer_is_running(&socket->rest) ? 0 : socket->wanted, socket_ready);
}

void io_socket_watch(struct io_socket *socket, unsigned events, io_socket_ready_fn ready,
		     void *context)
{
	socket->wanted = events;
	socket->ready = ready;
	socket->context = context;
	update_watch(socket);
}

static void rest_over(struct io_timer *timer)
{
	update_watch(CONTAINER_OF(timer, struct io_socket, rest));
}

/* The connection stays queued and the listener readable, so watching it now would spin. */
static void rest(struct io_socket *listener, int error_number)
{
	if (!listener->is_starved)
		io_log(listener->io, IO_LOG_WARNING, "connections to %s have to wait: %s",
		       listener->text, strerror(error_number));
	listener->is_starved = true;
	io_timer_start(listener->io, &listener->rest, ACCEPT_REST_MS, rest_over);
	update_watch(listener);
}

/* The path's mode keeps others out already; this holds even if someone widens it. */
static bool admit_local(struct io_socket *listener, int fd, char text[static IO_ADDRESS_BYTES])
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size_bytes = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size_bytes);
	snprintf(text, IO_ADDRESS_BYTES, "process %d", (int)peer.pid);
	if (peer.uid == 0 || peer.uid == geteuid())
		return true;
	io_log(listener->io, IO_LOG_WARNING,
	       "refused %s of user %u on %s: only this user and root may connect", text,
	       (unsigned)peer.uid, listener->text);
	return false;
}

struct io_socket *io_socket_accept(struct io_socket *listener)
{
	struct address peer = {.size_bytes = sizeof(peer.local)};
	char text[IO_ADDRESS_BYTES];

	int fd = accept4(listener->watch.fd, &peer.any, &peer.size_bytes, SOCKET_FLAGS);
	if (fd < 0) {
		if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
			rest(listener, errno);
		return NULL;
	}
	listener->is_starved = false;
	if (peer.any.sa_family != AF_UNIX) {
		address_format(&peer, text);
	} else if (!admit_local(listener, fd, text)) {
		close(fd);
		return NULL;
	}
	tune_connection(fd, peer.any.sa_family);
	return socket_new(listener->io, fd, text);
}

void io_socket_close(struct io_socket *socket)
{
	if (socket == NULL)
		return;

	struct stat status;
	if (socket->has_path && lstat(socket->text, &status) == 0 &&
	    status.st_ino == socket->path_inode)
		unlink(socket->text);
	io_timer_stop(&socket->rest);
	io_watch(socket->io, &socket->watch, 0, NULL);
	/* io_uring keeps a watched socket open until its next turn; the peer need not wait. */
	shutdown(socket->watch.fd, SHUT_RDWR);
	close(socket->watch.fd);
	heap_free(io_heap(socket->io), socket);
}

static ssize_t count_or_errno(ssize_t result)
{
	if (result >= 0)
		return result;
	return errno == EINTR ? -EAGAIN : -errno;
}

ssize_t io_socket_receive(struct io_socket *socket, const struct iovec *parts, uint32_t part_count)
{
	ASSERT(part_count <= IO_SOCKET_PARTS_MAX);
	struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = part_count};
	return count_or_errno(recvmsg(socket->watch.fd, &message, 0));
}

ssize_t io_socket_send(struct io_socket *socket, const struct iovec *parts, uint32_t part_count)
{
	ASSERT(part_count <= IO_SOCKET_PARTS_MAX);
	struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = part_count};
	return count_or_errno(sendmsg(socket->watch.fd, &message, MSG_NOSIGNAL));
}

const char *io_socket_peer_text(struct io_socket *socket)
{
	return socket->text;
}
