/* The maps that the tracker writes and the hooks read. */
#pragma once

#include "bpf/budget.h"
#include "bpf/lineage_layout.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* set at load */
    __type(key, struct scoped_key);
    __type(value, struct process);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* set at load */
    __type(key, struct scoped_key);
    __type(value, struct executable);
} executables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
} notices SEC(".maps");

static __always_inline void notify(enum notice_kind kind, __u64 cgroup_id, __u64 id)
{
    struct notice notice = {{cgroup_id, id}, kind};
    struct budget *budget = bpf_map_lookup_elem(&budgets, &notice.about.cgroup_id);

    if (!budget || budget_spend(&budget->notices_ns, &notices, NOTICE_COST_NS))
        bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0);
}

static __always_inline struct executable *find_executable(__u64 cgroup_id, __u64 id)
{
    return bpf_map_lookup_elem(&executables, &(struct scoped_key){cgroup_id, id});
}

static __always_inline struct scoped_key process_key(__u64 cgroup_id,
                                                     const struct task_struct *task)
{
    return (struct scoped_key){cgroup_id, (__u32)BPF_CORE_READ(task, tgid)};
}

/* A record that missed an exec, or the end of its process, counts as none. */
static __always_inline struct process *find_process(__u64 cgroup_id, const struct task_struct *task)
{
    const struct scoped_key key = process_key(cgroup_id, task);
    struct process *process = bpf_map_lookup_elem(&processes, &key);

    if (!process || process->started != BPF_CORE_READ(task, group_leader, start_time) ||
        process->execs != BPF_CORE_READ(task, self_exec_id))
        return NULL;
    return process;
}
