#include "commands/learn/learned_policy.h"

#include <inttypes.h>
#include <string.h>

#include "policy/eval/evaluate.h"
#include "policy/eval/safeguards.h"
#include "policy/load/bounds.h"
#include "policy/model/rules.h"
#include "util/text.h"

enum {
    MAX_UNRESOLVED = 20 /* of the names that gave no address, those that get a note */
};

struct address_use {
    SLIST_ENTRY(address_use) link;
    const struct use *use;
};

/* The distinct uses of all hosts that have one address. */
struct address_uses {
    struct table_node node;
    SLIST_HEAD(, address_use) list;
};

struct learner {
    const struct observations *observations;
    const struct policy *base;
    struct learned_policy *learned;
    struct table uses_by_address;
    struct set noted_uses;
    struct arena arena;
    struct string_list unresolved;
};

static void learner_release(struct learner *learner)
{
    table_release(&learner->uses_by_address);
    set_release(&learner->noted_uses);
    arena_release(&learner->arena);
    string_list_release(&learner->unresolved);
}

void learned_policy_release(struct learned_policy *learned)
{
    array_release(&learned->needs);
    string_list_release(&learned->presets);
    string_list_release(&learned->notes);
    *learned = (struct learned_policy){0};
}

/* Did it pass an `l7` that only audits, as it will again? */
static bool passed_rules(const struct policy *base, const struct cause *cause,
                         const struct denial *denial)
{
    if (cause->verdict != VERDICT_AUDIT || !denial->method || !denial->address)
        return false;

    CLEANUP(evaluation_release)
    struct evaluation evaluation = evaluate(base, &(struct flow){.name = denial->name,
                                                                 .address = denial->address,
                                                                 .service = denial->service});
    for (size_t i = 0; i < evaluation.plan.inspector_count; i++)
        if (evaluation.plan.inspectors[i]->l7->audit)
            return true;
    return false;
}

/* The written policy keeps its mode, and so may not refuse what was not added to it. */
static const char *heading_for(const struct policy *base, const struct cause *cause,
                               const struct denial *denial)
{
    if (evaluate_mode_passes(base->written_mode, denial->reason, denial->address))
        return "Open until the mode is enforce";
    return passed_rules(base, cause, denial) ? "Open until enforcement_mode is enforce"
                                             : "Left closed";
}

static int note_closed(struct learner *learner, const struct audit_event *event, const char *why)
{
    const struct cause *cause = &event->cause;
    const struct denial denial = summary_denial(event);
    char subject[SUBJECT_SIZE];
    struct advice advice;

    if (summary_is_quiet(learner->base, cause))
        return 0;
    advice_for(learner->base, &denial, &advice);
    return string_list_add(
        &learner->learned->notes, "%s: %s%s%s%s%s (%s); %s%s%s",
        heading_for(learner->base, cause, &denial), cause->method, cause->method[0] ? " " : "",
        event_subject(cause, subject, sizeof(subject)), cause->binary[0] ? " by " : "",
        cause->binary, reason_text(cause->reason)->code, why ? why : advice.action,
        !why && advice.yaml[0] ? ":\n" : "", why ? "" : advice.yaml);
}

static int leave_closed(struct learner *learner, const struct need *need, enum reason reason,
                        const char *why)
{
    struct cause cause = {.layer = LAYER_CONNECT,
                          .reason = reason,
                          .address = need->to->addresses[0],
                          .has_address = need->to->address_count > 0,
                          .port = need->service.port,
                          .protocol = need->service.protocol};

    text_copy(cause.host, sizeof(cause.host), need->to->is_literal ? "" : need->to->host);
    text_copy(cause.binary, sizeof(cause.binary), need->binary);
    return note_closed(learner, &(struct audit_event){.cause = cause}, why);
}

static bool may_look_up(const struct policy *base, const char *name)
{
    return evaluate_name(base, name).decision.verdict == VERDICT_ALLOW;
}

/* It borrows from both. */
static struct flow flow_of(const struct need *need, struct answer *answer)
{
    const struct observation *to = need->to;

    *answer = (struct answer){.name = to->host, .addresses = {to->addresses, to->address_count}};
    if (to->is_literal)
        return (struct flow){.address = to->addresses, .service = need->service};
    return (struct flow){.name = to->host,
                         .answer = to->address_count > 0 ? answer : NULL,
                         .service = need->service};
}

static bool was_refused(const struct observations *observations, const char *name)
{
    for (const struct audit_event *at = NULL;
         (at = summary_next(&observations->refusals, NULL, at));)
        if (strcmp(at->cause.host, name) == 0)
            return true;
    return false;
}

