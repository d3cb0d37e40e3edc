#include "cluster/ledger.h"

#include "base/checksum.h"
#include "cluster/catalog_records.h"
#include "io/file.h"

#include <stdio.h>

#define STATE_VERSION 1
#define STATE_BYTES 69
#define RESERVE_BYTES (8 * MIB)
#define LIMIT_BYTES (1 * GIB)
#define SCAN_BYTES (256 * KIB)

static const struct record_key STATE_KEY = {1, {0}};
static const struct record_key PENDING_KEY = {1, {255}};
static const struct record_key END_KEY = {2, {255, 255}};

static uint64_t hash_voters(const struct catalog *catalog)
{
	uint64_t hash = catalog->incarnation;
	for (uint32_t i = 0; i < catalog->member_count; i++)
		if (catalog->members[i]->voter)
			hash = hash_mix(hash + catalog->members[i]->id);
	return hash;
}

static bool is_sole_voter(const struct catalog *catalog, struct uuid node)
{
	const struct catalog_member *member = catalog_member_of_node(catalog, node);
	return member != NULL && member->voter && catalog_voter_count(catalog) == 1;
}

bool ledger_sole_voter(const struct ledger *ledger)
{
	return is_sole_voter(&ledger->committed, ledger->now.node) &&
	       is_sole_voter(&ledger->accepted, ledger->now.node);
}

/* Builds an empty catalog from the records of a whole one and those of an entry. */
static enum status build(struct catalog *catalog, struct reader whole, struct reader entry,
			 struct error *error)
{
	if (catalog_apply(catalog, whole, error) != STATUS_OK ||
	    catalog_apply(catalog, entry, error) != STATUS_OK)
		return error->status;
	return catalog_verify(catalog, error);
}

static enum status read_state(struct ledger_state *state, struct reader *value, struct error *error)
{
	unsigned version = get_u8(value);
	if (!value->failed && version != STATE_VERSION)
		return error_set(error, STATUS_UNSUPPORTED,
				 "it has format version %u, and this sdstored knows only %u",
				 version, STATE_VERSION);
	state->node = get_uuid(value);
	state->member = get_u32(value);
	state->promised = get_u64(value);
	state->committed_at = get_position(value);
	state->accepted_at = get_position(value);
	if (!reader_is_done(value) || uuid_is_zero(state->node))
		return error_set(error, STATUS_CORRUPT, "the node's identity is damaged");
	return STATUS_OK;
}

static enum status scan_all(struct ledger *ledger, struct writer *records, struct error *error)
{
	struct io_db_request scan = {
		.action = IO_DB_SCAN, .records = records, .end = END_KEY, .first = STATE_KEY};
	do {
		size_t start_bytes = records->size_bytes;
		writer_grow(records, max_u64(scan.next_bytes, SCAN_BYTES));
		if (io_db_run(ledger->db, &scan) != 0)
			return error_set(error, STATUS_CORRUPT, "it cannot be read: %s",
					 strerror(scan.error_number));
		struct reader found =
			reader_of(records->bytes + start_bytes, records->size_bytes - start_bytes);
		struct record record;
		while (records_next_raw(&found, &record))
			scan.first = record_key_after(record.key);
	} while (scan.next_bytes != 0);
	return STATUS_OK;
}

/* In key order, the state comes first, the pending entry last, and the catalog between them. */
static enum status parse(struct ledger *ledger, struct reader rest, struct error *error)
{
	struct record record;
	if (!records_next(&rest, &record))
		return STATUS_OK;
	if (record_key_compare(&record.key, &STATE_KEY) != 0)
		return error_set(error, STATUS_CORRUPT, "the node's identity is missing");
	if (read_state(&ledger->now, &record.value, error) != STATUS_OK)
		return error->status;

	struct reader whole = reader_of(rest.bytes, 0);
	while (records_next(&rest, &record) && rest.left_bytes > 0)
		whole.left_bytes = (size_t)(rest.bytes - whole.bytes);
	if (record_key_compare(&record.key, &PENDING_KEY) != 0 || record.damaged)
		return error_set(error, STATUS_CORRUPT, "the catalog's last change is damaged");
	if (ledger->now.committed_at.index == 0 && whole.left_bytes == 0)
		return STATUS_OK;

	put_bytes(&ledger->pending, record.value.bytes, record.value.left_bytes);
	if (build(&ledger->committed, whole, reader_of(NULL, 0), error) != STATUS_OK)
		return error->status;
	return build(&ledger->accepted, whole, record.value, error);
}

static enum status load(struct ledger *ledger, bool create, struct error *error)
{
	struct io_db_options options = {create, RESERVE_BYTES, LIMIT_BYTES};
	enum status status = io_db_open(ledger->io, ledger->path, options, &ledger->db, error);
	if (status != STATUS_OK)
		return status;

