/* Sends port 53, whatever the server, to the attachment's resolver, and hides that it did. */
#pragma once

#include "bpf/local.h"

#define DNS_PORT 53

/*
 * The egress hook stamps steered packets with this priority, and the listeners' socket filters
 * drop what lacks it. Without capabilities nobody can set a priority above 6, the kernel clears
 * it between namespaces, and unlike a mark it means nothing to firewalls.
 */
#define STEERED_PRIORITY (0x70670000 + own_stamp)

/* It sets apart the hooks of a user's run, who can name anybody's socket in `listeners`. */
const volatile __u32 own_stamp;

static __always_inline bool is_dns(const struct attachment_config *config, const struct peer *peer)
{
    /* A workload behind the proxy has no DNS, but `peergate why` takes this way too. */
    const bool may_be_inquiry = config->mode == HOOK_PROXY && peer->protocol == TRANSPORT_TCP &&
                                ip_is_loopback(&peer->address);

    return peer->port == DNS_PORT &&
           (config->mode == HOOK_ENFORCE || config->mode == HOOK_AUDIT || may_be_inquiry);
}

static __always_inline struct steering *steering_for(struct socket_state *state,
                                                     const struct peer *peer)
{
    return ip_is_ipv4(&peer->address) ? &state->steering[1] : &state->steering[0];
}

static __always_inline bool was_steered(struct socket_state *state, const struct peer *peer)
{
    return ip_is_loopback(&peer->address) && peer->port != 0 &&
           peer->port == steering_for(state, peer)->listener_port;
}

/* Finds one of our listeners, unless that is gone: another process may have its port now. */
static __noinline bool find_listener(void *context, const struct subject *subject, __u32 index,
                                     struct peer *listener)
{
    const struct listener_key key = {subject->config->cgroup_id, bpf_get_netns_cookie(context)};
    const struct listener_set *ours = bpf_map_lookup_elem(&listeners, &key);

    if (!ours || index >= LISTENER_COUNT)
        return false;
    ip_make_loopback(&listener->address);
    listener->port = ours->ports[index];
    return listener_owner(context, subject, listener) == OWNER_PEERGATE;
}

/* Changes `peer` to the resolver's listener. */
static __always_inline bool steer(void *context, const struct subject *subject, struct peer *peer)
{
    struct peer listener = *peer;

    if (!find_listener(context, subject, listener_for(peer), &listener))
        return false;
    *steering_for(subject->state, peer) =
        (struct steering){.server = peer->address, .listener_port = listener.port};
    *peer = listener;
    return true;
}

/* Clients drop an answer that does not come from the server that they asked. */
static __always_inline bool unsteer(struct socket_state *state, struct peer *peer)
{
    if (!was_steered(state, peer))
        return false;
    peer->address = steering_for(state, peer)->server;
    peer->port = DNS_PORT;
    return true;
}
