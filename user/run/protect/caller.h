/*
 * A thread of the workload that waits in a system call. Its number may pass to another thread if it
 * is killed, so what is read here holds only once caller_is_waiting() has said so afterwards.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/array.h"

enum {
    MAX_PID_LEVELS = 33
};

struct credentials {
    uid_t euid;
    uid_t fsuid;
    gid_t egid;
    gid_t fsgid;
    struct array groups;   /* of gid_t */
    uint64_t capabilities; /* effective, in its own user namespace */
};

struct caller {
    int listener;
    bool is_read_by_file; /* a container's filter may refuse process_vm_readv() */
    uint64_t id;          /* of the notification */
    pid_t thread;
    int proc;   /* its directory there */
    int status; /* that file of it */
    struct credentials credentials;
    mode_t umask;
    pid_t tracer;
    bool has_signal; /* one is pending and not blocked */
    /* Its numbers, from our PID namespace down to its own. */
    size_t level_count;
    pid_t processes[MAX_PID_LEVELS];
    pid_t threads[MAX_PID_LEVELS];
};

#define CALLER_NONE ((struct caller){.proc = -1, .status = -1})

/* Fills in the rest from `thread`, and may be called again. Release it after a failure too. */
int caller_load(struct caller *caller);
void caller_release(struct caller *caller);

/* The same for any process, by its directory in some mount of proc, which it takes over. */
int caller_load_from(struct caller *caller, int proc);

bool caller_is_waiting(const struct caller *caller);

int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size);
int caller_write(const struct caller *caller, uint64_t address, const void *data, size_t size);

/* For one whose call has been answered, and that we hold as its tracer. */
int caller_write_traced(const struct caller *caller, uint64_t address, const void *data,
                        size_t size);

/* A text that does not fit is -ENAMETOOLONG. */
int caller_read_text(const struct caller *caller, uint64_t address, char *out, size_t size);

/* An O_PATH descriptor for one of its descriptors, or for AT_FDCWD. */
int caller_find_fd(const struct caller *caller, int fd);

/* A copy of one of its descriptors. */
int caller_copy_fd(const struct caller *caller, int fd);

/* The device of its controlling terminal, or 0. `proc` is a process's directory. */
dev_t caller_terminal(int proc);

bool caller_shares_namespace(const struct caller *caller, const char *kind);

/* Returns its number for a copy of `fd`. */
int caller_add_fd(const struct caller *caller, int fd, bool closes_on_exec);

/* Each ends its call: with a result or a negative errno, with a descriptor, or by letting it run.
 */
void caller_answer(const struct caller *caller, int result);
void caller_give(const struct caller *caller, int fd, bool closes_on_exec); /* and closes `fd` */
void caller_continue(const struct caller *caller);
