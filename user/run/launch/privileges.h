/* What the command may not do, whoever it runs as. */
#pragma once

#include "util/account.h"

/* See util/apparmor.h. */
int privileges_leave_profile(struct error *error);

/* Becomes the user, with no way to gain anything. Root keeps its power over files and ids. */
int privileges_drop(const struct account *user, struct error *error);

/* The same, but ping can still be executed. It warns if the user can have no ping socket. */
int privileges_drop_to_ping(const struct account *user, struct error *error);

/* The same, but it may still raise what it takes to read the command's processes and to be them. */
int privileges_drop_to_supervisor(const struct account *user, struct error *error);

/* For a command that has peergate's own user, and could so take away its files or its log. */
int privileges_keep_from_limits(struct error *error);

/* Refuses the system calls that lead around the hooks, and all network sockets if `offline`. */
int privileges_filter_calls(bool offline, struct error *error);
