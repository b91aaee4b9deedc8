#include "workers/resolver/leases.h"

#include <string.h>
#include <sys/param.h>

#include "util/macros.h"
#include "workers/resolver/answer_parts.h"
#include "workers/resolver/claims.h"

#define MINUTE (60 * NS_PER_SECOND)
#define HOUR   (60 * MINUTE)

/* Time to connect, for a client that got the answer in the last moment of its TTL. */
#define SHORTEST_GRACE NS_PER_SECOND

enum {
    SWEEPS_TO_RENEW = 3
};

struct grant_in_progress {
    struct lease_tables *tables;
    struct lease_source *source;
    bool adds;
    struct lease *term;
    bool has_extended; /* a lease of the address at hand */
};

static int grant_one(struct grant_in_progress *grant, struct leases *leases,
                     const struct peer *peer, const char *claim, const struct access_mask *access)
{
    grant->term->peer = *peer;
    grant->term->access = *access;
    if (!grant->adds && !lease_find(leases, peer, claim))
        return 0;
    grant->has_extended = true;
    return lease_extend(leases, grant->term, claim, grant->source);
}

static int grant_claim(void *context, const struct peer *peer, const char *claim,
                       const struct access_mask *access)
{
    struct grant_in_progress *grant = context;

    return grant_one(grant, &grant->tables->names, peer, claim, access);
}

/* A renewal adds them too, since it may have found a longer chain. */
static int grant_parts(const struct grant_in_progress *grant, const struct address *address)
{
    const struct peer peer = peer_make(address, (struct service){0});
    int status = 0;

    grant->term->access = (struct access_mask){0};
    for (uint16_t number = answer_parts_count(grant->source); status == 0 && number > 0; number--) {
        grant->term->peer = answer_part_key(&peer, number);
        status =
            lease_extend(&grant->tables->names, grant->term, grant->source->name, grant->source);
    }
    return status;
}

int leases_grant(struct lease_tables *tables, const struct lease_request *request, uint64_t now)
{
    const struct address_list *addresses = &request->answer->addresses;
    const struct claimant claimant = {request->policy, request->own, request->conf,
                                      request->answer->name};
    CLEANUP(lease_source_release)
    struct lease_source *source = lease_source_new(request->answer, request->exact);
    struct lease term = {.granted = now, .in_hosts = request->term == TERM_HOSTS};
    struct grant_in_progress grant = {tables, source, request->term != TERM_RENEWAL, &term, false};
    int status = source ? 0 : -ENOMEM;

    if (!term.in_hosts) {
        term.fresh_until = now + request->ttl * NS_PER_SECOND;
        term.expires = term.fresh_until + MAX(tables->peers.grace, SHORTEST_GRACE);
    }
    for (size_t a = 0; status == 0 && a < addresses->count; a++) {
        const struct address *address = &addresses->items[a];

        grant.has_extended = false;
        /* The gateway accepts before it dials, so the client cannot try the next itself. */
        term.alternative = address_list_alternative(addresses, a);
        /* Names first, or a peer that a literal opens too would for a moment refuse them all. */
        status = claims_each(&claimant, address, request->services, grant_claim, &grant);
        for (size_t s = 0; status == 0 && s < request->services->count; s++) {
            const struct peer peer = peer_make_block(address, request->services->items[s]);
            const struct access_mask access =
                peer_access(request->policy, request->own, source->name, &peer);

            status = grant_one(&grant, &tables->peers, &peer, "", &access);
        }
        if (status == 0 && grant.has_extended)
            status = grant_parts(&grant, address);
    }
    return status;
}

void leases_begin_hosts(struct leases *leases)
{
    struct lease *lease;

    TAILQ_FOREACH(lease, &leases->by_age, link) {
        lease->was_in_hosts = lease->in_hosts;
        lease->in_hosts = false;
    }
}

void leases_end_hosts(struct leases *leases, uint64_t now)
{
    for (struct lease *lease = TAILQ_FIRST(&leases->by_age), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (!lease->was_in_hosts || lease->in_hosts)
            continue;
        if (lease->expires <= now || lease_republish(leases, lease) < 0)
            lease_withdraw(leases, lease);
    }
}

uint64_t leases_sweep_interval(const struct leases *leases)
{
    return MIN(MAX(leases->grace / 8, 250 * NS_PER_MS), 15 * NS_PER_SECOND);
}

/*
 * A name that the policy spells out is renewed without end, since a server may look it up at its
 * start and connect days later. That is worth a query a minute, and no more, if it was never used.
 * Other names are without number, so they must have been used lately.
 */
static bool is_wanted(const struct lease *lease, const struct lease_source *source, uint64_t used,
                      uint64_t now)
{
    if (source->exact)
        return used != 0 || lease->expires - lease->granted >= MINUTE;
    return used != 0 && now < used + HOUR;
}

void leases_sweep(struct leases *leases, uint64_t now,
                  void (*renew)(void *context, const char *name), void *context)
{
    const uint64_t horizon = now + SWEEPS_TO_RENEW * leases_sweep_interval(leases);

    for (struct lease *lease = TAILQ_FIRST(&leases->by_age), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (lease->in_hosts || lease->expires > horizon)
            continue;

        /* An expired lease stays a while, to name the cause of a denial and to be revived. */
        if (now > lease->expires + HOUR) {
            lease_withdraw(leases, lease);
        } else if (now < lease->expires && !lease_is_part(leases, lease)) {
            const uint64_t used = lease_last_use(leases, lease);

            for (size_t i = 0; i < SOURCES_PER_LEASE && lease->sources[i]; i++)
                if (is_wanted(lease, lease->sources[i], used, now))
                    renew(context, lease->sources[i]->name);
        }
    }
}
