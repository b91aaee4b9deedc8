/*
 * The filters that peergate puts on network links, for sockets that pass no cgroup hook: packet and
 * XDP sockets, and every other family that writes frames of its own.
 */
#include "bpf/report.h"

#define AF_INET6             10
#define MAX_ATTACHMENT_LEVEL 64

enum {
    TC_CONTINUE = -1, /* with the link's other filters */
    TC_DROP = 2,
};

struct sk_buff___routed {
    /* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the kernel's. */
    unsigned long _skb_refdst;
} __attribute__((preserve_access_index));

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * The outermost attachment of the frame's socket, or 0. A cgroup has counters for exactly as long
 * as it has hooks. The search begins at the root, since a workload can nest cgroups without end.
 */
static __always_inline __u64 attachment_of(struct __sk_buff *skb)
{
    for (int level = 0; level < MAX_ATTACHMENT_LEVEL; level++) {
        const __u64 id = bpf_skb_ancestor_cgroup_id(skb, level);

        if (id == 0 || bpf_map_lookup_elem(&counters, &id))
            return id;
    }
    return 0;
}

/*
 * For what a link sends, and again for what the other end of a veth receives. The first sees a
 * frame before segmentation parts it from its socket, and the second those that skip the queue.
 */
SEC("tc")
int pg_link(struct __sk_buff *skb)
{
    const struct bpf_sock *sk = skb->sk;

    if (!sk || sk->family == AF_INET || sk->family == AF_INET6)
        return TC_CONTINUE;

    const struct attachment_config config = {.cgroup_id = attachment_of(skb), .mode = HOOK_ENFORCE};
    if (!config.cgroup_id)
        return TC_CONTINUE;
    apply_verdict(&config, OUTCOME_SOCKET_TYPE, &(struct peer){}, 0, &(struct caller){});
    return TC_DROP;
}

/*
 * The kernel would forward or answer a frame that was written to loopback. By now that has no
 * socket any more, but unlike every packet of the IP stack it has no route either.
 */
SEC("tc")
int pg_loopback(struct __sk_buff *skb)
{
    const struct sk_buff___routed *frame = NULL;

    /* The verifier shows only a few members through the context, so read its value as a number. */
    bpf_probe_read_kernel(&frame, sizeof(void *), &skb);
    return BPF_CORE_READ(frame, _skb_refdst) ? TC_CONTINUE : TC_DROP;
}