static int consider(struct learner *learner, const struct need *need, bool binary_was_refused)
{
    const struct policy *base = learner->base;
    struct answer answer;
    const struct flow flow = flow_of(need, &answer);
    const bool is_allowed =
        (flow.name && need->service.port == DNS_PORT && may_look_up(base, flow.name)) ||
        evaluate_decision(base, &flow).verdict == VERDICT_ALLOW;

    if ((is_allowed && !binary_was_refused) || (flow.name && policy_is_quiet(base, flow.name)))
        return 0;

    const struct decision if_listed = evaluate_if_listed(base, &flow);
    /* The note on a refused connection says more than one on its lookup. */
    if (if_listed.verdict != VERDICT_ALLOW)
        return need->service.port == DNS_PORT && was_refused(learner->observations, need->to->host)
                   ? 0
                   : leave_closed(learner, need, if_listed.reason, NULL);
    /* The gateway refused it, since a bare address may be that of an inspected host. */
    if (base->mode == MODE_LEARN && !flow.name && policy_inspects_port(base, need->service.port))
        return leave_closed(learner, need, REASON_PEER_NOT_APPROVED, NULL);
    if (denial_is_of_proxy(
            base,
            &(struct denial){.name = flow.name, .address = flow.address, .service = need->service}))
        return leave_closed(learner, need,
                            flow.name ? REASON_HOST_NOT_ALLOWED : REASON_PEER_NOT_APPROVED, NULL);
    if (learner->observations->with_binaries && need->service.port != DNS_PORT &&
        !binary_names_one_file(need->binary))
        return leave_closed(learner, need, REASON_BINARY_NOT_ALLOWED,
                            "no rule can name exactly this executable");
    return array_append(&learner->learned->needs, need, sizeof(*need));
}

static struct address_uses *uses_at(const struct learner *learner, const struct address *address)
{
    return (struct address_uses *)table_find(&learner->uses_by_address, address, sizeof(*address));
}

static int note_use(struct learner *learner, const struct address *address, const struct use *use)
{
    char text[ADDRESS_TEXT_SIZE];
    AUTO_FREE char *key = text_format("%s %u %d %d %d %s", address_format(address, text),
                                      use->service.port, use->service.protocol,
                                      use->binary_was_refused, use->is_by_address, use->binary);
    const int is_new = key ? set_add(&learner->noted_uses, key, strlen(key)) : -ENOMEM;
    struct address_uses *uses = uses_at(learner, address);

    if (is_new <= 0)
        return is_new;
    if (!uses &&
        (!(uses = arena_alloc(&learner->arena, 1, sizeof(*uses))) ||
         table_insert(&learner->uses_by_address, &uses->node, address, sizeof(*address)) < 0))
        return -ENOMEM;

    struct address_use *item = arena_alloc(&learner->arena, 1, sizeof(*item));
    if (!item)
        return -ENOMEM;
    item->use = use;
    SLIST_INSERT_HEAD(&uses->list, item, link);
    return 0;
}

static int consider_own_uses(struct learner *learner, const struct observation *host)
{
    const struct use *use;
    int status = 0;

    SLIST_FOREACH(use, &host->uses, link) {
        if (status == 0)
            status = consider(learner, &(struct need){host, use->service, use->binary},
                              use->binary_was_refused);
        for (size_t i = 0; status == 0 && i < host->address_count; i++)
            status = note_use(learner, &host->addresses[i], use);
    }
    return status;
}

/* A name with uses of its own gains none that the watched policy would have refused it. */
static int consider_shared_use(struct learner *learner, const struct observation *name,
                               const struct use *use)
{
    const struct need need = {name, use->service, use->binary};
    struct answer answer;
    const struct flow flow = flow_of(&need, &answer);
    const struct decision watched = evaluate_decision(learner->base, &flow);

    return SLIST_EMPTY(&name->uses) || (use->is_by_address && decision_passes(&watched))
               ? consider(learner, &need, use->binary_was_refused)
               : 0;
}

/* A connection's event has one of the names of its address, and it may have been for any of them.
 */
