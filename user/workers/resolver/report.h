/* Tells the engine about lookups. */
#pragma once

#include "workers/resolver/state.h"

/* For the audit log. */
void report_lookup(struct dns_attachment *attachment, const char *name,
                   const struct decision *decision);

/* Tells whoever learns a policy from the log that a name has records, though not addresses. */
void report_records(struct dns_attachment *attachment, const char *name,
                    const struct decision *decision);

/* A loss_handler, whose context is the attachment. */
void report_loss(void *context, const struct peer *peer, const char *name);

/* For the diagnostic log. */
void log_step(const char *step, const struct dns_attachment *attachment, const char *name,
              const struct decision *decision);

void report_miss(struct dns_attachment *attachment, const struct request *request);

/* Tells how many approvals it holds, if that has changed. */
void report_use(struct dns_attachment *attachment);
