#include "commands/learn/observations.h"

#include <string.h>

#include "policy/eval/evaluate.h"
#include "util/macros.h"
#include "util/text.h"

void observations_init(struct observations *observations, bool with_binaries)
{
    *observations = (struct observations){.with_binaries = with_binaries,
                                          .requests.with_binaries = with_binaries};
    summary_init(&observations->refusals);
}

void observations_release(struct observations *observations)
{
    table_release(&observations->hosts);
    set_release(&observations->uses);
    arena_release(&observations->arena);
    requests_release(&observations->requests);
    summary_release(&observations->refusals);
}

const struct observation *observations_next(const struct observations *observations,
                                            const struct observation *at)
{
    return (const struct observation *)table_next(&observations->hosts, at ? &at->node : NULL);
}

/* Did it pass, with at most a missing endpoint against it? */
static bool is_learnable(const struct observations *observations, const struct cause *cause)
{
    if (cause->verdict != VERDICT_ALLOW && cause->verdict != VERDICT_AUDIT)
        return false;

    switch (cause->reason) {
    case REASON_ALLOWED:
    case REASON_HOST_NOT_ALLOWED:
    case REASON_PORT_FORBIDDEN:
    case REASON_PROTOCOL_FORBIDDEN:
    case REASON_PEER_NOT_APPROVED:
    case REASON_APPROVAL_EXPIRED:
    case REASON_NON_GLOBAL_ADDRESS:
        return true;
    case REASON_BINARY_NOT_ALLOWED:
        return observations->with_binaries;
    default:
        return false;
    }
}

static struct observation *find(const struct observations *observations, const char *host)
{
    return (struct observation *)table_find(&observations->hosts, host, strlen(host));
}

static struct observation *add_host(struct observations *observations, const char *host,
                                    bool is_literal)
{
    const size_t length = strlen(host);
    struct observation *observation =
        arena_alloc(&observations->arena, 1, sizeof(*observation) + length + 1);

    if (!observation)
        return NULL;
    observation->is_literal = is_literal;
    memcpy(observation->host, host, length + 1);
    return table_insert(&observations->hosts, &observation->node, observation->host, length) < 0
               ? NULL
               : observation;
}

static void add_address(struct observation *observation, const struct address *address)
{
    struct address *kept = observation->addresses;
    struct address last = *address;

    if (address_list_has(&(struct address_list){kept, observation->address_count}, address))
        return;
    if (observation->address_count > 0 && classify_address(address)->kind != ADDRESS_GLOBAL &&
        classify_address(&kept[0])->kind == ADDRESS_GLOBAL) {
        last = kept[0];
        kept[0] = *address;
    }
    if (observation->address_count < OBSERVATION_ADDRESSES)
        kept[observation->address_count++] = last;
}

static int add_use(struct observations *observations, struct observation *observation,
                   const struct cause *cause)
{
    const char *binary = observations->with_binaries ? cause->binary : "";
    const bool refused = cause->reason == REASON_BINARY_NOT_ALLOWED;
    const bool is_by_address = cause->layer == LAYER_CONNECT && !observation->is_literal;
    char key[sizeof(cause->host) + sizeof(cause->binary) + 32];
    const int length = snprintf(key, sizeof(key), "%s %u %d %d %d %s", observation->host,
                                cause->port, cause->protocol, refused, is_by_address, binary);
    const int is_new = set_add(&observations->uses, key, (size_t)length);

    if (is_new <= 0)
        return is_new;

    struct use *use = arena_alloc(&observations->arena, 1, sizeof(*use) + strlen(binary) + 1);
    if (!use)
        return -ENOMEM;
    use->service = (struct service){cause->port, cause->protocol};
    use->binary_was_refused = refused;
    use->is_by_address = is_by_address;
    memcpy(use->binary, binary, strlen(binary) + 1);
    SLIST_INSERT_HEAD(&observation->uses, use, link);
    return 0;
}

static void refuse(struct observations *observations, const struct audit_event *event,
                   enum reason reason)
{
    struct audit_event refusal = *event;

    refusal.cause.reason = reason;
    refusal.rule = (struct location){0}; /* its lines are about to move */
    summary_add(&observations->refusals, &refusal);
}

void observations_add(struct observations *observations, const struct audit_event *event)
{
    const struct cause *cause = &event->cause;
    const bool is_literal = !cause->host[0];
    struct address address = classify_unwrap(&cause->address);
    char literal[ADDRESS_TEXT_SIZE];

    if (cause->layer == LAYER_FILE || cause->layer == LAYER_GRANT ||
        requests_add(&observations->requests, event))
        return;
    if (!is_learnable(observations, cause) ||
        (is_literal && (!cause->has_address || !cause->port))) {
        if (cause->verdict != VERDICT_ERROR || cause->reason == REASON_EVENTS_LOST)
            refuse(observations, event, cause->reason);
        return;
    }
    /* A model call goes to the owner's route, and not to the name that it asked for. */
    if (cause->route[0] || (cause->has_address && address_equal(&address, &inference_address)))
        return;
    if (is_literal)
        address = address_as_dialled(&address);

    const char *host = is_literal ? address_format(&address, literal) : cause->host;
    struct observation *observation = find(observations, host);
    if (!observation && !is_literal && name_validate(host) != SYNTAX_OK) {
        refuse(observations, event, REASON_INVALID_HOST);
        return;
    }
    if (!observation)
        observation = add_host(observations, host, is_literal);
    if (observation && cause->has_address)
        add_address(observation, &address);
    if (observation && cause->layer == LAYER_DNS)
        observation->has_records |= cause->port != 0;
    else if (!observation || (cause->port != 0 && add_use(observations, observation, cause) < 0))
        observations->out_of_memory = true;
}
