#include "workers/resolver/lease_review.h"

#include <string.h>
#include <sys/param.h>

#include "util/macros.h"
#include "workers/resolver/claims.h"
#include "workers/resolver/decision_cache.h"

/* A whole name has an expiry of its own, where other leases have the latest of all their names. */
enum review_stage {
    REVIEW_WHOLE_NAMES,
    REVIEW_NAMES,
    REVIEW_PEERS,
};

struct review {
    enum review_stage stage;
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

    if (!leases_have_room(leases))
        return;
    term.peer = *peer;
    term.access = *access;
    lease_extend(leases, &term, claim, review->source);
}

/* A lease remembers only its latest names, and just one after a restart. The others count too. */
static void vouch(const struct review *review, struct lease *other,
                  const struct access_mask *access)
{
    size_t slot = 0;

    access_mask_join(&other->vouched, access);
    other->is_outdated |= review->lease->expires > other->expires;
    lease_prolong(other, review->lease);
    for (; slot < SOURCES_PER_LEASE && other->sources[slot]; slot++)
        if (strcmp(other->sources[slot]->name, review->source->name) == 0)
            return;
    slot = MIN(slot, (size_t)SOURCES_PER_LEASE - 1);
    lease_source_hold(review->source);
    lease_source_release(&other->sources[slot]);
    other->sources[slot] = review->source;
}

static int add_claim(void *context, const struct peer *peer, const char *claim,
                     const struct access_mask *access)
{
    const struct review *review = context;
    struct leases *names = &review->tables->names;
    struct lease *known = lease_find(names, peer, claim);

    if (!known)
        add_missing(review, names, peer, claim, access);
    else if (review->stage == REVIEW_WHOLE_NAMES && strcmp(claim, review->source->name) != 0)
        vouch(review, known, access);
    return 0;
}

static void add_all_missing(struct review *review, const struct address *address,
                            const struct service_list *services)
{
    const struct claimant claimant = claimant_of(review);
    struct leases *peers = &review->tables->peers;

    claims_each(&claimant, address, services, add_claim, review);
    for (size_t i = 0; i < services->count; i++) {
        const struct peer peer = peer_make_block(address, services->items[i]);
        struct lease *known = lease_find(peers, &peer, "");

        if (known && review->stage == REVIEW_PEERS)
            continue;

        const struct access_mask access =
            peer_access(claimant.policy, claimant.own, claimant.name, &peer);
        if (known)
            vouch(review, known, &access);
        else
            add_missing(review, peers, &peer, "", &access);
    }
}

static int compare_services(const void *left, const void *right)
{
    const struct service_block *a = left;
    const struct service_block *b = right;

    return a->port != b->port ? a->port - b->port : (int)a->protocol - (int)b->protocol;
}

static bool has_service(const struct cached_decision *cached, const struct peer *peer)
{
    const struct service service = peer_service(peer);
    const struct service_block wanted = {service.port, service.protocol, peer->port_bits};

    if (peer->protocol == TRANSPORT_NONE || cached->services.count == 0)
        return false;

    const struct service_block *found = bsearch(
        &wanted, cached->services.items, cached->services.count, sizeof(wanted), compare_services);
    return found && found->port_bits == wanted.port_bits;
}

/* What the policy says of the source at hand. The first time, that is also granted. */
static const struct cached_decision *decide(struct review *review, const struct leases *leases)
{
    const struct address address = peer_address(&review->lease->peer);
    struct cached_decision *cached =
        decision_cache_get(&review->decisions, review->source, &address);

    if (!cached || lease_is_part(leases, review->lease))
        return cached;
    review->source->exact = cached->exact;
    if (!cached->acted_on && cached->services.count > 0)
        add_all_missing(review, &address, &cached->services);
    cached->acted_on = true;
    return cached;
}

/* Grants again what one name of a lease is now allowed. Returns whether that includes the lease. */
static bool regrant(struct review *review, const struct leases *leases, struct access_mask *access)
{
    const struct lease *lease = review->lease;
    const struct claimant claimant = claimant_of(review);
    const struct cached_decision *cached = decide(review, leases);

    if (!cached)
        return false;
    if (!leases->pool->has_names) {
        *access = peer_access(claimant.policy, claimant.own, claimant.name, &lease->peer);
        return lease->peer.port == 0 ? cached->is_audited : has_service(cached, &lease->peer);
    }
    *access = (struct access_mask){0};
    if (lease->peer.protocol == TRANSPORT_NONE)
        return cached->is_audited || cached->services.count > 0;
    return has_service(cached, &lease->peer) &&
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

static void review_whole_names(struct review *review, const struct leases *names)
{
    const struct lease *lease;

    TAILQ_FOREACH(lease, &names->by_age, link) {
        CLEANUP(lease_source_release) struct lease_source *source = lease->sources[0];

        if (!source)
            continue;
        lease_source_hold(source);
        review->lease = lease;
        review->source = source;
        if (strcmp(source->name, lease->claim) == 0)
            decide(review, names);
    }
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

    review_whole_names(&review, &tables->names);
    review.stage = REVIEW_NAMES;
    review_table(&review, &tables->names);
    review.stage = REVIEW_PEERS;
    review_table(&review, &tables->peers);
    decision_cache_release(&review.decisions);
}
