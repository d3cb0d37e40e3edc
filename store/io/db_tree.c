#include "io/db_tree.h"

#include "io/guard.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDS_BETWEEN_TRIMS 256
#define FREE_LISTS_TABLE 0
#define OPEN_FLAGS (MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD)

/* The arguments of a guarded step, and what has to be undone if it is cut off. */
struct job {
	struct db_tree *tree;
	struct db_snapshot *snapshot;
	const char *path;
	struct io_db_request *request;
	const struct writer *records;
	MDB_txn *transaction;
	MDB_cursor *cursor;
};

/* A way through a snapshot's records that believes nothing unchecked. */
struct walk {
	struct db_snapshot *snapshot;
	const void *page;
	uint64_t count;
	struct record_key key; /* at first, where to start */
	MDB_val value;
};

/* MDB_NOTFOUND at the end. */
static int walk_next(struct walk *walk)
{
	const struct db_map *map = &walk->snapshot->map;
	struct record_key previous = walk->key;
	MDB_val key = {previous.size_bytes, previous.bytes};
	MDB_cursor_op start = previous.size_bytes > 0 ? MDB_SET_RANGE : MDB_FIRST;

	int result = mdb_cursor_get(walk->snapshot->cursor, &key, &walk->value,
				    walk->count == 0 ? start : MDB_NEXT);
	if (result != 0)
		return result;
	if (!db_map_check_leaf(map, key.mv_data, &walk->page) ||
	    key.mv_size > RECORD_KEY_BYTES_MAX ||
	    !db_map_holds(map, walk->value.mv_data, walk->value.mv_size))
		return MDB_CORRUPTED;

	walk->key.size_bytes = (uint8_t)key.mv_size;
	memcpy(walk->key.bytes, key.mv_data, key.mv_size);
	int order = record_key_compare(&previous, &walk->key);
	if (order > 0 || (order == 0 && walk->count > 0))
		return MDB_CORRUPTED;
	if (++walk->count % RECORDS_BETWEEN_TRIMS == 0)
		db_map_trim(map);
	return 0;
}

static void drop_snapshot(struct db_snapshot *snapshot)
{
	mdb_cursor_close(snapshot->cursor);
	mdb_txn_abort(snapshot->transaction);
	*snapshot = (struct db_snapshot){0};
}

static int take_snapshot(struct db_tree *tree, struct db_snapshot *snapshot)
{
	MDB_envinfo info;
	MDB_stat shape;
	MDB_val key;
	MDB_val value;

	int result = mdb_txn_begin(tree->environment, NULL, MDB_RDONLY, &snapshot->transaction);
	if (result == 0 && tree->published == NULL)
		result = mdb_dbi_open(snapshot->transaction, NULL, 0, &tree->table);
	if (result == 0)
		result = mdb_cursor_open(snapshot->transaction, tree->table, &snapshot->cursor);
	if (result != 0)
		return result;

	mdb_env_info(tree->environment, &info);
	mdb_env_stat(tree->environment, &shape);
	if (shape.ms_psize == 0 || sysconf(_SC_PAGESIZE) % shape.ms_psize != 0 ||
	    info.me_last_pgno >= info.me_mapsize / shape.ms_psize)
		return MDB_INVALID;
	snapshot->map = (struct db_map){
		.bytes = tree->published != NULL ? tree->published->map.bytes : NULL,
		.page_bytes = shape.ms_psize,
		.used_bytes = (info.me_last_pgno + 1) * shape.ms_psize,
	};
	if (snapshot->map.bytes != NULL)
		return 0;

	result = mdb_cursor_get(snapshot->cursor, &key, &value, MDB_FIRST);
	if (result == MDB_NOTFOUND)
		return shape.ms_entries == 0 ? 0 : MDB_CORRUPTED;
	return result != 0 || db_map_locate(&snapshot->map, key.mv_data) ? result : MDB_CORRUPTED;
}

static void assertion_failed(MDB_env *environment, const char *message)
{
	(void)environment;
	(void)message;
	guard_escape();
}

