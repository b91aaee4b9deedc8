/* What the command may not do, whoever it runs as. */
#pragma once

#include <seccomp.h>

#include "util/account.h"

/* See util/apparmor.h. */
int privileges_leave_profile(struct error *error);

/* Becomes the user, with no way to gain anything. Root keeps its power over files and ids. */
int privileges_drop(const struct account *user, struct error *error);

/* The same, but ping can still be executed. It warns if the user can have no ping socket. */
int privileges_drop_to_ping(const struct account *user, struct error *error);

/* The same, but it may still raise what it takes to read the command's processes and to be them. */
int privileges_drop_to_supervisor(const struct account *user, struct error *error);

/*
 * For a process that may lack the right to do the above. Root also loses the right to change its
 * user, after which only CAP_SYS_PTRACE would let the supervisor read it.
 */
int privileges_keep_user(struct error *error);

/* A filter that allows every call of every ABI, or NULL. */
scmp_filter_ctx privileges_start_filter(void);

/* For a command that has peergate's own user, and could so take away its files or its log. */
int privileges_keep_from_limits(struct error *error);

/* Refuses the system calls that lead around the hooks, and all network sockets if `offline`. */
int privileges_filter_calls(bool offline, struct error *error);
