/* The workload's side of a session: its phase, its codec, and the exchanges, which it owns. */
#pragma once

#include "proto/tls/client_hello.h"
#include "workers/gateway/exchange/exchange.h"
#include "workers/gateway/http/h1.h"

enum phase {
    PHASE_FORWARD_PROXY, /* in mode `proxy_only`, which target does it ask for? */
    PHASE_SNIFF,         /* is it TLS, and for which name? Or HTTP, or neither? */
    PHASE_HANDSHAKE,
    PHASE_HTTP,
    PHASE_TUNNEL,   /* bytes pass as they are: with no rules to apply, or after an upgrade */
    PHASE_CLOSING,  /* the rest of the output goes, and then the end in good order */
    PHASE_CUTTING,  /* the same without that end, so the client knows that something is missing */
    PHASE_ABORTING, /* the same with a reset, where nothing else would tell it */
    PHASE_OVER,
};

struct client {
    struct connection connection;
    enum phase phase;
    bool serves_one; /* request, as the forward proxy does */
    bool is_last;    /* in HTTP/1.1: it closes after this response */
    uint64_t phase_began;
    uint64_t held_until; /* while its request to the forward proxy waits for the owner; or 0 */
    struct exchange_list exchanges;
    struct hello_reader hello; /* of a tunnel */
    /* It has not shown its protocol in time, so the server is being asked: see session/trial.h. */
    bool is_on_trial;
    bool may_be_tls; /* so that it needs no trial */

    union { /* as the connection's `is_http2` says */
        struct h1_reader h1;
        struct {
            struct h2 h2;
            size_t cancels;
            size_t bad_streams;
            uint64_t resets_since;
        };
    };
};

void client_enter(struct client *client, enum phase phase);

static inline bool client_is_between_requests(const struct client *client)
{
    return client->phase == PHASE_HTTP && TAILQ_EMPTY(&client->exchanges);
}

/* Each frees what it removes, and cancels it on both sides. */
void client_remove_exchange(struct client *client, struct exchange *exchange);
void client_remove_exchanges(struct client *client);

/* With `abort` the workload gets a reset. */
void client_release(struct client *client, bool abort);

/* In the three phases that end it. Returns whether anything happened. */
bool client_close_step(struct client *client);
