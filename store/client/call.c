#include "client/call.h"

#include "wire/channel.h"
#include "wire/request.h"

#include <inttypes.h>

#define CALL_MESSAGE_ID 1

void client_call_cancel(struct client_call *call)
{
	io_timer_stop(&call->timer);
	channel_close(call->channel);
	call->channel = NULL;
}

static void finish(struct client_call *call, enum status status)
{
	client_call_cancel(call);
	call->status = status;
	call->done(call);
}

static void call_failed(void *context, const struct error *error)
{
	struct client_call *call = context;
	finish(call,
	       error_set(&call->error, STATUS_UNREACHABLE, "no answer from sdstored at %s: %s",
			 call->socket_path, error->message));
}

static void call_received(void *context, struct message *message)
{
	struct client_call *call = context;
	struct reply reply;
	struct reply_room room;
	if (!reply_decode(message, &reply, &room) || reply.kind != REQUEST_ADMIN ||
	    message->id != CALL_MESSAGE_ID) {
		struct error error;
		error_format(&error, STATUS_INVALID, "%s", reply_complaint(message, &room));
		call_failed(call, &error);
		return;
	}
	call->is_answered = true;
	call->reply = slice_hold(reply.data);
	error_format(&call->error, reply.status, "sdstored at %s answers: %s", call->socket_path,
		     reply.reason[0] != '\0' ? reply.reason : status_text(reply.status));
	finish(call, reply.status);
}

/* The error was worded when the timer was started. */
static void give_up(struct io_timer *timer)
{
	struct client_call *call = CONTAINER_OF(timer, struct client_call, timer);
	finish(call, call->error.status);
}

void client_call_start(struct io *io, struct client_call *call, client_call_done_fn done)
{
	static const struct channel_events events = {.received = call_received,
						     .failed = call_failed};
	call->done = done;
	call->is_answered = false;
	call->reply = (struct slice){0};

	struct io_socket *socket = NULL;
	if (io_socket_connect(io, call->socket_path, &socket, &call->error) != STATUS_OK) {
		call->error.status = STATUS_UNREACHABLE;
		io_timer_start(io, &call->timer, 0, give_up);
		return;
	}
	uint8_t body[REQUEST_BODY_BYTES_MAX];
	struct request request = {.kind = REQUEST_ADMIN, .data = call->request};
	struct message message = request_encode(&request, body);
	message.id = CALL_MESSAGE_ID;
	call->channel = channel_open(io, socket, &events, call);
	channel_send(call->channel, &message);

	error_format(&call->error, STATUS_TIMEOUT,
		     "no answer from sdstored at %s within %" PRIu64 " s. Check that it is not "
		     "stopped, and see its log",
		     call->socket_path, divide_up(call->timeout_ms, 1000));
	io_timer_start(io, &call->timer, call->timeout_ms, give_up);
}
