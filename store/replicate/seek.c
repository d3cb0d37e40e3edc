/* Seeks. Each group is asked once for each layer, starting with the group of the first object, so
 * that a seek in a full volume looks at one page and a seek in an empty one at GROUP_COUNT. */
#include "replicate/request.h"

struct seek {
	struct request request;
	uint32_t index; /* the first object that counts in the group at hand */
	uint32_t depth;
};

/* The first object of the page's group, from `slot` on, that may exist. */
static uint32_t first_candidate(const struct page *page, uint32_t slot)
{
	for (; slot < PAGE_OBJECTS; slot++)
		if (!version_equal(page->versions[slot], VERSION_NONE))
			return page_object(page, slot).index;
	uint32_t next = page_next_used(page);
	return next == PAGE_NONE ? OBJECT_INDEX_LIMIT
				 : object_index_at(page->group->number, next, 0);
}

static void seek_step(struct io_task *task)
{
	struct seek *seek = CONTAINER_OF(task, struct seek, request.task);
	struct request *request = &seek->request;
	struct block_request *block = request->block;

	while (seek->index < block->found_index && seek->index - block->index < GROUP_COUNT) {
		if (!request_admit(request, block->chain.layers[seek->depth], seek->index))
			return;
		block->found_index = (uint32_t)min_u64(
			block->found_index, first_candidate(request->page, request->slot));
		if (++seek->depth == block->chain.count) {
			seek->depth = 0;
			seek->index++;
		}
	}
	request_finish(request, STATUS_OK);
}

void seek_start(struct family *family, struct block_request *block, block_done_fn done)
{
	struct seek *seek = request_new(family, block, done, sizeof(*seek), seek_step);
	seek->index = block->index;
	block->found_index = block->index_limit;
	seek_step(&seek->request.task);
}