static int consider_name(struct learner *learner, const struct observation *name)
{
    bool was_reached = false;
    int status = 0;

    for (size_t i = 0; i < name->address_count; i++) {
        const struct address_uses *uses = uses_at(learner, &name->addresses[i]);

        was_reached |= uses != NULL;
        for (const struct address_use *at = uses ? SLIST_FIRST(&uses->list) : NULL;
             status == 0 && at; at = SLIST_NEXT(at, link))
            status = consider_shared_use(learner, name, at->use);
    }
    if (was_reached || !SLIST_EMPTY(&name->uses))
        return status;
    if (name->address_count > 0 || name->has_records)
        return consider(learner, &(struct need){name, {DNS_PORT, PROTOCOL_TCP}, ""}, false);
    return may_look_up(learner->base, name->host)
               ? 0
               : string_list_add(&learner->unresolved, "%s", name->host);
}

static int consider_all(struct learner *learner)
{
    const struct observation *at = NULL;
    int status = 0;

    while (status == 0 && (at = observations_next(learner->observations, at)))
        status = consider_own_uses(learner, at);
    while (status == 0 && (at = observations_next(learner->observations, at)))
        if (!at->is_literal)
            status = consider_name(learner, at);
    return status;
}

static int compare_needs(const void *left, const void *right)
{
    const struct need *a = left;
    const struct need *b = right;
    const int orders[] = {strcmp(a->binary, b->binary), a->to->is_literal - b->to->is_literal,
                          strcmp(a->to->host, b->to->host),
                          (int)a->service.protocol - (int)b->service.protocol,
                          a->service.port - b->service.port};

    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

/* Sorts them, drops repeats, and gives up those for which the policy has no entry to spare. */
static int settle_needs(struct learner *learner)
{
    struct array *all = &learner->learned->needs;
    struct need *needs = all->items;
    size_t groups = 0;
    size_t kept = 0;
    int status = 0;

    for (size_t i = 0; i < learner->base->entry_count; i++)
        groups += learner->base->entries[i].binary_group != GROUP_ALL;
    if (all->count > 0)
        qsort(needs, all->count, sizeof(*needs), compare_needs);

    for (size_t i = 0; status == 0 && i < all->count; i++) {
        if (kept > 0 && compare_needs(&needs[i], &needs[kept - 1]) == 0)
            continue;
        groups += strcmp(needs[i].binary, kept > 0 ? needs[kept - 1].binary : "") != 0;
        if (groups > LIMIT_BINARY_GROUPS)
            status = leave_closed(learner, &needs[i], REASON_BINARY_NOT_ALLOWED,
                                  "too many entries have binaries, so join some by hand");
        else
            needs[kept++] = needs[i];
    }
    all->count = kept;
    return status;
}

static int note_refusals(struct learner *learner)
{
    const struct summary *refusals = &learner->observations->refusals;
    const uint64_t unknown = refusals->uncounted + refusals->lost + refusals->allowed_lost;
    int status = 0;

    for (const struct audit_event *at = NULL;
         status == 0 && (at = summary_next(refusals, NULL, at));)
        status = note_closed(learner, at, NULL);
    if (status == 0 && unknown > 0)
        status =
            string_list_add(&learner->learned->notes,
                            "Unknown: %" PRIu64 " events were lost, or too many to list", unknown);
    return status;
}

/* Is it another name that was seen, with a search domain after it? */
static bool is_expansion(const struct observations *observations, const char *name)
{
    for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
        if (table_find(&observations->hosts, name, (size_t)(dot - name)))
            return true;
    return false;
}

static int note_unresolved(struct learner *learner)
{
    struct string_list *names = &learner->unresolved;
    size_t count = 0;
    int status = 0;

    string_list_sort_unique(names);
    for (size_t i = 0; status == 0 && i < names->count; i++)
        if (!is_expansion(learner->observations, names->items[i]) && count++ < MAX_UNRESOLVED)
            status =
                string_list_add(&learner->learned->notes,
                                "Left out: %s was looked up, and gave no address", names->items[i]);
    if (status == 0 && count > MAX_UNRESOLVED)
        status = string_list_add(&learner->learned->notes, "Left out: %zu more such names",
                                 count - MAX_UNRESOLVED);
    return status;
}

int learned_policy_derive(const struct observations *observations, const struct policy *base,
                          struct learned_policy *learned)
{
    CLEANUP(learner_release)
    struct learner learner = {.observations = observations, .base = base, .learned = learned};
    int status = observations->out_of_memory ? -ENOMEM : consider_all(&learner);

    if (status == 0)
        status = settle_needs(&learner);
    if (status == 0)
        status = note_refusals(&learner);
    if (status == 0)
        status = requests_add_notes(&observations->requests, &learned->notes);
    string_list_sort_unique(&learned->notes);
    learned->left_closed = learned->notes.count;
    return status < 0 ? status : note_unresolved(&learner);
}
