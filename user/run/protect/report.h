/* What the supervisor tells peergate, on a SOCK_SEQPACKET socket. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/inet/address.h"

enum report_kind {
    REPORT_START,       /* the first, with the supervisor's own pid */
    REPORT_FILE,        /* a protected one was refused */
    REPORT_HIDDEN_FILE, /* a write to one was refused */
    /* The rest are of a pinned workload. */
    REPORT_CONNECTION, /* one that went around the proxy was refused */
    REPORT_DATAGRAM,
    REPORT_OWN_LISTENER,  /* may it connect to this one? The answer is a bool */
    REPORT_HOST_LISTENER, /* likewise */
    REPORT_STOP,          /* of the command */
};

struct report {
    enum report_kind kind;
    pid_t pid;
    int signal;
    struct address address;
    uint16_t port;
    char path[PATH_MAX]; /* of the file, or of the program that went around the proxy */
};

void report_send(int reports, const struct report *report);
bool report_ask(int reports, const struct report *report);

/* Is peergate still there? */
bool report_is_heard(int reports);
