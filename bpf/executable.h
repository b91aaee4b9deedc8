/* Records a task's executable and its path, so that it can be checked after the task is gone. */
#pragma once

#include "bpf/lineage.h"

#define NAME_LIMIT     255
#define MAX_PATH_STEPS 256
#define CTIME_QUERIED  0x80000000 /* a flag that newer kernels keep in the nanoseconds */

/* `root` is an address in the kernel, which a user must not read. A run has no use for it. */
const volatile bool hides_roots;

/* One program may interrupt another on the same processor, so each has a slot of its own. */
enum slot {
    SLOT_EXEC,
    SLOT_FORK,
    SLOT_MOVE,
    SLOT_PROCESS_SCAN,
    SLOT_COUNT,
};

struct scratch {
    struct executable executable;
    char overrun[NAME_LIMIT + 1]; /* never written, but the verifier cannot know */
    const struct dentry *dentry;
    const struct vfsmount *mount;
    const struct vfsmount *root_mount;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOT_COUNT);
    __type(key, __u32);
    __type(value, struct scratch);
} scratch_slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* set at load */
    __type(key, __u64);
    __type(value, struct watch_state);
} watched SEC(".maps");

static __always_inline __u64 change_time(const struct inode *inode)
{
    const struct inode___6_1 *oldest = (const void *)inode;
    const struct inode___6_6 *older = (const void *)inode;

    if (bpf_core_field_exists(oldest->i_ctime))
        return (__u64)BPF_CORE_READ(oldest, i_ctime.tv_sec) * NS_PER_SECOND +
               (__u64)BPF_CORE_READ(oldest, i_ctime.tv_nsec);
    if (bpf_core_field_exists(older->__i_ctime))
        return (__u64)BPF_CORE_READ(older, __i_ctime.tv_sec) * NS_PER_SECOND +
               (__u64)BPF_CORE_READ(older, __i_ctime.tv_nsec);
    return (__u64)BPF_CORE_READ(inode, i_ctime_sec) * NS_PER_SECOND +
           (BPF_CORE_READ(inode, i_ctime_nsec) & ~CTIME_QUERIED);
}

static __always_inline struct file_facts facts_of(const struct file *file)
{
    const struct inode *inode = BPF_CORE_READ(file, f_inode);

    return (struct file_facts){.inode = BPF_CORE_READ(inode, i_ino),
                               .device = BPF_CORE_READ(inode, i_sb, s_dev),
                               .generation = BPF_CORE_READ(inode, i_generation),
                               .size = (__u64)BPF_CORE_READ(inode, i_size),
                               .changed = change_time(inode)};
}

/* Goes up by one directory or one mount, and puts that name in front of the path. */
static long walk_up(__u32 step, struct scratch **held)
{
    struct scratch *scratch = *held;
    struct executable *executable = &scratch->executable;
    const struct dentry *dentry = scratch->dentry;
    const struct vfsmount *view = scratch->mount;

    (void)step;
    if ((__u64)dentry == executable->facts.root && view == scratch->root_mount)
        executable->facts.rooted_length = (__u16)(EXECUTABLE_PATH_SIZE - executable->path_start);

    if (dentry == BPF_CORE_READ(view, mnt_root)) {
        const struct mount *mount = mount_of(view);
        const struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

        executable->facts.has_no_path = parent != mount;
        scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        scratch->mount = &parent->mnt;
        return parent == mount;
    }

    const __u32 length = BPF_CORE_READ(dentry, d_name.len);
    if (length > NAME_LIMIT || length >= executable->path_start)
        return 1;
    executable->path_start -= length + 1;

    char *place = executable->path + (executable->path_start & (EXECUTABLE_PATH_SIZE - 1));
    *place = '/';
    bpf_probe_read_kernel(place + 1, length & NAME_LIMIT, BPF_CORE_READ(dentry, d_name.name));
    scratch->dentry = BPF_CORE_READ(dentry, d_parent);
    return scratch->dentry == dentry;
}

static long hash_character(__u32 index, struct scratch **held)
{
    struct executable *executable = &(*held)->executable;
    const __u32 at = (executable->path_start + index) & (EXECUTABLE_PATH_SIZE - 1);

    executable->facts.path_hash = mix(executable->facts.path_hash, (__u8)executable->path[at]);
    return 0;
}

static __always_inline void fill_scratch(struct scratch *scratch, const struct task_struct *task,
                                         const struct file *file)
{
    struct executable *executable = &scratch->executable;

    executable->facts = (struct executable_facts){
        .file = facts_of(file),
        .root = (__u64)BPF_CORE_READ(task, fs, root.dentry),
        .user_namespace = BPF_CORE_READ(task, cred, user_ns, ns.inum),
        .has_no_path = true, /* until the walk reaches the top */
        .as_root = BPF_CORE_READ(task, cred, euid.val) == 0,
    };
    executable->path_start = EXECUTABLE_PATH_SIZE;
    scratch->dentry = BPF_CORE_READ(file, f_path.dentry);
    scratch->mount = BPF_CORE_READ(file, f_path.mnt);
    scratch->root_mount = BPF_CORE_READ(task, fs, root.mnt);
    bpf_loop(MAX_PATH_STEPS, walk_up, &scratch, 0);
    bpf_loop(EXECUTABLE_PATH_SIZE - executable->path_start, hash_character, &scratch, 0);
    if (hides_roots)
        executable->facts.root = 0;
    if (BPF_CORE_READ(file, f_inode, i_nlink) == 0)
        executable->facts.has_no_path = true;
}

#define FACT_WORDS (sizeof(struct executable_facts) / sizeof(__u64))

static __always_inline __u64 fact_word(const struct executable *executable, __u64 index)
{
    typedef __u64 __attribute__((may_alias)) word;

    return ((const word *)&executable->facts)[index];
}

/* Returns the executable's id, or 0 if there is no room for it. */
__noinline long record_executable(__u64 address, __u64 cgroup_id, __u32 slot)
{
    const struct task_struct *task = (const void *)address;
    const struct file *file = BPF_CORE_READ(task, mm, exe_file);
    struct watch_state *watch = bpf_map_lookup_elem(&watched, &cgroup_id);
    struct scratch *scratch = bpf_map_lookup_elem(&scratch_slots, &slot);
    struct scoped_key key = {.cgroup_id = cgroup_id};
    __u64 difference = 0;

    if (!file || !watch || !scratch)
        return 0;
    fill_scratch(scratch, task, file);
#pragma unroll
    for (__u64 i = 0; i < FACT_WORDS; i++)
        key.id = mix(key.id, fact_word(&scratch->executable, i));

    if (watch->executables < EXECUTABLE_QUOTA && !bpf_map_lookup_elem(&executables, &key) &&
        bpf_map_update_elem(&executables, &key, &scratch->executable, BPF_NOEXIST) == 0)
        __sync_fetch_and_add(&watch->executables, 1);

    struct executable *known = bpf_map_lookup_elem(&executables, &key);
    if (!known)
        return 0;

        /* The hash is no secret, so a workload could aim a file at another's id. */
#pragma unroll
    for (__u64 i = 0; i < FACT_WORDS; i++)
        difference |= fact_word(known, i) ^ fact_word(&scratch->executable, i);
    if (difference)
        return 0;

    known->seen_ns = bpf_ktime_get_ns();
    known->pid = (__u32)pid_of(address);
    if (known->verdict.is_provisional && slot == SLOT_EXEC)
        known->verdict.binaries_hash = 0;
    if (known->verdict.binaries_hash != watch->binaries_hash)
        notify(NOTICE_EXECUTABLE, cgroup_id, key.id);
    return (long)key.id;
}
