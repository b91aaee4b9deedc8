/* Tells a command's own socket files, such as that of an ssh-agent which it started, from others.
 */
#pragma once

#include "datapath/cgroup.h"
#include "util/set.h"

struct own_sockets {
    struct set files; /* those found so far */
};

/*
 * Has a process of the cgroup bound this file, or without a cgroup, one of our user namespace?
 * `file` may be an O_PATH descriptor.
 */
bool own_sockets_has(struct own_sockets *own, const struct cgroup *cgroup, int file);

/* Is `file`, which was opened at `path`, a socket that nobody serves? It can never be bound again.
 */
bool socket_is_abandoned(const char *path, int file);

void own_sockets_release(struct own_sockets *own);
