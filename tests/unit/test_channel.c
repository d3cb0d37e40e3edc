/* Channels over a real socket. */
#include "base/checksum.h"
#include "tests/unit/meeting.h"
#include "tests/unit/unit.h"
#include "wire/channel.h"
#include "wire/frame.h"

#define SEED 1

static struct meeting meeting;
static struct io_socket *sending; /* NULL once a channel has taken it over */
static struct channel *receiver;
static struct slice noise;
static uint8_t *placed;
static uint64_t received_count;
static unsigned failed_count;
static struct error failure;
static void (*after_message)(void);

/* Everything about a message follows from its id. */
static struct message message_number(uint64_t id)
{
	static const size_t data_sizes[] = {0, 0, 1, 512, 4096, 4096, 4096, 70000, MIB + 1};
	uint64_t chance = hash_mix(SEED + id);
	size_t body_bytes = chance % 16 == 0 ? MESSAGE_BODY_BYTES_MAX : (chance >> 8) % 100;
	size_t data_bytes = data_sizes[(chance >> 16) % ARRAY_COUNT(data_sizes)];
	return (struct message){
		.type = (uint16_t)chance,
		.id = id,
		.body = reader_of(noise.bytes + id, body_bytes),
		.data = slice_part(noise, 3 * id, id == 100 ? MESSAGE_DATA_BYTES_MAX : data_bytes)};
}

static void received(void *context, struct message *message)
{
	(void)context;
	struct message sent = message_number(received_count++);
	ck_assert(message->id == sent.id && message->type == sent.type);
	ck_assert(message->body.left_bytes == sent.body.left_bytes &&
		  memcmp(message->body.bytes, sent.body.bytes, sent.body.left_bytes) == 0);
	ck_assert_uint_eq(message->data.size_bytes, sent.data.size_bytes);
	if (sent.data.size_bytes > 0) {
		ck_assert(memcmp(message->data.bytes, sent.data.bytes, sent.data.size_bytes) == 0);
		ck_assert(sent.id % 2 == 1 ? message->data.bytes == placed
					   : (uintptr_t)message->data.bytes % 4096 == 0);
	}
	if (after_message != NULL)
		after_message();
}

static void failed(void *context, const struct error *error)
{
	(void)context;
	failed_count++;
	failure = *error;
}

static uint8_t *place(void *context, const struct message *message, size_t data_bytes)
{
	(void)context, (void)data_bytes;
	return message->id % 2 == 1 ? placed : NULL;
}

static const struct channel_events events = {
	.received = received, .failed = failed, .place = place};

static void set_up(void)
{
	meeting_open(&meeting);
	noise = slice_new(io_heap(meeting.io), MESSAGE_DATA_BYTES_MAX + MIB);
	for (size_t i = 0; i < noise.size_bytes; i += 8)
		store_be(noise.bytes + i, 8, hash_mix(i));
	placed = heap_alloc(io_heap(meeting.io), 1, 2 * MIB);
	struct error error;
	ck_assert_int_eq(io_socket_connect(meeting.io, meeting.path, &sending, &error), STATUS_OK);
	receiver = channel_open(meeting.io, meeting_accept(&meeting), &events, NULL);
}

static void tear_down(void)
{
	io_socket_close(sending);
	channel_close(receiver);
	slice_release(&noise);
	heap_free(io_heap(meeting.io), placed);
	meeting_close(&meeting);
}

static struct channel *send_messages(uint64_t count)
{
	struct channel *sender = channel_open(meeting.io, sending, &events, NULL);
	sending = NULL;
	for (uint64_t id = 0; id < count; id++) {
		struct message message = message_number(id);
		channel_send(sender, &message);
	}
	return sender;
}

static void pause_now_and_then(void)
{
	if (received_count % 7 == 0)
		channel_pause(receiver, true);
}

START_TEST(messages_of_all_sizes_arrive_whole_and_in_order)
{
	struct channel *sender = send_messages(600);
	MEETING_UNTIL(&meeting, received_count == 600);
	ck_assert_uint_eq(channel_queued_bytes(sender), 0);
	channel_close(sender);
	MEETING_UNTIL(&meeting, failed_count == 1);
	ck_assert_int_eq(failure.status, STATUS_UNREACHABLE);
}
END_TEST

START_TEST(a_paused_channel_keeps_what_it_has_read)
{
	after_message = pause_now_and_then;
	struct channel *sender = send_messages(70);
	for (uint64_t count = 7; count <= 70; count += 7) {
		MEETING_UNTIL(&meeting, received_count >= count);
		meeting_turn(&meeting);
		ck_assert_uint_eq(received_count, count);
		channel_pause(receiver, false);
	}
	channel_close(sender);
}
END_TEST

static void close_receiver(void)
{
	channel_close(receiver);
	receiver = NULL;
}

START_TEST(a_callback_may_close_its_channel)
{
	after_message = close_receiver;
	struct channel *sender = send_messages(200);
	MEETING_UNTIL(&meeting, failed_count > 0);
	meeting_turn(&meeting);
	ck_assert(received_count == 1 && failed_count == 1);
	channel_close(sender);
}
END_TEST

/* Sends messages in small pieces, with a bit of the last one's data flipped if asked. */
static uint64_t dribble(bool is_damaged)
{
	struct writer stream = writer_growing(io_heap(meeting.io));
	uint64_t count = 0;
	for (bool is_last = false; !is_last;) {
		struct message message = message_number(count++);
		frame_encode(&message, writer_extend(&stream, frame_head_bytes(&message)));
		put_bytes(&stream, message.data.bytes, message.data.size_bytes);
		is_last = count > 10 && message.data.size_bytes > 0;
	}
	stream.bytes[stream.size_bytes - 1] ^= is_damaged;
	for (size_t at = 0, piece = 0; at < stream.size_bytes && failed_count == 0; piece++) {
		size_t size_bytes = 1 + hash_mix(piece) % (piece < 200 ? 9 : 30000);
		struct iovec part = {stream.bytes + at,
				     min_u64(size_bytes, stream.size_bytes - at)};
		ssize_t result = io_socket_send(sending, &part, 1);
		at += result > 0 ? (size_t)result : 0;
		meeting_turn(&meeting);
	}
	writer_release(&stream);
	return count;
}

START_TEST(a_stream_may_be_cut_anywhere)
{
	uint64_t count = dribble(false);
	MEETING_UNTIL(&meeting, received_count == count);
	ck_assert_uint_eq(failed_count, 0);
}
END_TEST

START_TEST(damaged_data_is_never_delivered)
{
	uint64_t count = dribble(true);
	MEETING_UNTIL(&meeting, failed_count == 1);
	ck_assert_uint_eq(received_count, count - 1);
	ck_assert_ptr_nonnull(strstr(failure.message, "checksum"));
}
END_TEST

START_TEST(data_over_the_limit_fails_the_channel)
{
	channel_limit_data(receiver, 0);
	dribble(false);
	MEETING_UNTIL(&meeting, failed_count == 1);
	ck_assert_ptr_nonnull(strstr(failure.message, "the limit is 0"));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, messages_of_all_sizes_arrive_whole_and_in_order);
	tcase_add_test(tests, a_paused_channel_keeps_what_it_has_read);
	tcase_add_test(tests, a_callback_may_close_its_channel);
	tcase_add_test(tests, a_stream_may_be_cut_anywhere);
	tcase_add_test(tests, damaged_data_is_never_delivered);
	tcase_add_test(tests, data_over_the_limit_fails_the_channel);
	return "channel";
}
