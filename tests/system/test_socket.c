/* The daemon's socket: who may use it, and what becomes of messages that are wrong. */
#include "tests/system/initiator.h"
#include "wire/frame.h"
#include "wire/request.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define NOBODY "65534"
#define HUNG_UP (-1)

static int connect_to(const struct host *host)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", host->socket_path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return fd;
}

/* Sends the bytes on a new connection. Returns the status of the reply, or HUNG_UP. */
static int exchange(const struct host *host, struct slice bytes, bool then_hang_up)
{
	int fd = connect_to(host);
	send(fd, bytes.bytes, bytes.size_bytes, MSG_NOSIGNAL);
	if (then_hang_up)
		shutdown(fd, SHUT_WR);
	uint8_t head[FRAME_HEAD_BYTES_MAX];
	struct frame frame = {0};
	for (size_t got_bytes = 0; frame.head_bytes == 0;) {
		ssize_t more = recv(fd, head + got_bytes, sizeof(head) - got_bytes, 0);
		ck_assert_msg(more >= 0 || errno == ECONNRESET, "neither a reply nor an end");
		if (more <= 0)
			break;
		got_bytes += (size_t)more;
		struct error error;
		ck_assert_int_eq(frame_decode(head, got_bytes, &frame, &error), STATUS_OK);
	}
	close(fd);
	return frame.head_bytes == 0 ? HUNG_UP : (int)frame.message.status;
}

static struct slice framed(const struct message *message)
{
	size_t head_bytes = frame_head_bytes(message);
	uint8_t *bytes = allocate(head_bytes + message->data.size_bytes);
	frame_encode(message, bytes);
	if (message->data.size_bytes > 0)
		memcpy(bytes + head_bytes, message->data.bytes, message->data.size_bytes);
	return (struct slice){.bytes = bytes, .size_bytes = head_bytes + message->data.size_bytes};
}

static struct slice admin_request(const char *json)
{
	uint8_t body[REQUEST_BODY_BYTES_MAX];
	struct request request = {.kind = REQUEST_ADMIN,
				  .data = {.bytes = (uint8_t *)json, .size_bytes = strlen(json)}};
	struct message message = request_encode(&request, body);
	return framed(&message);
}

static struct host *host_with_data(void)
{
	struct host *host = host_serving("v", "1M");
	initiator_write(initiator_login(host, 1), 0, random_bytes(test_seed(), MIB), MIB);
	return host;
}

static void expect_unharmed(const struct host *host)
{
	ck_assert_uint_eq(json_array_size(SDADMIN_JSON(host, "volume", "list")), 1);
	initiator_expect(initiator_login(host, 1), 0, random_bytes(test_seed(), MIB), MIB);
}

START_TEST(the_socket_and_the_data_are_closed_to_others)
{
	umask(0);
	struct host *host = host_with_data();
	ck_assert_str_eq(RUN_OK("find", host->socket_path, host->disk_path, host->state_path, "!",
				"-type", "d", "-perm", "/o+rw")
				 .out,
			 "");
}
END_TEST

START_TEST(another_user_is_told_that_it_has_no_permission)
{
	struct host *host = host_with_data();
	RUN_OK("install", build_path("sdadmin"), test_path("sdadmin"));
	struct outcome outcome = RUN("setpriv", "--reuid", NOBODY, "--regid", NOBODY,
				     "--clear-groups", test_path("sdadmin"), "--socket",
				     host->socket_path, "volume", "create", "w", "1M");
	ck_assert_int_ne(outcome.status, 0);
	ASSERT_CONTAINS(outcome.err, "ermission");
	expect_unharmed(host);
}
END_TEST

START_TEST(garbage_ends_its_connection)
{
	struct host *host = host_with_data();
	for (uint64_t i = 0; i < 40; i++) {
		struct slice garbage = {.size_bytes = FRAME_HEADER_BYTES << (i % 12)};
		garbage.bytes = random_bytes(test_seed() + i, garbage.size_bytes);
		ck_assert_int_eq(exchange(host, garbage, false), HUNG_UP);
	}
	expect_unharmed(host);
}
END_TEST