	struct writer records = writer_growing(io_heap(ledger->io));
	struct error cause;
	status = scan_all(ledger, &records, &cause);
	if (status == STATUS_OK)
		status = parse(ledger, reader_of_writer(&records), &cause);
	writer_release(&records);
	if (status == STATUS_OK)
		return STATUS_OK;
	return error_set(error, status, "%s: %s. Nothing was changed. %s", ledger->path,
			 cause.message,
			 status == STATUS_UNSUPPORTED
				 ? "Run the version of sdstored that wrote it."
				 : "A member of a cluster can be emptied and added again with "
				   "`sdadmin node add`. A node that runs alone needs this file as "
				   "it last was: an older copy does not match its disks.");
}

enum status ledger_open(struct ledger *ledger, struct io *io, const char *directory,
			void (*stored)(struct ledger *ledger), struct error *error)
{
	struct heap *heap = io_heap(io);
	*ledger = (struct ledger){
		.io = io,
		.stored = stored,
		.voters_changed_ms = io_now_ms(io),
		.pending = writer_growing(heap),
		.unwritten = writer_growing(heap),
		.writing = writer_growing(heap),
	};
	catalog_init(&ledger->committed, heap);
	catalog_init(&ledger->accepted, heap);
	text_copy(ledger->directory, sizeof(ledger->directory), directory);
	snprintf(ledger->path, sizeof(ledger->path), "%s/catalog", ledger->directory);

	if (io_path_kind(io, ledger->path) == IO_PATH_MISSING)
		return STATUS_OK;
	enum status status = load(ledger, false, error);
	if (status != STATUS_OK)
		return status == STATUS_MISSING ? STATUS_OK : status;
	ledger->durable = ledger->now;
	ledger->fence = ledger->now.accepted_at;
	ledger->voters_hash = hash_voters(&ledger->accepted);
	if (ledger_sole_voter(ledger))
		ledger_commit(ledger); /* what it has stored, a majority has */
	return STATUS_OK;
}

enum status ledger_create(struct ledger *ledger, struct error *error)
{
	if (ledger->db == NULL) {
		if (io_directory_create(ledger->io, ledger->directory, error) != STATUS_OK ||
		    load(ledger, true, error) != STATUS_OK)
			return error->status;
		if (!uuid_is_zero(ledger->now.node))
			return error_set(error, STATUS_BUSY,
					 "%s was set up by another process meanwhile. Start again.",
					 ledger->path);
	}
	if (uuid_is_zero(ledger->now.node)) {
		ledger->now.node = io_new_uuid(ledger->io);
		ledger->dirty = true;
	}
	return STATUS_OK;
}

void ledger_close(struct ledger *ledger)
{
	ASSERT(!ledger->busy);
	io_db_close(ledger->db);
	catalog_destroy(&ledger->committed);
	catalog_destroy(&ledger->accepted);
	writer_release(&ledger->pending);
	writer_release(&ledger->unwritten);
	writer_release(&ledger->writing);
}

static void prepare_write(struct ledger *ledger)
{
	uint8_t bytes[STATE_BYTES];
	struct writer state = writer_fixed(bytes, sizeof(bytes));
	put_u8(&state, STATE_VERSION);
	put_uuid(&state, ledger->now.node);
	put_u32(&state, ledger->now.member);
	put_u64(&state, ledger->now.promised);
	put_position(&state, ledger->now.committed_at);
	put_position(&state, ledger->now.accepted_at);

	ledger->writing = ledger->unwritten;
	ledger->unwritten = writer_growing(io_heap(ledger->io));
	records_put(&ledger->writing, &STATE_KEY, bytes, state.size_bytes);
	records_put(&ledger->writing, &PENDING_KEY, ledger->pending.bytes,
		    ledger->pending.size_bytes);
	ledger->written = ledger->now;
	ledger->dirty = false;
	ledger->wanted = false;
	ledger->request = (struct io_db_request){
		.action = IO_DB_COMMIT,
		.records = &ledger->writing,
		/* Against a power cut after this node has voted: it would forget a promise or a
		 * change that others count on, and issue a term or a layer id again. */
		.sync = IO_SYNC("catalog"),
	};
}

static void end_write(struct ledger *ledger)
{
	writer_release(&ledger->writing);
	if (ledger->request.error_number == 0)
		ledger->durable = ledger->written;
	else
		error_format(
			&ledger->failure, STATUS_DISK_FAILED,
			"%s cannot be written: %s. Repair its filesystem and start sdstored again.",
			ledger->path, strerror(ledger->request.error_number));
}

enum status ledger_store_now(struct ledger *ledger, struct error *error)
{
	if (ledger->dirty) {
		prepare_write(ledger);
		io_db_run(ledger->db, &ledger->request);
		end_write(ledger);
	}
	if (ledger_has_failed(ledger))
		*error = ledger->failure;
	return ledger->failure.status;
}

