/* The process that sent a request. No other is ever looked at or moved. */
#pragma once

#include "datapath/cgroup.h"
#include "datapath/remote_protocol.h"

/*
 * Checks that the envelope holds its sender's own pidfd, and that the sender is of `user` alone and
 * in our namespaces. Gives its cgroup.
 */
int sender_identify(const struct remote_envelope *envelope, uid_t user, char cgroup[PATH_MAX],
                    struct error *error);

/* Moves it from `parent` into the cgroup, if no program that it starts can gain privileges. */
int sender_move(const struct remote_envelope *envelope, uid_t user, const char *parent,
                const struct cgroup *cgroup, struct error *error);
