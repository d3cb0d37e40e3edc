#include "base/timeouts.h"
#include "io/address.h"
#include "tests/unit/io_fixture.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STREAM_BYTES (24 * MIB) /* more than any socket holds */
#define NOBODY 65534

struct end {
	struct io_socket *socket;
	struct slice data;
	size_t done_bytes;
	ssize_t last_result;
	unsigned ready_count;
	struct io_socket *accepted;
};

static void transfer(void *context, unsigned events)
{
	struct end *end = context;
	struct iovec rest = {end->data.bytes + end->done_bytes,
			     end->data.size_bytes - end->done_bytes};

	end->ready_count++;
	end->last_result = events == IO_SOCKET_READABLE ? io_socket_receive(end->socket, &rest, 1)
							: io_socket_send(end->socket, &rest, 1);
	end->done_bytes += end->last_result > 0 ? (size_t)end->last_result : 0;
	if (end->done_bytes == end->data.size_bytes ||
	    (end->last_result <= 0 && end->last_result != -EAGAIN))
		io_socket_watch(end->socket, 0, transfer, end);
}

static void take_connection(void *context, unsigned events)
{
	(void)events;
	struct end *listener = context;
	listener->ready_count++;
	if (listener->accepted == NULL)
		listener->accepted = io_socket_accept(listener->socket);
}

static enum status listen_at(struct end *listener, const char *address)
{
	*listener = (struct end){0};
	enum status status =
		io_socket_listen(fixture.io, address, &listener->socket, &fixture.error);
	if (status == STATUS_OK)
		io_socket_watch(listener->socket, IO_SOCKET_READABLE, take_connection, listener);
	return status;
}

/* The port stays bound, though nobody listens, so that no other program gets it. */
static void reserve_port(char text[static IO_ADDRESS_BYTES])
{
	struct address address;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	ASSERT_DONE(address_parse("127.0.0.1:1", &address, &fixture.error));
	address.ipv4.sin_port = 0;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	ck_assert_int_eq(bind(fd, &address.any, address.size_bytes), 0);
	ck_assert_int_eq(getsockname(fd, &address.any, &address.size_bytes), 0);
	address_format(&address, text);
}

static void exchange(const char *address, const char *peer_text)
{
	struct end listener;
	struct end sender = {.data = slice_new(io_heap(fixture.io), STREAM_BYTES)};
	struct end receiver = {.data = slice_new(io_heap(fixture.io), STREAM_BYTES)};

	fill_randomly(sender.data.bytes, STREAM_BYTES);
	ASSERT_DONE(listen_at(&listener, address));
	ck_assert_ptr_null(io_socket_accept(listener.socket));
	ASSERT_DONE(io_socket_connect(fixture.io, address, &sender.socket, &fixture.error));
	io_socket_watch(sender.socket, IO_SOCKET_WRITABLE, transfer, &sender);
	TURN_UNTIL(listener.accepted != NULL);
	receiver.socket = listener.accepted;
	ASSERT_HAS(io_socket_peer_text(receiver.socket), peer_text);
	io_socket_watch(receiver.socket, IO_SOCKET_READABLE, transfer, &receiver);
	TURN_UNTIL(receiver.done_bytes == STREAM_BYTES);
	ck_assert(memcmp(sender.data.bytes, receiver.data.bytes, STREAM_BYTES) == 0);

	/* The peer learns of a close, and sending to it raises no signal. */
	signal(SIGPIPE, SIG_DFL);
	io_socket_close(receiver.socket);
	sender.done_bytes = 0;
	io_socket_watch(sender.socket, IO_SOCKET_READABLE, transfer, &sender);
	TURN_UNTIL(sender.last_result == 0);
	io_socket_watch(sender.socket, IO_SOCKET_WRITABLE, transfer, &sender);
	TURN_UNTIL(sender.last_result == -EPIPE || sender.last_result == -ECONNRESET);
	io_socket_close(sender.socket);

	/* The address is free again before the loop has turned. */
	io_socket_close(listener.socket);
	ASSERT_DONE(listen_at(&listener, address));
	io_socket_close(listener.socket);
	slice_release(&sender.data);
	slice_release(&receiver.data);
}

START_TEST(a_unix_socket_carries_a_stream)
{
	exchange("new/folder/a:1", "process");
	ck_assert_int_ne(access("new/folder/a:1", F_OK), 0);
}
END_TEST

START_TEST(tcp_carries_a_stream)
{
	char address[IO_ADDRESS_BYTES];
	reserve_port(address);
	exchange(address, "127.0.0.1:");
}
END_TEST

