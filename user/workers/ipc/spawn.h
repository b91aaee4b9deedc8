/* Starts a worker: this same program, executed afresh so that it inherits no memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include "util/error.h"

/* Where a worker finds its ends of the two sockets. */
enum {
    WORKER_MESSAGES_FD = 3,
    WORKER_REPORTS_FD = 4,
};

struct worker_process {
    pid_t pid;       /* 0 if none runs */
    int messages;    /* SOCK_SEQPACKET, not blocking, with room for all of an engine's state */
    int reports;     /* SOCK_STREAM, not blocking */
    bool is_adopted; /* it is no child of ours, so only the next one names it safely */
    int pidfd;
};

/* `option` may be NULL. */
int worker_spawn(const char *command, const char *option, struct worker_process *worker,
                 struct error *error);

/* In clock ticks since the boot, or 0 if there is no such process. */
uint64_t worker_start_time(pid_t pid);

/* Finds a worker that an earlier engine has left. It has no sockets until it is connected to. */
int worker_find(pid_t pid, uint64_t start_time, struct worker_process *worker);
int worker_connect(const struct sockaddr_un *address, struct worker_process *worker);

/* Closes its sockets, and leaves it running. */
void worker_release(struct worker_process *worker);

/* Kills it and closes its sockets. Returns its pid, which is still to be collected, or 0. */
pid_t worker_kill(struct worker_process *worker);

/* Returns false if it has not ended yet, which cannot be with `wait`. */
bool worker_collect(pid_t pid, bool wait);

struct worker_load {
    uint64_t cpu_ns;  /* used so far */
    bool is_runnable; /* it has a processor, or is waiting for one */
};

struct worker_load worker_read_load(const struct worker_process *worker);
