#include "run/protect/proc.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "util/macros.h"
#include "util/text.h"

#define CONFIGFS_MAGIC 0x62656570

/* No control of the kernel has one of these names. */
static const char *const process_files[] = {
    "autogroup",  "clear_refs",     "comm",          "coredump_filter", "current",
    "exec",       "fscreate",       "gid_map",       "keycreate",       "loginuid",
    "mem",        "oom_adj",        "oom_score_adj", "projid_map",      "setgroups",
    "sockcreate", "timens_offsets", "timerslack_ns", "uid_map",         NULL,
};

/* A file that is mounted, or reached through a descriptor, can go by any name. */
static bool is_of_process(const struct place *place)
{
    return place->directory.fd >= 0 && S_ISREG(place->file.stat.stx_mode) &&
           place->directory.stat.stx_mnt_id == place->file.stat.stx_mnt_id &&
           text_is_among(place->name, process_files);
}

static bool is_in_first_proc(const struct statx *file)
{
    struct stat first;

    return stat("/proc", &first) == 0 &&
           first.st_dev == makedev(file->stx_dev_major, file->stx_dev_minor);
}

/* For other workloads these are mounted read-only. */
static bool is_in_control_filesystem(const struct handle *file)
{
    static const uint32_t types[] = {
        BINFMTFS_MAGIC, BPF_FS_MAGIC,   CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, CONFIGFS_MAGIC,
        DEBUGFS_MAGIC,  EFIVARFS_MAGIC, SECURITYFS_MAGIC,   SYSFS_MAGIC,         TRACEFS_MAGIC,
    };
    struct statfs system;

    if (file->stat.stx_dev_major != 0)
        return false;
    if (fstatfs(file->fd, &system) < 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

bool proc_is_read_only(const struct place *place, bool is_pinned)
{
    if (is_pinned)
        return handle_is_in_proc(&place->file) ? !is_of_process(place)
                                               : is_in_control_filesystem(&place->file);
    return rights_include_root() && handle_is_in_proc(&place->file) &&
           !is_in_first_proc(&place->file.stat) && !is_of_process(place);
}
