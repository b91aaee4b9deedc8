/* Where there are no hooks, the relay takes their place, and carries what they would let pass. */
#pragma once

#include "datapath/relayed/sockets.h"
#include "workers/gateway/session/session.h"

struct relay;

/* Makes the pipe that bytes are spliced through, while the worker still can. */
int relay_open_pipe(struct gateway_ctx *gateway);

/* It borrows both. Returns NULL if memory is short. */
struct relay *relay_new(struct attachment_ctx *attachment, struct session_list *sessions);
void relay_free(struct relay *relay);

/* Takes one socket, of any role but RELAY_DNS. */
int relay_add_socket(struct relay *relay, uint64_t id, enum relay_role role,
                     struct channel_fds *socket);

/* For new connections. The open ones are reviewed once the approvals have been. */
int relay_take_policy(struct relay *relay);

/* Ends what may not stay, or with a candidate only reports it. */
void relay_review(struct relay *relay, const struct policy *candidate);

/* Call this every second. */
void relay_tick(struct relay *relay, uint64_t now);

/* Has all that the workload sent been handed to the host's kernel? */
bool relay_is_drained(const struct relay *relay);