START_TEST(a_failed_connect_says_why)
{
	char address[IO_ADDRESS_BYTES];
	uint8_t byte = 0;
	struct end end = {.data = {.bytes = &byte, .size_bytes = 1}};

	ASSERT_REFUSED(io_socket_connect(fixture.io, "absent", &end.socket, &fixture.error),
		       STATUS_UNREACHABLE, "absent");
	reserve_port(address);
	ASSERT_DONE(io_socket_connect(fixture.io, address, &end.socket, &fixture.error));
	io_socket_watch(end.socket, IO_SOCKET_WRITABLE, transfer, &end);
	TURN_UNTIL(end.last_result == -ECONNREFUSED);
	io_socket_close(end.socket);
}
END_TEST

START_TEST(addresses_are_numeric_and_bounded)
{
	static const char *const bad[] = {
		"",       "host:1",          "192.0.2.1:",   "192.0.2.1:0",
		":7400",  "192.0.2.1:65536", "::1:7400",     "[::1]",
		"[:7400", "192.0.2.1:+1",    "192.0.2.256:1"};
	char text[IO_ADDRESS_BYTES + 1] = "";
	struct address address;

	for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
		ck_assert_msg(address_parse(bad[i], &address, &fixture.error) == STATUS_INVALID,
			      "%s", bad[i]);
	memset(text, 'x', IO_ADDRESS_BYTES);
	ASSERT_REFUSED(address_parse(text, &address, &fixture.error), STATUS_INVALID, "107 bytes");
	ASSERT_DONE(address_parse("[2001:DB8:0::1]:65535", &address, &fixture.error));
	address_format(&address, text);
	ck_assert_str_eq(text, "[2001:db8::1]:65535");
}
END_TEST

START_TEST(only_a_dead_socket_is_replaced)
{
	struct address address;
	struct end listener;
	struct end rival;
	struct stat status;
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	ASSERT_DONE(address_parse("socket", &address, &fixture.error));
	ck_assert(bind(fd, &address.any, address.size_bytes) == 0 && close(fd) == 0);
	umask(0);
	ASSERT_DONE(listen_at(&listener, "socket"));
	ASSERT_REFUSED(listen_at(&rival, "socket"), STATUS_BUSY, "another process");
	ck_assert(stat("socket", &status) == 0 && (status.st_mode & ACCESSPERMS) == 0600);
	io_socket_close(listener.socket);

	make_file("file", "x", 1);
	ASSERT_REFUSED(listen_at(&rival, "file"), STATUS_FAILED, "not a socket");
	ck_assert_int_eq(access("file", F_OK), 0);
}
END_TEST

START_TEST(another_user_is_refused_whatever_the_mode)
{
	struct address address;
	struct end listener;
	int status;

	ASSERT_DONE(address_parse("socket", &address, &fixture.error));
	ASSERT_DONE(listen_at(&listener, "socket"));
	ck_assert(chmod(".", 0711) == 0 && chmod("socket", 0666) == 0);
	pid_t stranger = fork();
	if (stranger == 0)
		_exit(setuid(NOBODY) != 0 || connect(socket(AF_UNIX, SOCK_STREAM, 0), &address.any,
						     address.size_bytes) != 0);
	ck_assert(waitpid(stranger, &status, 0) == stranger && status == 0);
	TURN_UNTIL(listener.ready_count > 0);
	ck_assert_ptr_null(listener.accepted);
	ASSERT_HAS(fixture.log, "user 65534");
	io_socket_close(listener.socket);
}
END_TEST

START_TEST(running_out_of_descriptors_does_not_spin)
{
	struct end listener;
	struct io_socket *client;
	struct rlimit limit;

	ASSERT_DONE(listen_at(&listener, "socket"));
	ASSERT_DONE(io_socket_connect(fixture.io, "socket", &client, &fixture.error));
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
	uint64_t began_ms = io_now_ms(fixture.io);
	turns_run_for(fixture.io, 250);
	setrlimit(RLIMIT_NOFILE, &limit);
	ck_assert_uint_le(listener.ready_count,
			  2 + (io_now_ms(fixture.io) - began_ms) / ACCEPT_REST_MS);
	ASSERT_HAS(fixture.log, "have to wait");

	TURN_UNTIL(listener.accepted != NULL);
	io_socket_close(listener.accepted);
	io_socket_close(listener.socket);
	io_socket_close(client);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	io_fixture_add(tests);
	tcase_add_test(tests, a_unix_socket_carries_a_stream);
	tcase_add_test(tests, tcp_carries_a_stream);
	tcase_add_test(tests, a_failed_connect_says_why);
	tcase_add_test(tests, addresses_are_numeric_and_bounded);
	tcase_add_test(tests, only_a_dead_socket_is_replaced);
	add_root_test(tests, another_user_is_refused_whatever_the_mode);
	tcase_add_test(tests, running_out_of_descriptors_does_not_spin);
	return "io socket";
}
