#include "wire/peers_handshake.h"

#include "base/checksum.h"

#include <errno.h>
#include <sodium.h>

#define MAGIC "SDSTPEER"
#define MAGIC_BYTES 8
#define PREFIX_BYTES (MAGIC_BYTES + 2) /* the same in every version */
#define NONCE_BYTES 32
#define TAG_BYTES crypto_auth_hmacsha256_BYTES

/* The records take turns, so the caller sends the even ones. */
enum record {
	CALLER_HELLO,
	CALLEE_HELLO,
	PROOF,
	VERDICT,
	RECORD_COUNT
};

static size_t record_start(unsigned record)
{
	static const size_t starts[RECORD_COUNT + 1] = {
		0,
		HANDSHAKE_HELLO_BYTES,
		2 * HANDSHAKE_HELLO_BYTES,
		2 * HANDSHAKE_HELLO_BYTES + HANDSHAKE_PROOF_BYTES,
		HANDSHAKE_BYTES,
	};
	return starts[record];
}

static bool is_sending(const struct handshake *handshake)
{
	return (handshake->record % 2 == 0) == handshake->is_caller;
}

/* A record's tag covers all that came before it: both nonces, and so a different length for each
 * end, which keeps one end's tag from serving as the other's. */
static size_t tag_start(enum record record)
{
	return record_start(record + 1) - TAG_BYTES;
}

static void sign(struct handshake *handshake, enum record record)
{
	crypto_auth_hmacsha256(handshake->transcript + tag_start(record), handshake->transcript,
			       tag_start(record), handshake->secret->key);
}

static bool is_signed(const struct handshake *handshake, enum record record)
{
	return crypto_auth_hmacsha256_verify(handshake->transcript + tag_start(record),
					     handshake->transcript, tag_start(record),
					     handshake->secret->key) == 0;
}

static void put_hello(struct handshake *handshake, struct writer *writer)
{
	put_bytes(writer, MAGIC, MAGIC_BYTES);
	put_u16(writer, PEER_PROTOCOL_VERSION);
	put_bytes(writer, handshake->secret->cluster_name, NAME_LENGTH_MAX);
	io_random(handshake->io, writer_extend(writer, NONCE_BYTES), NONCE_BYTES);
	put_u32(writer, checksum(0, writer->bytes, writer->size_bytes));
}

static enum status check_prefix(const uint8_t *hello, struct error *error)
{
	if (memcmp(hello, MAGIC, MAGIC_BYTES) != 0)
		return error_set(error, STATUS_INVALID,
				 "it does not speak sdstore's peer protocol. Check cluster.listen");
	unsigned version = (unsigned)load_be(hello + MAGIC_BYTES, 2);
	if (version != PEER_PROTOCOL_VERSION)
		return error_set(error, STATUS_UNSUPPORTED,
				 "unknown protocol version %u; this node speaks version %d. "
				 "Upgrade the older node",
				 version, PEER_PROTOCOL_VERSION);
	return STATUS_OK;
}

static const uint8_t *their_hello(const struct handshake *handshake)
{
	return handshake->transcript +
	       record_start(handshake->is_caller ? CALLEE_HELLO : CALLER_HELLO);
}

static enum status check_hello(const struct handshake *handshake, struct error *error)
{
	const uint8_t *hello = their_hello(handshake);
	if (check_prefix(hello, error) != STATUS_OK)
		return error->status;
	size_t summed_bytes = HANDSHAKE_HELLO_BYTES - 4;
	if (checksum(0, hello, summed_bytes) != load_be(hello + summed_bytes, 4))
		return error_set(error, STATUS_CORRUPT, "its greeting fails its checksum");

	char name[NAME_BYTES] = "";
	memcpy(name, hello + PREFIX_BYTES, NAME_LENGTH_MAX);
	if (strcmp(name, handshake->secret->cluster_name) == 0)
		return STATUS_OK;
	char escaped[4 * NAME_BYTES];
	text_escape(escaped, sizeof(escaped), name);
	return error_set(
		error, STATUS_INVALID,
		"it belongs to cluster \"%s\", and this node to \"%s\". Check cluster.name",
		escaped, handshake->secret->cluster_name);
}

static void put_claim(struct writer *writer, const struct handshake_claim *claim)
{
	put_uuid(writer, claim->cluster);
	put_u32(writer, claim->caller);
	put_u32(writer, claim->callee);
	put_u8(writer, claim->service);
}

static enum handshake_verdict judge_proof(struct handshake *handshake)
{
	if (!is_signed(handshake, PROOF))
		return HANDSHAKE_WRONG_KEY;
	struct reader reader =
		reader_of(handshake->transcript + record_start(PROOF), HANDSHAKE_PROOF_BYTES);
	handshake->claim.cluster = get_uuid(&reader);
	handshake->claim.caller = get_u32(&reader);
	handshake->claim.callee = get_u32(&reader);
	handshake->claim.service = get_u8(&reader);
	return handshake->events->judge(handshake);
}

