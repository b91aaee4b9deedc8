#include "workers/resolver/lease_review.h"

#include <string.h>
#include <sys/param.h>

#include "util/macros.h"
#include "workers/resolver/claims.h"
#include "workers/resolver/decision_cache.h"

struct review {
    struct lease_tables *tables;
    const struct resolv_conf *conf;
    struct decision_cache decisions;
    const struct lease *lease;   /* at hand */
    struct lease_source *source; /* of that lease */
};

static struct claimant claimant_of(const struct review *review)
{
    return (struct claimant){review->decisions.policy, review->decisions.own, review->conf,
                             review->source->name};
}

static void add_missing(const struct review *review, struct leases *leases, const struct peer *peer,
                        const char *claim, const struct access_mask *access)
{
    struct lease term = *review->lease;

    if (lease_find(leases, peer, claim) || !leases_have_room(leases))
        return;
    term.peer = *peer;
    term.access = *access;
    lease_extend(leases, &term, claim, review->source);
}

static int add_missing_claim(void *context, const struct peer *peer, const char *claim,
                             const struct access_mask *access)
{
    const struct review *review = context;

    add_missing(review, &review->tables->names, peer, claim, access);
    return 0;
}

/* A peer remembers only its latest names, and just one after a restart. The others count too. */
static void vouch(const struct review *review, struct lease *peer, const struct access_mask *access)
{
    size_t slot = 0;

    access_mask_join(&peer->vouched, access);
    peer->is_outdated |= review->lease->expires > peer->expires;
    lease_prolong(peer, review->lease);
    for (; slot < SOURCES_PER_LEASE && peer->sources[slot]; slot++)
        if (strcmp(peer->sources[slot]->name, review->source->name) == 0)
            return;
    slot = MIN(slot, (size_t)SOURCES_PER_LEASE - 1);
    lease_source_hold(review->source);
    lease_source_release(&peer->sources[slot]);
    peer->sources[slot] = review->source;
}

static void add_all_missing(struct review *review, const struct address *address,
                            const struct service_list *services, bool vouches)
{
    const struct claimant claimant = claimant_of(review);
    struct leases *peers = &review->tables->peers;

    claims_each(&claimant, address, services, add_missing_claim, review);
    for (size_t i = 0; i < services->count; i++) {
        const struct peer peer = peer_make_block(address, services->items[i]);
        struct lease *known = lease_find(peers, &peer, "");

        if (known && !vouches)
            continue;

        const struct access_mask access =
            peer_access(claimant.policy, claimant.own, claimant.name, &peer);
        if (known)
            vouch(review, known, &access);
        else
            add_missing(review, peers, &peer, "", &access);
    }
}

static bool has_service(const struct cached_decision *cached, const struct peer *peer)
{
    const struct service service = peer_service(peer);

    for (size_t i = 0; peer->protocol != TRANSPORT_NONE && i < cached->services.count; i++)
        if (cached->services.items[i].port == service.port &&
            cached->services.items[i].port_bits == peer->port_bits &&
            cached->services.items[i].protocol == service.protocol)
            return true;
    return false;
}

/* Grants again what one name of a lease is now allowed. Returns whether that includes the lease. */
static bool regrant(struct review *review, const struct leases *leases, struct access_mask *access)
{
    const struct lease *lease = review->lease;
    const struct address address = peer_address(&lease->peer);
    const struct claimant claimant = claimant_of(review);
    struct cached_decision *cached =
        decision_cache_get(&review->decisions, review->source, &address);

    if (!cached)
        return false;
    review->source->exact = cached->exact;
    if (!cached->acted_on && cached->services.count > 0)
        add_all_missing(review, &address, &cached->services, leases->pool->has_names);
    cached->acted_on = true;

    if (!leases->pool->has_names) {
        *access = peer_access(claimant.policy, claimant.own, claimant.name, &lease->peer);
        return lease->peer.port == 0 ? cached->is_audited : has_service(cached, &lease->peer);
    }
    return (lease->peer.port == 0 ? cached->is_audited || cached->services.count > 0
                                  : has_service(cached, &lease->peer)) &&
           claim_find_access(&claimant, &lease->peer, lease->claim, access);
}

static void review_lease(struct review *review, struct leases *leases, struct lease *lease)
{
    struct access_mask access = lease->vouched;
    bool renamed = false;
    size_t kept = 0;

    review->lease = lease;
    for (size_t i = 0; i < SOURCES_PER_LEASE; i++) {
        CLEANUP(lease_source_release)
        struct lease_source *source = review->source = take_pointer(&lease->sources[i]);
        struct access_mask more;

        if (source && regrant(review, leases, &more)) {
            lease->sources[kept++] = take_pointer(&source);
            access_mask_join(&access, &more);
        } else if (i == 0) {
            renamed = true;
        }
    }

    const bool is_changed =
        renamed || lease->is_outdated || memcmp(&access, &lease->access, sizeof(access)) != 0;
    lease->access = access;
    lease->vouched = (struct access_mask){0};
    lease->is_outdated = false;
    if (kept == 0 || (is_changed && lease_republish(leases, lease) < 0))
        lease_withdraw(leases, lease);
}

static void review_table(struct review *review, struct leases *leases)
{
    for (struct lease *lease = TAILQ_FIRST(&leases->by_age), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        review_lease(review, leases, lease);
    }
}

void leases_review(struct lease_tables *tables, const struct policy *policy,
                   const struct address_list *own, const struct resolv_conf *conf)
{
    struct review review = {
        .tables = tables, .conf = conf, .decisions = {.policy = policy, .own = own}};

    /* A name has an expiry of its own, where a peer has the latest of all that led to it. */
    review_table(&review, &tables->names);
    review_table(&review, &tables->peers);
    decision_cache_release(&review.decisions);
}
