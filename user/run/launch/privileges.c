#include "run/launch/privileges.h"

#include <linux/securebits.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "util/apparmor.h"

/* What a package manager needs. None of them reaches the network, a mount or another process. */
static const cap_value_t kept_by_root[] = {
    CAP_AUDIT_WRITE,      CAP_CHOWN,   CAP_DAC_OVERRIDE, CAP_FOWNER,  CAP_FSETID, CAP_KILL,
    CAP_NET_BIND_SERVICE, CAP_SETFCAP, CAP_SETGID,       CAP_SETPCAP, CAP_SETUID, CAP_SYS_CHROOT,
};

static bool is_kept(cap_value_t capability, const struct account *user)
{
    for (size_t i = 0; user->uid == 0 && i < COUNT_OF(kept_by_root); i++)
        if (kept_by_root[i] == capability)
            return true;
    return false;
}

static bool is_for_supervisor(cap_value_t capability)
{
    return capability == CAP_SYS_PTRACE || capability == CAP_DAC_READ_SEARCH ||
           capability == CAP_SYS_RESOURCE;
}

static int drop(const struct account *user, bool supervises, bool pings, struct error *error)
{
    cap_t kept = cap_init();
    int status = kept ? 0 : -ENOMEM;

    /* Its capabilities must outlast each change of user. */
    if (supervises && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        status = last_error();

    /* The bounding set first, which takes a capability: exec gives root all that is left in it. */
    for (cap_value_t capability = 0; status == 0 && capability < cap_max_bits(); capability++) {
        if (is_kept(capability, user) && cap_get_bound(capability) == 1) {
            cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
            cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
        } else if (supervises && is_for_supervisor(capability) && cap_get_bound(capability) == 1) {
            cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
        } else if (!(pings && capability == CAP_NET_RAW) && cap_drop_bound(capability) < 0) {
            status = last_error();
        }
    }
    if (status == 0)
        status = account_become(user);
    if (status == 0 && (cap_set_proc(kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
        status = last_error();
    cap_free(kept);
    return status < 0 ? error_system(error, status, "cannot become user %u", user->uid) : 0;
}

int privileges_leave_profile(struct error *error)
{
    const int status = apparmor_leave_profile();

    return status < 0 ? error_system(error, status, "cannot leave peergate's AppArmor profile") : 0;
}

int privileges_drop(const struct account *user, struct error *error)
{
    return drop(user, false, false, error);
}

/*
 * The kernel refuses to execute a ping whose file has CAP_NET_RAW, unless that is in the bounding
 * set. With no_new_privs no exec gains it from there, not even one of root.
 */
int privileges_drop_to_ping(const struct account *user, struct error *error)
{
    const int status = drop(user, false, true, error);
    AUTO_CLOSE int trial =
        status < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_ICMP);

    if (status == 0 && trial < 0 && errno == EACCES)
        dprintf(STDERR_FILENO,
                "peergate: warning: this host keeps ping sockets from the command's user; allow "
                "them with: sysctl net.ipv4.ping_group_range='%u %u'\n",
                getegid(), getegid());
    return status;
}

int privileges_drop_to_supervisor(const struct account *user, struct error *error)
{
    return drop(user, true, false, error);
}

/* With no_new_privs no exec gains a capability, not even one of root. */
int privileges_keep_user(struct error *error)
{
    const struct account user = {.uid = geteuid()};
    cap_t own = cap_get_proc();
    int status = own && cap_clear_flag(own, CAP_INHERITABLE) == 0 ? 0 : -ENOMEM;

    for (cap_value_t capability = 0; status == 0 && capability < cap_max_bits(); capability++)
        if (!is_kept(capability, &user) || capability == CAP_SETUID || capability == CAP_SETGID) {
            cap_set_flag(own, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
            cap_set_flag(own, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
        }
    if (status == 0 && (cap_set_proc(own) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
        status = last_error();
    cap_free(own);
    return status < 0 ? error_system(error, status, "cannot give up capabilities") : 0;
}

#define WHOLE_CALL                                                                                 \
    0,                                                                                             \
    {                                                                                              \
        0                                                                                          \
    }
#define WHEN(...)                                                                                  \
    1,                                                                                             \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define IOCTL_IS(request) WHEN(1, SCMP_CMP_MASKED_EQ, UINT32_MAX, request)

/* ENOSYS makes a library fall back on an older call. */
static const struct {
    int call;
    uint32_t code;
    unsigned condition_count;
    struct scmp_arg_cmp condition;
} refused[] = {
    /* It can start a child in another cgroup, through a read-only mount too. */
    {SCMP_SYS(clone3), ENOSYS, WHOLE_CALL},
    /* A ring makes sockets of any family, and no filter sees it. */
    {SCMP_SYS(io_uring_setup), ENOSYS, WHOLE_CALL},
    {SCMP_SYS(io_uring_enter), ENOSYS, WHOLE_CALL},
    {SCMP_SYS(io_uring_register), ENOSYS, WHOLE_CALL},
    {SCMP_SYS(bpf), EPERM, WHOLE_CALL},
    {SCMP_SYS(open_by_handle_at), EPERM, WHOLE_CALL},
    /* With callout data the kernel starts a helper outside, which resolves names. */
    {SCMP_SYS(request_key), EPERM, WHEN(2, SCMP_CMP_NE, 0, 0)},
    /* These type into the terminal, for the caller's shell to run. */
    {SCMP_SYS(ioctl), EPERM, IOCTL_IS(TIOCSTI)},
    {SCMP_SYS(ioctl), EPERM, IOCTL_IS(TIOCLINUX)},
    /* This also catches a family with high bits set, which the kernel would ignore. */
    {SCMP_SYS(socket), EPERM, WHEN(0, SCMP_CMP_GT, AF_NETLINK, 0)},
    {SCMP_SYS(socketpair), EPERM, WHEN(0, SCMP_CMP_NE, AF_UNIX, 0)},
};

/* A program of another ABI gets the same rules, instead of being killed. */
scmp_filter_ctx privileges_start_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (!filter)
        return NULL;
    if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
        seccomp_arch_add(filter, SCMP_ARCH_X86);
        seccomp_arch_add(filter, SCMP_ARCH_X32);
    } else if (seccomp_arch_native() == SCMP_ARCH_AARCH64) {
        seccomp_arch_add(filter, SCMP_ARCH_ARM);
    }
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2); /* a tree, not a list */
    return filter;
}

int privileges_filter_calls(bool offline, struct error *error)
{
    scmp_filter_ctx filter = privileges_start_filter();
    int status = filter ? 0 : -ENOMEM;

    for (size_t i = 0; status == 0 && i < COUNT_OF(refused); i++)
        status = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refused[i].code), refused[i].call,
                                        refused[i].condition_count, &refused[i].condition);
    for (scmp_datum_t family = AF_UNIX + 1; status == 0 && family < AF_NETLINK; family++)
        if (offline || (family != AF_INET && family != AF_INET6))
            status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 1,
                                      SCMP_A0(SCMP_CMP_EQ, family));
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status < 0 ? error_system(error, status, "cannot install the seccomp filter") : 0;
}

int privileges_keep_from_limits(struct error *error)
{
    scmp_filter_ctx filter = privileges_start_filter();
    int status = -ENOMEM;

    if (filter)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 2,
                                  SCMP_A0(SCMP_CMP_NE, 0), SCMP_A2(SCMP_CMP_NE, 0));
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status < 0 ? error_system(error, status, "cannot install the seccomp filter") : 0;
}
