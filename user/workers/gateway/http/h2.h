/* Reads and writes HTTP/2 messages, for either side. */
#pragma once

#include "workers/gateway/http/h2_types.h"

/* Close it whatever the result. */
int h2_open(struct h2 *h2, struct stream *stream, const struct h2_handler *handler);
void h2_close(struct h2 *h2);

/* These two move frames, and return whether anything happened. */
bool h2_receive(struct h2 *h2);
bool h2_send(struct h2 *h2);

/* A request's head opens its stream. The body follows as it comes. */
void h2_send_head(struct h2 *h2, struct h2_stream *stream, struct message *message);
void h2_send_continue(struct h2 *h2, const struct h2_stream *stream);

/* Sends what there is of the one body, and asks for more of the other. Returns whether it did. */
bool h2_move_bodies(struct h2 *h2, struct h2_stream *stream);

/* Resets the stream if it is open, and never touches it or its messages again. */
void h2_cancel(struct h2 *h2, struct h2_stream *stream);

/*
 * The first call warns the client, and the second takes no more requests (RFC 9113, 6.8). Returns
 * false once both are done.
 */
bool h2_go_away(struct h2 *h2);

void h2_end_for_flooding(struct h2 *h2);

/* Has the connection nothing more to do? */
bool h2_is_finished(const struct h2 *h2);
bool h2_takes_request(const struct h2 *h2, size_t open_streams);
