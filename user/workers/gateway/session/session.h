/*
 * One connection of a workload, joined to the upstream connections that serve it and no other.
 *
 * Whenever one of its sockets is ready, every part takes what steps it can, until none can take
 * another. The parts share only buffers and flags, and nothing is freed from inside a callback.
 */
#pragma once

#include "workers/gateway/connection/connection.h"

/* A session is in its attachment's list until it ends, and then frees itself. */
LIST_HEAD(session_list, session);

/* Takes the socket. */
void session_start(struct session_list *list, struct attachment_ctx *attachment,
                   uint64_t listener_set, int fd, const struct orig_dst *orig_dst,
                   uint64_t cgroup_id, uint32_t actor, bool is_proxy);

/* Call this every second. */
void sessions_tick(struct session_list *list, uint64_t now);

/* After a reload, while the old policy is still there: ends what the new one does not allow. */
void sessions_review(struct session_list *list);

/* Reports what sessions_review() would end under the policy of `attachment`, and changes nothing.
 */
void sessions_preview(const struct session_list *list, struct attachment_ctx *attachment);

/* Each ends all with a reset, and the second reports why. */
void sessions_abort(struct session_list *list);
void sessions_fail(struct session_list *list, struct decision failure);
