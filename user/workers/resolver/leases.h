/* How long an attachment's approvals last: granting them, renewing those still wanted, and expiry.
 */
#pragma once

#include "proto/dns/resolv_conf.h"
#include "workers/resolver/lease_table.h"

enum lease_term {
    TERM_ANSWER,  /* a client is about to be given these addresses */
    TERM_RENEWAL, /* nobody asked: extend what exists, and add nothing */
    TERM_HOSTS,   /* from a hosts file: good for as long as it is listed there */
};

struct lease_request {
    const struct policy *policy;
    const struct address_list *own;
    const struct resolv_conf *conf; /* of the client */
    const struct answer *answer;
    const struct service_list *services;
    enum lease_term term;
    bool exact;
    uint32_t ttl;
};

/* Approves each address for each service. Returns -EDQUOT if the attachment has no room. */
int leases_grant(struct lease_tables *tables, const struct lease_request *request, uint64_t now);

/* Call these around granting a hosts file anew. What was not granted again is withdrawn. */
void leases_begin_hosts(struct leases *leases);
void leases_end_hosts(struct leases *leases, uint64_t now);

/* Call this every leases_sweep_interval(). `renew` is told the names to look up again. */
void leases_sweep(struct leases *leases, uint64_t now,
                  void (*renew)(void *context, const char *name), void *context);
uint64_t leases_sweep_interval(const struct leases *leases);
