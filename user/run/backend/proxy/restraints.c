#include "run/backend/proxy/restraints.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "run/launch/isolate.h"
#include "run/launch/privileges.h"

#define LOW_HALF_IS(position, value)                                                               \
    {                                                                                              \
        position, SCMP_CMP_MASKED_EQ, UINT32_MAX, value                                            \
    }
#define OPTION(level, name)                                                                        \
    {                                                                                              \
        SCMP_SYS(setsockopt), ENOPROTOOPT, 2,                                                      \
        {                                                                                          \
            LOW_HALF_IS(1, level), LOW_HALF_IS(2, name)                                            \
        }                                                                                          \
    }
#define FAST_OPEN(call, position)                                                                  \
    {                                                                                              \
        SCMP_SYS(call), EOPNOTSUPP, 1,                                                             \
        {                                                                                          \
            {                                                                                      \
                position, SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN                           \
            }                                                                                      \
        }                                                                                          \
    }

static const struct {
    int call;
    uint32_t code;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[2];
} refused[] = {
    /* These connect by sending. */
    FAST_OPEN(sendto, 3),
    FAST_OPEN(sendmsg, 2),
    FAST_OPEN(sendmmsg, 3),
    OPTION(IPPROTO_TCP, TCP_FASTOPEN_CONNECT),
    /* These send by way of another address than the peer's, or by another protocol. */
    OPTION(IPPROTO_IP, IP_OPTIONS),
    OPTION(IPPROTO_IPV6, IPV6_RTHDR),
    OPTION(IPPROTO_IPV6, IPV6_2292PKTOPTIONS),
    OPTION(IPPROTO_TCP, TCP_ULP),
    /* These would open a listener to outsiders. */
    OPTION(IPPROTO_TCP, TCP_MD5SIG),
    OPTION(IPPROTO_TCP, TCP_MD5SIG_EXT),
    /* The kernel would announce the group on a link. */
    OPTION(IPPROTO_IP, IP_ADD_MEMBERSHIP),
    OPTION(IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP),
    OPTION(IPPROTO_IP, MCAST_JOIN_GROUP),
    OPTION(IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP),
    OPTION(IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP),
    OPTION(IPPROTO_IPV6, MCAST_JOIN_GROUP),
    OPTION(IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP),
    /* The supervisor could no longer read the caller. Agents end if they see an error here. */
    {SCMP_SYS(prctl), 0, 2, {LOW_HALF_IS(0, PR_SET_DUMPABLE), LOW_HALF_IS(1, 0)}},
};

static int filter_calls(void)
{
    scmp_filter_ctx filter = privileges_start_filter();

    /* Its arguments lie in memory. */
    int status = filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(socketcall), 0)
                        : -ENOMEM;
    for (size_t i = 0; status == 0 && i < COUNT_OF(refused); i++)
        status = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refused[i].code), refused[i].call,
                                        refused[i].condition_count, refused[i].conditions);
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status;
}

/* The workload inherits this limit and cannot set it; see run/protect/domains.h. */
static int take_mark(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_LOCKS, &limit) < 0 || limit.rlim_max == 0)
        return -ERANGE;
    limit.rlim_cur = --limit.rlim_max;
    return setrlimit(RLIMIT_LOCKS, &limit) < 0 ? last_error() : 0;
}

bool restraints_hold(pid_t pid)
{
    struct rlimit theirs;
    struct rlimit ours;

    return prlimit(pid, RLIMIT_LOCKS, NULL, &theirs) == 0 && getrlimit(RLIMIT_LOCKS, &ours) == 0 &&
           theirs.rlim_max < ours.rlim_max;
}

int restraints_enter_shared(struct error *error)
{
    const int status = prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? last_error() : take_mark();

    if (status < 0)
        return error_system(error, status, "cannot keep track of the command's processes");
    return privileges_keep_user(error) < 0 ? -EPERM : isolate_by_landlock(false, error);
}

int restraints_enter_own(bool offline, struct error *error)
{
    if (privileges_leave_profile(error) < 0 || isolate_by_landlock(true, error) < 0 ||
        privileges_filter_calls(offline, error) < 0 || privileges_keep_from_limits(error) < 0)
        return -EPERM;

    const int status = filter_calls();
    return status < 0 ? error_system(error, status, "cannot install the seccomp filter") : 0;
}
