#include "datapath/support.h"

#include <sys/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "datapath/cgroup.h"

static const struct {
    cap_value_t value;
    const char *name;
} needed[] = {
    {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"}, {CAP_NET_ADMIN, "CAP_NET_ADMIN"}, {CAP_SETUID, "CAP_SETUID"},
    {CAP_SETGID, "CAP_SETGID"},       {CAP_SETPCAP, "CAP_SETPCAP"},     {CAP_KILL, "CAP_KILL"},
};

/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU

/* Capabilities in any other load no BPF. */
static int check_user_namespace(struct error *error)
{
    struct stat own;

    if (stat("/proc/self/ns/user", &own) == 0 && own.st_ino != FIRST_USER_NAMESPACE)
        return error_set(error, -EPERM, "BPF takes root outside any user namespace");
    return 0;
}

int support_check_rights(struct error *error)
{
    const char *missing = NULL;

    if (geteuid() != 0)
        return error_set(error, -EPERM, "this needs root; start it with sudo");

    cap_t held = cap_get_proc();
    for (size_t i = 0; !missing && i < COUNT_OF(needed); i++) {
        cap_flag_value_t flag = CAP_CLEAR;

        if (cap_get_flag(held, needed[i].value, CAP_EFFECTIVE, &flag) < 0 || flag != CAP_SET)
            missing = needed[i].name;
    }
    cap_free(held);
    if (missing)
        return error_set(error, -EPERM,
                         "this process lacks %s; start it as root on the host, or in a privileged "
                         "container",
                         missing);
    return check_user_namespace(error);
}

int support_check_cgroups(struct error *error)
{
    char path[PATH_MAX];

    return cgroup_path_of(0, path, error);
}

int support_check_btf(struct error *error)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_set(
            error, -ENOTSUP,
            "the kernel has no BTF (/sys/kernel/btf/vmlinux); boot Linux 6.1 or later, "
            "built with CONFIG_DEBUG_INFO_BTF=y");
    return 0;
}

int support_check_kernel(struct error *error)
{
    const int status = support_check_cgroups(error);

    return status < 0 ? status : support_check_btf(error);
}

static int check_machine(struct error *error)
{
    char path[PATH_MAX];
    struct statvfs mount;
    const int status = cgroup_path_of(0, path, error);

    if (status == 0 && statvfs(path, &mount) == 0 && mount.f_flag & ST_RDONLY)
        return error_set(error, -EROFS,
                         "the cgroup %s is not writable; start it on the host, or in a privileged "
                         "container",
                         path);
    return status < 0 ? status : support_check_btf(error);
}

int support_check(struct error *error)
{
    const int status = support_check_rights(error);

    return status < 0 ? status : check_machine(error);
}

int support_check_for_root(struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (cap_get_bound(needed[i].value) <= 0)
            return error_set(error, -EPERM, "even root would lack %s here", needed[i].name);

    const int status = check_user_namespace(error);
    return status < 0 ? status : check_machine(error);
}
