/* How much of the rings, and so of their reader's time, one attachment may take. */
#pragma once

#include "bpf/task.h"

#include "bpf/budget_layout.h"

/* A record costs time, of which an attachment may owe this much. */
#define BUDGET_NS      819200000ULL
#define EVENT_COST_NS  100000ULL  /* 8,192 at once, and 10,000 a second */
#define NOTICE_COST_NS 1000000ULL /* 819 at once, and 1,000 a second */
#define CROWDED_FACTOR 128        /* while a ring is half full, as when nobody reads it */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* set at load */
    __type(key, __u64);
    __type(value, struct budget);
} budgets SEC(".maps");

static __always_inline bool budget_spend(__u64 *whole_at, void *ring, __u64 cost)
{
    const __u64 now = bpf_ktime_get_ns();

    if (*whole_at < now)
        *whole_at = now;
    else if (*whole_at - now >= BUDGET_NS)
        return false;

    const __u64 half = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 2;
    __sync_fetch_and_add(
        whole_at, bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > half ? CROWDED_FACTOR * cost : cost);
    return true;
}

static __always_inline void budget_sum(struct budget *budget, enum outcome outcome, bool passed)
{
    __u64 *sums = passed ? budget->sums.passed : budget->sums.refused;

    __sync_fetch_and_add(&sums[outcome & (OUTCOME_SLOTS - 1)], 1);
}
