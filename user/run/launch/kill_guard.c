#include "run/launch/kill_guard.h"

#include <fcntl.h>
#include <signal.h>

#include "run/launch/privileges.h"

#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)(value))
#define REFUSE(filter, call, ...)                                                                  \
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 2, __VA_ARGS__)

static int refuse_signal(scmp_filter_ctx filter, pid_t peergate, int number)
{
    /* A filter cannot tell whose group 0 stands for. */
    const pid_t targets[] = {peergate, -getpgid(peergate), 0, -1};
    const struct {
        int call;
        unsigned signal_index;
    } by_thread[] = {{SCMP_SYS(tkill), 1},
                     {SCMP_SYS(tgkill), 2},
                     {SCMP_SYS(rt_sigqueueinfo), 1},
                     {SCMP_SYS(rt_tgsigqueueinfo), 2}};
    const int by_file[] = {SCMP_SYS(fcntl), SCMP_SYS(fcntl64)};
    int status = 0;

    for (size_t i = 0; status == 0 && i < COUNT_OF(targets); i++)
        status = REFUSE(filter, SCMP_SYS(kill), INT_IS(0, targets[i]), INT_IS(1, number));
    for (size_t i = 0; status == 0 && i < COUNT_OF(by_thread); i++)
        status = REFUSE(filter, by_thread[i].call, INT_IS(0, peergate),
                        INT_IS(by_thread[i].signal_index, number));
    for (size_t i = 0; status == 0 && i < COUNT_OF(by_file); i++)
        status = REFUSE(filter, by_file[i], INT_IS(1, F_SETSIG), INT_IS(2, number));
    return status;
}

int kill_guard_enter(pid_t peergate, struct error *error)
{
    /* The C library keeps the last two for itself, and lets no program block them. */
    const int fatal[] = {SIGKILL, __SIGRTMIN, __SIGRTMIN + 1};
    scmp_filter_ctx filter = privileges_start_filter();

    /* A descriptor may stand for anyone. On ENOSYS a library falls back on kill(). */
    int status =
        filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(pidfd_send_signal), 0)
               : -ENOMEM;
    for (size_t i = 0; status == 0 && i < COUNT_OF(fatal); i++)
        status = refuse_signal(filter, peergate, fatal[i]);
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status < 0 ? error_system(error, status, "cannot install the seccomp filter") : 0;
}
