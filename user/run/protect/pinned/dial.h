/* Connects a socket of the workload to an address that has been judged, and never waits for that.
 */
#pragma once

#include <sys/socket.h>

#include "run/protect/pinned/held.h"
#include "run/protect/request.h"

/* Returns the caller's result, or ANSWERED. */
int dial_for_caller(struct request *request, const struct held_socket *socket,
                    const struct sockaddr *address, socklen_t size);
