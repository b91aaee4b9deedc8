/* Keeps a selected cgroup from sending until the hooks are on it. Each returns 0 to drop a packet.
 */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#define MAX_CGROUP_DEPTH 32
#define MAX_CHILDREN     65536

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u64 parent_id;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_CHILDREN);
    __type(key, __u64);
    __type(value, __u8);
} judged_cgroups SEC(".maps");

SEC("cgroup_skb/egress")
int pg_hold(void)
{
    return 0;
}

/* On a parent, whose own processes pass, as does each child that has been judged. */
SEC("cgroup_skb/egress")
int pg_guard(struct __sk_buff *skb)
{
    for (int level = 1; level < MAX_CGROUP_DEPTH; level++) {
        if (bpf_skb_ancestor_cgroup_id(skb, level) != parent_id)
            continue;

        const __u64 child = bpf_skb_ancestor_cgroup_id(skb, level + 1);
        return child == 0 || bpf_map_lookup_elem(&judged_cgroups, &child) ? 1 : 0;
    }
    return 0;
}
