#include "workers/resolver/serve.h"

#include <string.h>
#include <sys/param.h>

#include "workers/resolver/answer_filter.h"
#include "workers/resolver/name_filter.h"
#include "workers/resolver/report.h"

enum {
    CAUGHT_TTL = 5,  /* short, since a reload may give the name an entry */
    PARTIAL_TTL = 5, /* likewise, since the family that failed may work the next time */
};

/* NXDOMAIN and not REFUSED, on which some clients give up the rest of their search list. */
static struct dns_reply refusal(enum reason reason)
{
    const bool passing = reason == REASON_DNS_ERROR || reason == REASON_QUOTA_EXCEEDED ||
                         reason == REASON_INTERNAL_ERROR;

    return (struct dns_reply){.rcode = passing ? DNS_SERVFAIL : DNS_NXDOMAIN,
                              .error = reason_text(reason)->code};
}

/* An AAAA that failed is empty, because musl drops a good A answer beside a SERVFAIL. */
static struct dns_reply answer_from(const struct resolution *resolution, uint16_t type,
                                    uint32_t ttl)
{
    if (type == DNS_A && resolution->failed_type == DNS_A)
        return refusal(REASON_DNS_ERROR);
    return (struct dns_reply){.rcode = resolution->exists ? DNS_NOERROR : DNS_NXDOMAIN,
                              .records = resolution_section(resolution, type),
                              .ttl = ttl};
}

/* HTTPS and SVCB records carry addresses that would go around the classifier. */
static bool is_answered_empty(const struct dns_attachment *attachment, uint16_t type)
{
    return type == DNS_HTTPS || type == DNS_SVCB || type == DNS_ANY ||
           (type == DNS_AAAA && !attachment->policy->dns.ipv6);
}

static struct lookup_question question_for(const struct dns_attachment *attachment,
                                           const char *name, uint16_t type)
{
    if (type == DNS_A || type == DNS_AAAA)
        return (struct lookup_question){.name = name,
                                        .type = DNS_A,
                                        .with_ipv6 = attachment->policy->dns.ipv6,
                                        .needs_ipv6 = type == DNS_AAAA};
    return (struct lookup_question){.name = name, .type = type};
}

static struct decision fail(struct dns_attachment *attachment, const char *name,
                            struct decision decision)
{
    log_step("answer", attachment, name, &decision);
    report_lookup(attachment, name, &decision);
    return decision;
}

static void send_reply(const struct dns_attachment *attachment, const struct request *request,
                       const struct dns_reply *reply)
{
    histogram_count(&attachment->ctx->worker->reporter.latency, clock_now() - request->received);
    request_reply(request, reply);
}

/* From the cache, or else from upstream. Returns false if the request now waits for that. */
static bool forward(struct dns_attachment *attachment, const struct request *request, uint64_t now,
                    struct dns_reply *reply)
{
    const struct dns_query *query = &request->query;
    const struct lookup_question question = question_for(attachment, query->name, query->type);
    const struct cache_entry *cached =
        question.type == DNS_A ? cache_get(&attachment->answers, query->name, now) : NULL;

    if (cached) {
        *reply = answer_from(cached->value, query->type,
                             (uint32_t)((cached->expires - now) / NS_PER_SECOND));
        return true;
    }

    const int status = jobs_add(&attachment->jobs, &question, request);
    if (status == 0)
        return false;

    const struct decision decision = status == -EDQUOT ? decision_deny(REASON_QUOTA_EXCEEDED)
                                                       : decision_error(REASON_INTERNAL_ERROR);
    *reply = refusal(fail(attachment, query->name, decision).reason);
    return true;
}

static void answer_query(struct dns_attachment *attachment, const struct request *request)
{
    const struct dns_query *query = &request->query;
    const uint64_t now = clock_now();
    const struct name_result name = name_filter(attachment, query->name, query->type, now);
    struct dns_reply reply = {0};

    switch (name.action) {
    case NAME_REFUSE:
        reply = refusal(name.reason);
        break;
    case NAME_ANSWER_EMPTY:
        break;
    case NAME_ANSWER_LOCALHOST:
        reply.records = reply_localhost(query->type);
        break;
    case NAME_ANSWER_PLACEHOLDER:
        reply = (struct dns_reply){.records = reply_placeholder(query->type), .ttl = CAUGHT_TTL};
        break;
    case NAME_FORWARD:
        if (!is_answered_empty(attachment, query->type) &&
            !forward(attachment, request, now, &reply))
            return;
    }
    send_reply(attachment, request, &reply);
}

