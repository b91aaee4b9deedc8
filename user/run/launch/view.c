#include "run/launch/view.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "datapath/mounts.h"
#include "proto/dns/hosts.h"
#include "proto/dns/resolv_conf.h"
#include "run/launch/hide.h"
#include "run/launch/mount_tools.h"
#include "run/launch/ssh_settings.h"
#include "util/paths.h"
#include "util/text.h"

/* Through these, root could leave the cgroup, or have the kernel start a program outside it. */
static const char *const control_filesystems[] = {
    "binfmt_misc", "cgroup",     "cgroup2", "configfs", "debugfs",
    "efivarfs",    "securityfs", "sysfs",   "tracefs",
};
static const char *const proc_controls[] = {"sys", "sysrq-trigger", "bus", "fs", "irq"};

static bool is_on_top(const struct mount_entry *mount)
{
    struct statx seen;

    return statx(AT_FDCWD, mount->path, AT_NO_AUTOMOUNT, STATX_MNT_ID, &seen) == 0 &&
           seen.stx_mnt_id == mount->id;
}

static int seal_proc(const struct mount_entry *mount)
{
    if (strcmp(mount->root, "/") != 0)
        return mount_seal(mount->path);

    for (size_t i = 0; i < COUNT_OF(proc_controls); i++) {
        AUTO_FREE char *path = NULL;
        const int status = asprintf(&path, "%s/%s", mount->path, proc_controls[i]) < 0
                               ? -ENOMEM
                               : mount_seal(path);

        if (status < 0 && status != -ENOENT)
            return status;
    }
    return 0;
}

/* Wherever they are mounted: a chroot or a second hierarchy is as good as /sys. */
static int protect(const struct mount_entry *mount, void *context)
{
    const bool is_proc = strcmp(mount->type, "proc") == 0;
    const bool is_bpf = strcmp(mount->type, "bpf") == 0;
    bool is_control = is_proc || is_bpf;

    for (size_t i = 0; i < COUNT_OF(control_filesystems); i++)
        is_control |= strcmp(mount->type, control_filesystems[i]) == 0;
    if (!is_control || !is_on_top(mount))
        return 0;

    int status = is_bpf ? mount_cover(mount->path) : 0;
    if (status == 0)
        status = is_proc ? seal_proc(mount) : mount_seal(mount->path);
    return status < 0 ? error_system(context, status, "cannot protect %s", mount->path) : 0;
}

/* We follow these files, so whoever writes them chooses which addresses an allowed name opens. */
static int protect_name_files(struct error *error)
{
    const char *const files[] = {RESOLV_CONF_PATH, HOSTS_PATH};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const int status = mount_seal(files[i]);

        if (status < 0 && status != -ENOENT)
            return error_system(error, status, "cannot protect %s", files[i]);
    }
    return 0;
}

/*
 * The kernel lets a sandbox mount a proc only while the namespace has one with no covers, though
 * that may be out of reach. run/protect/proc.h keeps root from the controls in the new one.
 */
static int cover_run_directory(int whole_proc, const struct covers *covers)
{
    mkdir(RUN_DIRECTORY, 0700); /* in the rebuilt /run, if root has never run us */

    int status = mount_cover(RUN_DIRECTORY);

    /* A new one would show what the policy hides there. */
    for (size_t i = 0; i < covers->paths.count; i++)
        if (text_starts_with(covers->paths.items[i], "/proc/"))
            return status;
    if (status == 0)
        status = mount_graft(whole_proc, RUN_DIRECTORY "/proc");
    return status < 0 ? status : mount_cover(RUN_DIRECTORY);
}

/* The old working directory may lie under a cover, from where the hidden files are in reach. */
static int return_to(const char *directory, struct error *error)
{
    if (directory && chdir(directory) < 0 && errno != EACCES)
        return error_system(error, last_error(), "the working directory %s is hidden", directory);
    return 0;
}

int view_enter(const struct view_plan *plan, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);

    /* A slave: the host's later mounts show up here, and ours never show up there. */
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_system(error, last_error(), "cannot make a mount namespace");

    AUTO_CLOSE int whole_proc = mount_copy(AT_FDCWD, "/proc");
    if (whole_proc < 0 || mount_setattr(whole_proc, "", AT_EMPTY_PATH | AT_RECURSIVE,
                                        &(struct mount_attr){.propagation = MS_PRIVATE},
                                        sizeof(struct mount_attr)) < 0)
        return error_system(error, last_error(), "cannot make a mount namespace");

    error_set(error, 0, "cannot read the list of mounts");
    int status = mounts_each(protect, error);
    if (status == 0)
        status = hide_paths(plan->covers, error);
    if (status == 0)
        status = protect_name_files(error);
    if (status < 0)
        return status;

    /* Last, so that nothing can expose it. */
    status = cover_run_directory(whole_proc, plan->covers);
    if (status < 0)
        return error_system(error, status, "cannot hide " RUN_DIRECTORY);
    ssh_settings_adopt();
    status = certificates_install(plan->certificates, plan->user, plan->environment, error);
    if (status == 0)
        status = allowlist_seal(plan->allowlist, error);
    if (status < 0)
        return status;

    /* A cover that is added later then reaches the sandboxes that the command has started. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return error_system(error, last_error(), "cannot make a mount namespace");
    return return_to(directory, error);
}
