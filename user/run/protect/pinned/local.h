/*
 * A pinned workload's Unix sockets. It reaches the files that it has bound itself, and those that
 * the policy exposes. Its abstract names get a prefix, so that they mean none of the host's.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "run/protect/pinned/held.h"
#include "run/protect/request.h"

int local_bind(struct request *request, const struct held_socket *socket,
               const struct sockaddr_un *address, socklen_t size);
int local_connect(struct request *request, const struct held_socket *socket,
                  const struct sockaddr_un *address, socklen_t size);
