/* A run without root asks `peergate serve` for those few things of the datapath that take root. */
#pragma once

#include "datapath/cgroup.h"
#include "datapath/remote_protocol.h"

/* Returns the connection, once the server has accepted this process. That has changed nothing. */
int remote_connect(struct error *error);

/* Waits until the server has ended the cgroup's processes and removed it. */
void remote_disconnect(int *connection);

/* Has a cgroup made below our own, with hooks that refuse everything until they are configured. */
int remote_create(int connection, struct cgroup *cgroup, struct error *error);

/* Moves the calling process there. It must have one thread, and gives up set-uid programs. */
int remote_enter(int connection, struct error *error);

/* Returns a descriptor. */
int remote_open_map(int connection, enum remote_map index, bool is_read_only);

/* From any thread. `fd` is sent along unless it is -1, and `reply` may be NULL. */
int remote_ask(int connection, const struct remote_request *request, int fd,
               struct remote_reply *reply);

/* As connections_each, for the cgroup's sockets alone. */
int remote_each_connection(int connection, enum connection_kinds kinds,
                           void (*visit)(const struct connection *connection, void *context),
                           void *context);