START_TEST(a_damaged_or_cut_request_is_not_carried_out)
{
	struct host *host = host_with_data();
	struct slice whole = admin_request(
		"{\"command\": \"volume create\", \"name\": \"w\", \"size\": 1048576}");
	for (size_t i = 0; i < whole.size_bytes; i++) {
		struct slice cut = {.bytes = whole.bytes, .size_bytes = i};
		ck_assert_int_eq(exchange(host, cut, true), HUNG_UP);
		whole.bytes[i] ^= 1;
		ck_assert_int_eq(exchange(host, whole, true), HUNG_UP);
		whole.bytes[i] ^= 1;
	}
	expect_unharmed(host);
	ck_assert_int_eq(exchange(host, whole, false), STATUS_OK);
}
END_TEST

START_TEST(a_sound_frame_with_a_wrong_body_is_refused)
{
	struct host *host = host_with_data();
	uint64_t random = test_seed();
	for (uint64_t i = 0; i < 1500; i++) {
		size_t body_bytes = random_next(&random) % 100;
		size_t data_bytes = random_next(&random) % 3 * 512;
		uint64_t service = i % 8 == 0 ? random_next(&random) % 8 : SERVICE_CLIENT;
		struct message message = {
			.type = (uint16_t)MESSAGE_TYPE(service, random_next(&random) % 14),
			.is_reply = i % 50 == 0,
			.body = reader_of(random_bytes(random, body_bytes), body_bytes),
			.data = {.bytes = random_bytes(i, data_bytes), .size_bytes = data_bytes},
		};
		ck_assert_int_ne(exchange(host, framed(&message), true), STATUS_OK);
	}
	expect_unharmed(host);
}
END_TEST

START_TEST(a_wrong_admin_request_is_refused)
{
	static const char *const requests[] = {
		"[]",
		"{",
		"{}",
		"\xff\xfe",
		"{\"command\": 7}",
		"{\"command\": \"volume\"}",
		"{\"command\": \"volume delete\"}",
		"{\"command\": \"volume delete\", \"name\": [\"v\"]}",
		"{\"command\": \"volume delete\", \"name\": \"v\\u0000w\"}",
		"{\"command\": \"volume delete\", \"name\": \"v\", \"dryrun\": true}",
		"{\"command\": \"volume resize\", \"name\": \"v\", \"size\": -4096}",
		"{\"command\": \"volume create\", \"name\": \"../w\", \"size\": 1048576}",
		"{\"command\": \"volume create\", \"name\": \"w\", \"size\": 1e30}",
		"{\"command\": \"volume create\", \"name\": \"w\", \"size\": 9223372036854775807}",
		"{\"command\": \"volume set\", \"name\": \"v\", \"copies\": 4294967297}",
	};
	struct host *host = host_with_data();
	for (size_t i = 0; i < ARRAY_COUNT(requests); i++) {
		int status = exchange(host, admin_request(requests[i]), false);
		ck_assert_msg(status == STATUS_INVALID, "status %d for %s", status, requests[i]);
	}
	char *deep = memset(allocate(60000), '[', 60000);
	ck_assert_int_eq(exchange(host, admin_request(deep), false), STATUS_INVALID);
	expect_unharmed(host);
}
END_TEST

START_TEST(clients_that_stop_halfway_hold_nobody_up)
{
	struct host *host = host_with_data();
	struct message message = {.type = MESSAGE_TYPE(SERVICE_CLIENT, REQUEST_WRITE),
				  .data = {.bytes = allocate(8 * MIB), .size_bytes = 8 * MIB}};
	struct slice whole = framed(&message);
	for (size_t i = 0; i < 8; i++)
		send(connect_to(host), whole.bytes, 1 + i * 16, MSG_NOSIGNAL);
	expect_unharmed(host);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(the_socket_and_the_data_are_closed_to_others);
	ADD_ROOT_TEST(another_user_is_told_that_it_has_no_permission);
	ADD_TEST(garbage_ends_its_connection);
	ADD_TEST(a_damaged_or_cut_request_is_not_carried_out);
	ADD_TEST(a_sound_frame_with_a_wrong_body_is_refused);
	ADD_TEST(a_wrong_admin_request_is_refused);
	ADD_TEST(clients_that_stop_halfway_hold_nobody_up);
	return "socket";
}
