/* An HTTP/2 connection and its streams as plain data, and what its owner is told. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "workers/gateway/http/message.h"
#include "workers/gateway/transport/stream.h"

/* The owner sets `incoming`. It must not move or go before it has closed or been cancelled. */
struct h2_stream {
    struct message *incoming;
    struct message *outgoing; /* once its head has been sent */
    int32_t id;               /* 0 unless it is open */
    uint32_t growth;          /* of its window */
};

struct h2 {
    nghttp2_session *peer;
    const struct h2_handler *handler;
    struct stream *stream;
    uint32_t growth;    /* of its streams' windows */
    int32_t last_taken; /* the last stream that a peer which is going away will serve, or 0 */
    uint8_t goaways;    /* that h2_go_away has sent */
    bool is_server;
    bool has_failed;
};

/* These are called from inside h2_receive and h2_send, and must not close the connection. */
struct h2_handler {
    /* Only a server has it. Returns the stream for a new request, or NULL to reset it. */
    struct h2_stream *(*on_request)(struct h2 *h2);

    /* With `was_refused`, the peer says that it did nothing about the request. */
    void (*on_close)(struct h2 *h2, struct h2_stream *stream, bool was_refused);

    /* May be NULL. A frame that is not malformed has opened one stream too many. */
    void (*on_invalid_frame)(struct h2 *h2, bool is_malformed);
};
