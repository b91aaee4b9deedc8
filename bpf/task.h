/* Questions about tasks and cgroups. */
#pragma once

#include "bpf/ip.h"

#include <bpf/bpf_core_read.h>

#define MAX_CGROUP_DEPTH        32
#define MAX_PID_NAMESPACE_DEPTH 8

/* The inode of peergate's own PID namespace, in which events name processes. */
const volatile __u32 pid_namespace;

static __always_inline const struct task_struct *current_task(void)
{
    return (const void *)bpf_get_current_task();
}

static __always_inline const struct cgroup *parent_cgroup(const struct cgroup *cgroup)
{
    return (const void *)BPF_CORE_READ(cgroup, self.parent); /* `self` comes first */
}

static __always_inline const struct mount *mount_of(const struct vfsmount *view)
{
    return (const void *)((const char *)view - bpf_core_field_offset(struct mount, mnt));
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

__noinline int cgroup_is_inside(__u64 inner, __u64 cgroup_id)
{
    const struct cgroup *cgroup = (const void *)inner;

    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == cgroup_id)
            return true;
        cgroup = parent_cgroup(cgroup);
    }
    return false;
}

__noinline int pid_of(__u64 task)
{
    const struct pid *pid =
        BPF_CORE_READ((const struct task_struct *)task, group_leader, thread_pid);
    const __u32 depth = BPF_CORE_READ(pid, level);
    const char *numbers = (const char *)&pid->numbers;

    for (__u64 level = 0; level <= depth && level < MAX_PID_NAMESPACE_DEPTH; level++) {
        const struct upid *upid = (const void *)(numbers + level * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

static __always_inline int current_pid(void)
{
    return pid_of(bpf_get_current_task());
}
