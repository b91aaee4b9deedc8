/* Sends a connection to the attachment's gateway, and tells that where it was going. */
#pragma once

#include "bpf/packet.h"
#include "bpf/steer.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* set at load */
    __type(key, struct orig_dst_key);
    __type(value, struct orig_dst);
} passages SEC(".maps");

static __always_inline bool was_redirected(const struct socket_state *state,
                                           const struct peer *peer)
{
    return state->redirect.cgroup_id && peer->port == state->redirect.listener_port &&
           ip_is_loopback(&peer->address);
}

/* A connection passes one gateway, which applies the rules of one attachment. */
static __always_inline bool is_others_redirect(const struct subject *subject)
{
    return subject->state->redirect.cgroup_id != subject->config->cgroup_id;
}

/* Also what was connected before its peer needed the gateway. */
static __always_inline bool lacks_gateway(const struct subject *subject, enum gateway_need need)
{
    if (need == NEED_NONE || !is_others_redirect(subject))
        return false;
    return need == NEED_OWN || !subject->state->redirect.cgroup_id;
}

/* Changes `peer` to the gateway's listener. */
static __always_inline bool begin_redirect(void *context, const struct subject *subject,
                                           const struct peer *wanted, enum gateway_need need,
                                           struct peer *peer)
{
    struct peer listener = *wanted;

    if (!find_listener(context, subject, gateway_for(wanted), &listener))
        return false;
    subject->state->redirect = (struct redirect){.cgroup_id = subject->config->cgroup_id,
                                                 .peer = *wanted,
                                                 .listener_port = listener.port,
                                                 .need = need};
    *peer = listener;
    return true;
}

/* At the SYN, which is the first that has the source port. */
__noinline int announce_orig_dst(const struct socket_state *state, __u64 binaries_hash,
                                 const struct packet *packet, __u64 cgroup_id)
{
    if (!state || !packet)
        return false;

    const bool has_binaries = binaries_hash != 0;
    struct orig_dst_key key = {.listener_cookie = state->listener_cookie, .source = packet->from};
    struct orig_dst orig_dst = {.peer = state->redirect.peer,
                                .pid = state->pid,
                                .executable = has_binaries ? state->caller.executable : 0,
                                .group_mask = has_binaries ? state->caller.group_mask : ACCESS_ALL,
                                .binaries_hash = binaries_hash};
    const struct orig_dst second = {.pid = state->caller.actor,
                                    .executable =
                                        cgroup_id != state->redirect.cgroup_id ? cgroup_id : 0};

    orig_dst.peer.port_bits = key.is_second = true;
    if (bpf_map_update_elem(&passages, &key, &second, BPF_ANY) < 0)
        return false;
    key.is_second = false;
    return bpf_map_update_elem(&passages, &key, &orig_dst, BPF_ANY) == 0;
}