static int open_step(void *context)
{
	struct job *job = context;
	int result = mdb_env_open(job->tree->environment, job->path, OPEN_FLAGS, S_IRUSR | S_IWUSR);
	return result != 0 ? result : take_snapshot(job->tree, &job->tree->snapshots[0]);
}

static bool can_map(uint64_t size_bytes)
{
	void *map = mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return map != MAP_FAILED && munmap(map, size_bytes) == 0;
}

int db_tree_open(struct db_tree *tree, const char *path, uint64_t limit_bytes)
{
	*tree = (struct db_tree){0};
	pthread_mutex_init(&tree->commit_turn, NULL);
	pthread_mutex_init(&tree->scan_turn, NULL);
	pthread_mutex_init(&tree->lock, NULL);
	pthread_cond_init(&tree->scan_ended, NULL);

	int result = mdb_env_create(&tree->environment);
	if (result != 0)
		return result;
	mdb_env_set_assert(tree->environment, assertion_failed);
	limit_bytes = round_up(max_u64(limit_bytes, 1), MIB);
	mdb_env_set_mapsize(tree->environment, limit_bytes);
	result = guard_run(open_step, &(struct job){.tree = tree, .path = path});
	tree->published = &tree->snapshots[0];
	/* LMDB maps as much as the file claims to use. */
	return result == ENOMEM && can_map(limit_bytes) ? MDB_INVALID : result;
}

void db_tree_close(struct db_tree *tree)
{
	drop_snapshot(&tree->snapshots[0]);
	drop_snapshot(&tree->snapshots[1]);
	mdb_env_close(tree->environment);
	pthread_cond_destroy(&tree->scan_ended);
	pthread_mutex_destroy(&tree->lock);
	pthread_mutex_destroy(&tree->scan_turn);
	pthread_mutex_destroy(&tree->commit_turn);
}

uint64_t db_tree_used_bytes(const struct db_tree *tree)
{
	return tree->published->map.used_bytes;
}

/* Each value is a count of pages, and then their numbers. */
static int check_free_lists(struct job *job)
{
	const struct db_map *map = &job->snapshot->map;
	MDB_val key;
	MDB_val list;

	int result = mdb_cursor_open(job->snapshot->transaction, FREE_LISTS_TABLE, &job->cursor);
	for (size_t left = map->used_bytes; result == 0 && left > 0; left--) {
		size_t page_count;
		result = mdb_cursor_get(job->cursor, &key, &list, MDB_NEXT);
		if (result != 0)
			break;
		memcpy(&page_count, list.mv_data, sizeof(page_count));
		if (list.mv_size > map->used_bytes || page_count >= list.mv_size / sizeof(size_t))
			return MDB_CORRUPTED;
	}
	return result == MDB_NOTFOUND ? 0 : MDB_CORRUPTED;
}

static int check_step(void *context)
{
	struct job *job = context;
	struct walk walk = {.snapshot = job->snapshot};
	MDB_stat shape;
	int result;

	/* Touching a value's last byte finds a file that was cut short inside it. */
	while ((result = walk_next(&walk)) == 0)
		if (walk.value.mv_size > 0)
			(void)((volatile uint8_t *)walk.value.mv_data)[walk.value.mv_size - 1];
	mdb_env_stat(job->tree->environment, &shape);
	if (result != MDB_NOTFOUND || walk.count != shape.ms_entries)
		return MDB_CORRUPTED;
	return check_free_lists(job);
}

int db_tree_check(struct db_tree *tree)
{
	struct job job = {.tree = tree, .snapshot = tree->published};
	int result = guard_run(check_step, &job);
	mdb_cursor_close(job.cursor);
	return result;
}

