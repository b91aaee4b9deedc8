/* The kernel's list of a network namespace's sockets, with what our hooks noted on each. */
#pragma once

#include "datapath/connection.h"
#include "datapath/maps.h"

/* Opens the kernel's socket list of that namespace. */
int connections_open(int netns);

/* Visits TCP and UDP sockets. To end one meanwhile takes a second descriptor. */
int connections_each(int diag, const struct datapath_maps *maps, enum connection_kinds kinds,
                     void (*visit)(const struct connection *connection, void *context),
                     void *context);

/* Ends it in both directions. Returns -EOPNOTSUPP if the kernel cannot. */
int connections_end(int diag, const struct datapath_maps *maps,
                    const struct connection *connection);

bool connections_can_end(void);

/* Visits the inode of each socket that a process has open, given its directory in /proc. */
void connections_each_held(int process, void (*visit)(uint32_t inode, void *context),
                           void *context);
