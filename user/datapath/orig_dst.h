/* The passages map: where each connection that the hooks sent to a gateway was going. */
#pragma once

#include "bpf/layout.h"
#include "net/sockaddr.h"

/*
 * For a connection from `client` that `listener` has accepted. Each can be taken once. `cgroup_id`
 * is set only if the client is in a cgroup below the attachment's.
 */
int orig_dst_take(int map, int listener, const union socket_address *client,
                  struct orig_dst *orig_dst, uint64_t *cgroup_id, uint32_t *actor);