static int scan_step(void *context)
{
	struct job *job = context;
	struct io_db_request *request = job->request;
	struct writer *records = request->records;
	struct walk walk = {.snapshot = job->snapshot, .key = request->first};
	int result;

	while ((result = walk_next(&walk)) == 0 &&
	       record_key_compare(&walk.key, &request->end) < 0) {
		size_t record_bytes = records_raw_bytes(walk.key.size_bytes, walk.value.mv_size);
		if ((request->limit_count > 0 && walk.count > request->limit_count) ||
		    record_bytes > records->capacity_bytes - records->size_bytes) {
			request->next_bytes = record_bytes;
			break;
		}
		records_put_raw(records, &walk.key, walk.value.mv_data, walk.value.mv_size);
	}
	db_map_trim(&job->snapshot->map);
	return result == MDB_NOTFOUND ? 0 : result;
}

int db_tree_scan(struct db_tree *tree, struct io_db_request *request)
{
	struct job job = {.tree = tree, .request = request};
	size_t old_bytes = request->records->size_bytes;

	pthread_mutex_lock(&tree->scan_turn);
	pthread_mutex_lock(&tree->lock);
	job.snapshot = tree->scanned = tree->published;
	pthread_mutex_unlock(&tree->lock);

	request->next_bytes = 0;
	int result = guard_run(scan_step, &job);
	if (result != 0)
		request->records->size_bytes = old_bytes;

	pthread_mutex_lock(&tree->lock);
	tree->scanned = NULL;
	/* LMDB cannot mend its tree, and writing through a garbled page may corrupt memory. */
	if (tree->failure == 0)
		tree->failure = result;
	pthread_mutex_unlock(&tree->lock);
	pthread_cond_signal(&tree->scan_ended);
	pthread_mutex_unlock(&tree->scan_turn);
	return result;
}

static int apply(struct job *job, struct record *record)
{
	MDB_val key = {record->key.size_bytes, record->key.bytes};
	MDB_val value = {record->value.left_bytes, (void *)record->value.bytes};

	if (!record->deleted)
		return mdb_put(job->transaction, job->tree->table, &key, &value, 0);
	int result = mdb_del(job->transaction, job->tree->table, &key, NULL);
	return result == MDB_NOTFOUND ? 0 : result;
}

static int commit_step(void *context)
{
	struct job *job = context;
	struct reader records = reader_of(job->records->bytes, job->records->size_bytes);
	const struct db_map *map = &job->tree->published->map;
	struct record record;

	int result = mdb_txn_begin(job->tree->environment, NULL, 0, &job->transaction);
	for (uint64_t count = 1; result == 0 && records_next_raw(&records, &record); count++) {
		result = apply(job, &record);
		if (count % RECORDS_BETWEEN_TRIMS == 0)
			db_map_trim(map);
	}
	if (result != 0)
		return result;

	/* LMDB syncs the new pages and then the root, so a power cut leaves one of the two trees.
	 */
	result = mdb_txn_commit(job->transaction);
	job->transaction = NULL;
	db_map_trim(map);
	return result != 0 ? result : take_snapshot(job->tree, job->snapshot);
}

static int abort_step(void *context)
{
	mdb_txn_abort(context);
	return 0;
}

int db_tree_commit(struct db_tree *tree, const struct writer *records)
{
	struct job job = {.tree = tree, .records = records};

	pthread_mutex_lock(&tree->commit_turn);
	pthread_mutex_lock(&tree->lock);
	job.snapshot = &tree->snapshots[tree->published == &tree->snapshots[0]];
	while (tree->scanned == job.snapshot)
		pthread_cond_wait(&tree->scan_ended, &tree->lock);
	int result = tree->failure;
	pthread_mutex_unlock(&tree->lock);

	drop_snapshot(job.snapshot);
	if (result == 0)
		result = guard_run(commit_step, &job);
	if (job.transaction != NULL)
		guard_run(abort_step, job.transaction);

	pthread_mutex_lock(&tree->lock);
	if (result == 0)
		tree->published = job.snapshot;
	else
		tree->failure = result;
	pthread_mutex_unlock(&tree->lock);
	pthread_mutex_unlock(&tree->commit_turn);
	return result;
}
