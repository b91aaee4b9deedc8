/*
 * The process that changes files for the workload, unless they are protected. The workload's filter
 * stops each such call, and the supervisor makes it on what it has itself looked up, one at a time.
 * So nothing that the workload does in between can change what a verdict was about.
 *
 * It lives in the workload's cgroup and mount namespace until the last process there has ended,
 * with or without peergate. If it is killed, those calls fail with ENOSYS.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "run/protect/pinned/pinning.h"
#include "run/protect/rules.h"
#include "util/error.h"

struct protect_plan {
    struct rule_sources sources;
    const struct string_list *writable;
    bool makes_sockets;      /* see run/protect/sockets.h */
    int reports;             /* see run/protect/report.h */
    struct pinning *pinning; /* or NULL */
};

/* Each has one end of a SOCK_SEQPACKET pair. The first is for a process without other work. */
_Noreturn void supervisor_run(const struct protect_plan *plan, int channel, int socket_maker);

/* Filters this process, and waits until the supervisor is ready for it. */
int supervisor_submit(const struct protect_plan *plan, int channel, struct error *error);

/* Makes supervisor_submit() fail with this error. */
_Noreturn void supervisor_fail(int channel, const struct error *error);
