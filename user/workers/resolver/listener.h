/* Receives an attachment's DNS queries over UDP and TCP, and carries the replies back. */
#pragma once

#include "bpf/actor_layout.h"
#include "proto/dns/inquiry.h"
#include "proto/dns/reply.h"
#include "util/loop.h"
#include "workers/ipc/channel.h"
#include "workers/resolver/udp_batch.h"

struct listener;

/* A well-formed query, and the way back to who asked it. */
struct request {
    struct dns_query query;
    const struct inquiry *inquiry; /* in place of the query, and good only during the handler */
    const struct listener *listener;
    struct connection *connection; /* NULL over UDP */
    int socket;                    /* the listening one */
    struct udp_route route;        /* over TCP, only its `peer` */
    uint64_t received;
};

/*
 * The handler must call request_reply or request_drop exactly once, at any time before the
 * listener is freed, on this request or a copy.
 */
typedef void request_handler(void *context, const struct request *request);

/* Takes the sockets. Nothing is read until listener_start. */
struct listener *listener_new(struct event_base *loop, struct channel_fds *sockets,
                              request_handler *handler, void *context);
int listener_start(struct listener *listener);
void listener_free(struct listener *listener);

/* What the hooks have filed its sender under. */
struct query_key request_key(const struct request *request);

void request_reply(const struct request *request, const struct dns_reply *reply);
void request_answer(const struct request *inquiry, const char *json, size_t size);
void request_drop(const struct request *request);