static enum status check_verdict(const struct handshake *handshake, struct error *error)
{
	static const char *const causes[HANDSHAKE_VERDICT_COUNT] = {
		[HANDSHAKE_WRONG_KEY] =
			"wrong cluster key. Give every node the same cluster.key_file",
		[HANDSHAKE_NOT_A_MEMBER] = "the node that was called is not a member yet",
		[HANDSHAKE_OTHER_CLUSTER] =
			"the two nodes belong to different clusters of one name",
		[HANDSHAKE_OTHER_MEMBER] = "another member answers at the address that was called",
		[HANDSHAKE_UNKNOWN_CALLER] = "the caller is not a member that the other node knows",
		[HANDSHAKE_UNKNOWN_SERVICE] = "the caller asks for an unknown service",
	};
	unsigned verdict = handshake->transcript[record_start(VERDICT)];
	if (!is_signed(handshake, VERDICT))
		verdict = HANDSHAKE_WRONG_KEY;
	if (verdict == HANDSHAKE_ACCEPTED)
		return STATUS_OK;
	if (verdict >= HANDSHAKE_VERDICT_COUNT)
		return error_set(error, STATUS_UNSUPPORTED, "unknown refusal %u", verdict);
	return error_set(error, STATUS_INVALID, "%s", causes[verdict]);
}

/* Fills in the record whose turn has come, if it is this end's. */
static void compose(struct handshake *handshake)
{
	if (handshake->record == RECORD_COUNT || !is_sending(handshake))
		return;
	size_t start = record_start(handshake->record);
	struct writer writer = writer_fixed(handshake->transcript + start, HANDSHAKE_BYTES - start);
	if (handshake->record == PROOF) {
		put_claim(&writer, &handshake->claim);
		sign(handshake, PROOF);
	} else if (handshake->record == VERDICT) {
		enum handshake_verdict verdict = judge_proof(handshake);
		put_u8(&writer, verdict);
		if (verdict != HANDSHAKE_WRONG_KEY)
			sign(handshake, VERDICT);
	} else {
		put_hello(handshake, &writer);
	}
}

/* The callee answers a hello before it looks at it, so that both ends can log the cause. */
static enum status finish_record(struct handshake *handshake, struct error *error)
{
	if (handshake->record == CALLEE_HELLO && check_hello(handshake, error) != STATUS_OK)
		return error->status;
	if (handshake->record == VERDICT && check_verdict(handshake, error) != STATUS_OK)
		return error->status;
	handshake->record++;
	compose(handshake);
	return STATUS_OK;
}

/* A hello of another version may be shorter than ours, so its prefix alone must be enough. */
static bool has_foreign_prefix(const struct handshake *handshake)
{
	struct error ignored;
	return handshake->record <= CALLEE_HELLO && !is_sending(handshake) &&
	       handshake->done_bytes >= record_start(handshake->record) + PREFIX_BYTES &&
	       check_prefix(their_hello(handshake), &ignored) != STATUS_OK;
}

/* STATUS_BUSY while the socket has to be waited for. */
static enum status advance(struct handshake *handshake, struct error *error)
{
	while (handshake->record < RECORD_COUNT) {
		size_t end = record_start(handshake->record + 1);
		struct iovec rest = {handshake->transcript + handshake->done_bytes,
				     end - handshake->done_bytes};
		ssize_t result = is_sending(handshake)
					 ? io_socket_send(handshake->socket, &rest, 1)
					 : io_socket_receive(handshake->socket, &rest, 1);
		if (result == -EAGAIN)
			return STATUS_BUSY;
		if (result <= 0)
			return error_set(error, STATUS_UNREACHABLE, "%s",
					 result == 0 ? "it closed the connection"
						     : strerror((int)-result));
		handshake->done_bytes += (size_t)result;
		if (has_foreign_prefix(handshake))
			handshake->done_bytes = end;
		if (handshake->done_bytes == end && finish_record(handshake, error) != STATUS_OK)
			return error->status;
	}
	return STATUS_OK;
}

static void socket_ready(void *context, unsigned events);

static void watch(struct handshake *handshake)
{
	io_socket_watch(handshake->socket,
			is_sending(handshake) ? IO_SOCKET_WRITABLE : IO_SOCKET_READABLE,
			socket_ready, handshake);
}

static void socket_ready(void *context, unsigned events)
{
	(void)events;
	struct handshake *handshake = context;
	struct error error;
	enum status status = advance(handshake, &error);
	if (status == STATUS_BUSY) {
		watch(handshake);
		return;
	}
	io_socket_watch(handshake->socket, 0, socket_ready, handshake);
	handshake->events->ended(handshake, status == STATUS_OK ? NULL : &error);
}

void handshake_start(struct io *io, struct handshake *handshake)
{
	handshake->io = io;
	handshake->record = CALLER_HELLO;
	handshake->done_bytes = 0;
	memset(handshake->transcript, 0, sizeof(handshake->transcript));
	compose(handshake);
	watch(handshake);
}