void serve_without_asking(void *context, const struct request *request)
{
    struct dns_attachment *attachment = context;

    attachment->ctx->asking = request;
    answer_query(attachment, request);
    attachment->ctx->asking = NULL;
}

void serve_request(void *context, const struct request *request)
{
    struct dns_attachment *attachment = context;
    const bool asks = name_filter_asks(attachment, request->query.name);
    const bool waits = asks && waits_add(&attachment->waits, request);

    if (asks)
        report_miss(attachment, request);
    if (!waits)
        serve_without_asking(attachment, request);
}

static void judge_trial(struct dns_attachment *attachment, struct answer answer)
{
    const struct flow flow = {.own = &attachment->ctx->worker->own,
                              .name = answer.name,
                              .answer = &answer,
                              .service = {attachment->trial.of.port, PROTOCOL_TCP}};

    attachment->trial.reason = evaluate_decision(attachment->policy, &flow).reason;
}

static uint32_t seconds_to_cache(const struct resolution *resolution)
{
    if (resolution->address_count == 0 || resolution->failed_type == DNS_A)
        return 0;
    return resolution->failed_type ? MIN(resolution->ttl, PARTIAL_TTL) : resolution->ttl;
}

void serve_result(void *context, const struct lookup_question *question,
                  struct resolution *resolution, const struct waiters *waiters, bool priming)
{
    struct dns_attachment *attachment = context;
    const bool asked = !SLIST_EMPTY(waiters);
    const enum lease_term term = asked || priming ? TERM_ANSWER : TERM_RENEWAL;
    const uint64_t now = clock_now();

    /* Clients that share a lookup get one event, which names one of them. */
    attachment->ctx->asking = asked ? &SLIST_FIRST(waiters)->request : NULL;

    const struct decision decision =
        resolution ? answer_filter(attachment, question, resolution, term, asked, now)
                   : decision_error(REASON_DNS_ERROR);
    const struct waiter *waiter;

    if (resolution && priming && strcmp(question->name, attachment->trial.of.name) == 0)
        judge_trial(attachment, resolution_answer(resolution, question->name));
    if (!resolution && asked)
        fail(attachment, question->name, decision);
    attachment->ctx->asking = NULL;

    SLIST_FOREACH(waiter, waiters, link) {
        const struct dns_reply reply =
            decision_passes(&decision)
                ? answer_from(resolution, waiter->request.query.type, resolution->ttl)
                : refusal(decision.reason);

        send_reply(attachment, &waiter->request, &reply);
    }

    if (decision_passes(&decision) && term == TERM_ANSWER && seconds_to_cache(resolution) > 0)
        cache_put(&attachment->answers, question->name, resolution, resolution_weight(resolution),
                  now + seconds_to_cache(resolution) * NS_PER_SECOND);
    else
        resolution_free(resolution);
}

static void look_up_in_background(struct dns_attachment *attachment, const char *name, bool priming)
{
    /* A renewal is in no hurry, and would let the addresses of a late AAAA expire. */
    const struct lookup_question question =
        question_for(attachment, name, priming ? DNS_A : DNS_AAAA);

    if (name_filter_forwards(attachment, name))
        jobs_add_background(&attachment->jobs, &question, priming);
}

void serve_renewal(void *context, const char *name)
{
    look_up_in_background(context, name, false);
}

void serve_priming(void *context)
{
    struct dns_attachment *attachment = context;

    for (size_t i = 0; i < attachment->policy->endpoint_count; i++) {
        const struct pattern *host = &attachment->policy->endpoints[i].host;

        if (host->kind == PATTERN_NAME && !hosts_find(&attachment->network->hosts, host->text))
            look_up_in_background(attachment, host->text, true);
    }
}

void serve_trial(struct dns_attachment *attachment, const struct msg_prime *msg)
{
    const struct hosts_entry *listed = hosts_find(&attachment->network->hosts, msg->name);

    attachment->trial.of = *msg;
    attachment->trial.reason = REASON_DNS_ERROR;
    if (listed)
        judge_trial(attachment, (struct answer){.name = msg->name, .addresses = listed->addresses});
    else
        look_up_in_background(attachment, msg->name, true);
}
