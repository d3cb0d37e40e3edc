/* A job: a request that cannot simply pass through to the copies. read.c and write.c build on it. */
#pragma once

#include "cache/state.h"

struct job;
typedef void (*job_fn)(struct job *job);

/* The first member of a larger struct. */
struct job {
	struct cached_volume *volume;
	struct block_request *block;
	block_done_fn done;
	struct list link;
	job_fn resume;
	struct io_task task;
};

void jobs_submit(struct block_device *device, struct block_request *block, block_done_fn done);
/* Has each waiting job try again, in order, or ends it if it can wait no longer. */
void jobs_resume(struct cached_volume *volume);

void *job_new(struct cached_volume *volume, struct block_request *block, block_done_fn done,
	      size_t size_bytes);
void job_wait(struct job *job, job_fn resume);
/* Hands it to the device below, and frees it. */
void job_pass(struct job *job);
/* Answers later, under the lease (R7), and frees it. */
void job_finish(struct job *job, enum status status);

void job_start_read(struct cached_volume *volume, struct block_request *block, block_done_fn done);
void job_start_write(struct cached_volume *volume, struct block_request *block, block_done_fn done);
/* The serial of the oldest change that is not on the SSD yet, or UINT64_MAX. */
uint64_t write_oldest_serial(const struct cached_volume *volume);
