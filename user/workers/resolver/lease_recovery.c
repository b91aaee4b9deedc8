#include "workers/resolver/lease_recovery.h"

#include <string.h>
#include <sys/param.h>

#include "util/macros.h"
#include "util/set.h"
#include "workers/resolver/answer_parts.h"

void leases_adopt(struct leases *leases, const struct peer *peer, const char *claim,
                  const struct approval *approval)
{
    struct lease_pool *pool = leases->pool;
    struct peer_aliases aliases;
    struct answer answer;

    if (lease_find(leases, peer, claim))
        return;

    struct lease *lease = lease_add(leases, peer, claim);
    if (!lease) {
        pool->failure = -ENOMEM;
        return;
    }
    lease->is_outdated = !pool->has_names && peers_lacks_labels(pool->map, approval);
    lease->in_hosts = approval->expires_ns == NEVER_EXPIRES;
    lease->expires = lease->in_hosts ? 0 : approval->expires_ns;
    lease->granted = lease->fresh_until = lease->expires - MIN(lease->expires, leases->grace);
    if (pool->has_names && answer_part_is_key(peer))
        return;
    if (peer->protocol == TRANSPORT_NONE)
        lease->alternative = address_from_ipv6(approval->alternative.bytes);
    else
        lease->access = approval->access;
    if (peer_names_unpack(approval->name, &aliases, &answer))
        lease->sources[0] = lease_source_new(&answer, false);
}

static void give_source(struct lease *lease, struct lease_source *source)
{
    lease_source_hold(source);
    lease_source_release(&lease->sources[0]);
    lease->sources[0] = source;
}

/* Returns the source, which the leases of its parts hold, or NULL. */
static const struct lease_source *join_parts(const struct leases *names, struct lease *first,
                                             bool *is_whole)
{
    CLEANUP(lease_source_release)
    struct lease_source *source =
        answer_parts_join(names->pool->map, names->cgroup_id, &first->peer, first->claim, is_whole);

    for (uint16_t number = 1; source && number <= MAX(answer_parts_count(source), 1); number++) {
        const struct peer key = answer_part_key(&first->peer, number);
        struct lease *part = lease_find(names, &key, first->claim);

        if (part)
            give_source(part, source);
    }
    return first->sources[0];
}

/* Parts outlive a chain that has since become short, and then say nothing about the lease. */
static bool is_cut_from(const struct lease_source *cut, const struct lease_source *whole)
{
    const struct answer answer = lease_source_answer(whole, NULL);
    char packed[APPROVAL_NAME_SIZE];

    peer_names_pack(&answer, packed);
    return cut ? memcmp(packed, cut->name, MIN(cut->text_size, sizeof(packed))) == 0 : !packed[0];
}

static void complete_sources(const struct leases *leases, const struct leases *names)
{
    struct lease *lease;

    TAILQ_FOREACH(lease, &leases->by_age, link) {
        const struct lease_source *cut = lease->sources[0];
        const struct peer key = answer_part_key(&lease->peer, 1);
        const struct lease *first = lease_find(names, &key, cut ? cut->name : lease->claim);

        if (!lease_is_part(leases, lease) && first && first->sources[0] &&
            is_cut_from(cut, first->sources[0]))
            give_source(lease, first->sources[0]);
    }
}

static bool is_live(const struct lease *lease, uint64_t now)
{
    return lease->in_hosts || lease->expires > now;
}

int leases_recover(struct lease_tables *tables, uint64_t now, loss_handler *on_loss, void *context)
{
    CLEANUP(set_release) struct set with_long_name = {0};
    struct lease *lease;

    TAILQ_FOREACH(lease, &tables->names.by_age, link) {
        bool is_whole;

        if (!answer_part_is_key(&lease->peer) || lease->peer.port != 1)
            continue;

        const struct lease_source *source = join_parts(&tables->names, lease, &is_whole);
        if (source && strlen(source->name) >= APPROVAL_NAME_SIZE &&
            set_add(&with_long_name, &lease->peer.address, sizeof(struct ip)) < 0)
            return -ENOMEM;
        if (!is_whole && is_live(lease, now))
            on_loss(context, &(struct peer){.address = lease->peer.address}, lease->claim);
    }
    complete_sources(&tables->names, &tables->names);
    complete_sources(&tables->peers, &tables->names);

    TAILQ_FOREACH(lease, &tables->peers.by_age, link)
        if (!lease->sources[0] && lease->peer.protocol != TRANSPORT_NONE && is_live(lease, now) &&
            !set_has(&with_long_name, &lease->peer.address, sizeof(struct ip)))
            on_loss(context, &lease->peer, "");
    return 0;
}
