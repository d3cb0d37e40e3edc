#include "io/loop.h"
#include "io/system.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct io_worker {
	struct io *io;
	pthread_t thread;
	struct io_watch bell; /* an eventfd, rung when `finished` stops being empty */
	bool is_delivering;

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t has_work;
	struct list waiting;
	struct list finished;
	bool is_stopping;
};

/* NULL once the worker is to stop. */
static struct io_work *take_work(struct io_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	while (!worker->is_stopping && list_is_empty(&worker->waiting))
		pthread_cond_wait(&worker->has_work, &worker->lock);
	struct io_work *work =
		worker->is_stopping ? NULL : LIST_POP(&worker->waiting, struct io_work, link);
	pthread_mutex_unlock(&worker->lock);
	return work;
}

static void *worker_main(void *context)
{
	struct io_worker *worker = context;

	for (struct io_work *work; (work = take_work(worker)) != NULL;) {
		work->run(work);

		pthread_mutex_lock(&worker->lock);
		bool was_empty = list_is_empty(&worker->finished);
		list_append(&worker->finished, &work->link);
		pthread_mutex_unlock(&worker->lock);
		if (was_empty)
			eventfd_write(worker->bell.fd, 1);
	}
	return NULL;
}

static void deliver(struct io_watch *watch, unsigned events)
{
	(void)events;
	struct io_worker *worker = CONTAINER_OF(watch, struct io_worker, bell);
	struct list finished;
	struct io_work *work;
	eventfd_t ring_count;

	eventfd_read(watch->fd, &ring_count);
	list_init(&finished);
	pthread_mutex_lock(&worker->lock);
	list_splice(&finished, &worker->finished);
	pthread_mutex_unlock(&worker->lock);

	worker->is_delivering = true;
	while (!worker->is_stopping && (work = LIST_POP(&finished, struct io_work, link)) != NULL)
		work->done(work);
	worker->is_delivering = false;
	if (worker->is_stopping)
		heap_free(io_heap(worker->io), worker);
}

/* Signals are the loop's, apart from the faults that a thread causes itself. */
static int start_thread(struct io_worker *worker)
{
	sigset_t blocked;
	sigset_t old;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGFPE);
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	int error_number = pthread_create(&worker->thread, NULL, worker_main, worker);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error_number;
}

enum status io_worker_start(struct io *io, const char *name, struct io_worker **worker,
			    struct error *error)
{
	int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(error, "start thread", name);

	struct io_worker *started = HEAP_NEW(io_heap(io), struct io_worker);
	started->io = io;
	started->bell.fd = fd;
	pthread_mutex_init(&started->lock, NULL);
	pthread_cond_init(&started->has_work, NULL);
	list_init(&started->waiting);
	list_init(&started->finished);

	int error_number = start_thread(started);
	if (error_number != 0) {
		close(fd);
		heap_free(io_heap(io), started);
		errno = error_number;
		return error_from_errno(error, "start thread", name);
	}
	pthread_setname_np(started->thread, name);
	io_watch(io, &started->bell, IO_SOCKET_READABLE, deliver);
	*worker = started;
	return STATUS_OK;
}

void io_worker_submit(struct io_worker *worker, struct io_work *work, io_work_fn run,
		      io_work_fn done)
{
	*work = (struct io_work){.run = run, .done = done};
	pthread_mutex_lock(&worker->lock);
	list_append(&worker->waiting, &work->link);
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_work);
}

void io_worker_stop(struct io_worker *worker)
{
	if (worker == NULL)
		return;

	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_work);
	pthread_join(worker->thread, NULL);

	io_watch(worker->io, &worker->bell, 0, NULL);
	close(worker->bell.fd);
	pthread_cond_destroy(&worker->has_work);
	pthread_mutex_destroy(&worker->lock);
	if (!worker->is_delivering)
		heap_free(io_heap(worker->io), worker);
}
