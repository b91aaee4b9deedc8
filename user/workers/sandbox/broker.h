/*
 * A worker's helper that makes sockets in other network namespaces, and for the gateway asks a
 * cgroup's filters. Both take capabilities that no parser should hold, so this process holds them
 * and reads nothing else. It also holds `passages`, which all gateways share, and gives its own
 * only those that lead to a listener which that can show.
 */
#pragma once

#include <stdint.h>

#include "bpf/layout.h"
#include "net/sockaddr.h"
#include "workers/sandbox/confine.h"

/* Forks it, while the worker is still root. Returns the channel to it. */
int broker_start(enum worker_role role);

/* Like socket(), for IPv4 and IPv6. */
int broker_socket(int broker, int netns, int family, int type);

/* As cgroup_firewall_check(), where `top` is the directory of the cgroup `top_id`. */
int broker_check_firewall(int broker, int top, uint64_t top_id, uint64_t id,
                          const union socket_address *peer);

/* The broker keeps the first map that it is given. */
int broker_give_passages(int broker, int map);

/* As orig_dst_take(). */
int broker_take_passage(int broker, int listener, const union socket_address *client,
                        struct orig_dst *orig_dst, uint64_t *cgroup_id, uint32_t *actor);