static void write_done(struct io_db_request *request)
{
	struct ledger *ledger = CONTAINER_OF(request, struct ledger, request);
	ledger->busy = false;
	end_write(ledger);
	if (ledger->wanted)
		ledger_flush(ledger);
	ledger->stored(ledger);
}

void ledger_flush(struct ledger *ledger)
{
	if (!ledger->dirty || ledger_has_failed(ledger))
		return;
	ledger->wanted = true;
	if (ledger->busy)
		return;
	prepare_write(ledger);
	ledger->busy = true;
	ledger->busy_since_ms = io_now_ms(ledger->io);
	io_db_submit(ledger->db, &ledger->request, write_done);
}

uint64_t ledger_busy_ms(const struct ledger *ledger)
{
	return ledger->busy ? io_now_ms(ledger->io) - ledger->busy_since_ms : 0;
}

void ledger_promise(struct ledger *ledger, uint64_t epoch)
{
	ASSERT(epoch > ledger->now.promised);
	ledger->now.promised = epoch;
	ledger->dirty = true;
	ledger_flush(ledger);
}

static void advance(struct ledger *ledger, struct position position)
{
	ledger->now.accepted_at = position;
	ledger->now.accept_count++;
	ledger->dirty = true;
	uint64_t voters_hash = hash_voters(&ledger->accepted);
	if (voters_hash != ledger->voters_hash) {
		ledger->voters_hash = voters_hash;
		ledger->voters_changed_ms = io_now_ms(ledger->io);
		ledger->fence = position;
	}
}

void ledger_stamp(struct ledger *ledger, struct position position)
{
	if (ledger_has_failed(ledger))
		return;
	advance(ledger, position);
	ledger->fence = position;
	ledger_flush(ledger);
}

static void refuse(struct ledger *ledger, const struct error *cause)
{
	error_format(
		&ledger->failure, cause->status,
		"what the cluster sent cannot be used: %s. Run the same version of sdstored on "
		"every node.",
		cause->message);
}

void ledger_append(struct ledger *ledger, struct position position, struct reader records)
{
	ASSERT(ledger->pending.size_bytes == 0);
	put_bytes(&ledger->pending, records.bytes, records.left_bytes);
	advance(ledger, position);
	ledger_flush(ledger);
}

void ledger_accept(struct ledger *ledger, struct position position, struct reader records)
{
	struct error cause;
	if (catalog_apply(&ledger->accepted, records, &cause) == STATUS_OK)
		ledger_append(ledger, position, records);
	else
		refuse(ledger, &cause);
}

void ledger_impose(struct ledger *ledger, struct position position, struct reader records)
{
	struct error cause;
	enum status status = catalog_apply(&ledger->accepted, records, &cause);
	ASSERT(status == STATUS_OK);
	put_bytes(&ledger->pending, records.bytes, records.left_bytes);
	advance(ledger, position);
	ledger_commit(ledger);
}

static void learn_member(struct ledger *ledger)
{
	const struct catalog_member *self =
		catalog_member_of_node(&ledger->committed, ledger->now.node);
	if (self != NULL)
		ledger->now.member = self->id;
}

void ledger_commit(struct ledger *ledger)
{
	struct writer *pending = &ledger->pending;
	if (pending->size_bytes > 0) {
		struct error cause;
		enum status status =
			catalog_apply(&ledger->committed, reader_of_writer(pending), &cause);
		ASSERT(status == STATUS_OK); /* it has been applied to the accepted catalog */
		put_bytes(&ledger->unwritten, pending->bytes, pending->size_bytes);
		writer_release(pending);
		learn_member(ledger);
		ledger->dirty = true;
	}
	ledger->now.committed_at = ledger->now.accepted_at;
}

void ledger_adopt(struct ledger *ledger, struct reader whole, struct position committed_at,
		  struct reader pending)
{
	struct error cause;
	catalog_destroy(&ledger->accepted);
	if (build(&ledger->accepted, whole, pending, &cause) != STATUS_OK) {
		refuse(ledger, &cause);
		return;
	}
	writer_release(&ledger->pending);
	put_bytes(&ledger->pending, pending.bytes, pending.left_bytes);

	/* This node may know that `pending` is committed. Applying it again does no harm. */
	if (position_compare(committed_at, ledger->now.committed_at) <= 0)
		return;
	catalog_dump_deletions(&ledger->committed, &ledger->unwritten);
	put_bytes(&ledger->unwritten, whole.bytes, whole.left_bytes);
	uint64_t revision = ledger->committed.revision;
	catalog_destroy(&ledger->committed);
	ledger->committed.revision = revision;
	enum status status = catalog_apply(&ledger->committed, whole, &cause);
	ASSERT(status == STATUS_OK);
	ledger->now.committed_at = committed_at;
	learn_member(ledger);
}
