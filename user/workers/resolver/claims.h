/* The names that a lookup lets a client claim for its peers: the elements of approved_names. */
#pragma once

#include "datapath/peers.h"
#include "proto/dns/resolv_conf.h"

struct claimant {
    const struct policy *policy;
    const struct address_list *own;
    const struct resolv_conf
        *conf;        /* by whose search domains a client may have left a name short */
    const char *name; /* that was looked up */
};

typedef int claim_visitor(void *context, const struct peer *peer, const char *claim,
                          const struct access_mask *access);

/* For an address that is approved for these services. It stops at the first error. */
int claims_each(const struct claimant *claimant, const struct address *address,
                const struct service_list *services, claim_visitor *visit, void *context);

/* For whom one with a port holds, given that its peer is approved. Returns false if for nobody. */
bool claim_find_access(const struct claimant *claimant, const struct peer *peer, const char *claim,
                       struct access_mask *access);
