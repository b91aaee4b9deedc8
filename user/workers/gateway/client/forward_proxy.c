#include "workers/gateway/client/forward_proxy.h"

#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

#include "policy/eval/evaluate.h"
#include "policy/eval/outlook.h"
#include "policy/model/rules.h"
#include "util/text.h"
#include "workers/gateway/base/bounds.h"
#include "workers/gateway/client/client_h1.h"
#include "workers/gateway/connection/admission.h"
#include "workers/gateway/connection/report.h"
#include "workers/gateway/exchange/refusal.h"

static bool has_token(const struct connection *connection, const char *credentials)
{
    const char *expected = connection->attachment->gateway->proxy_credentials;
    const size_t scheme = strlen("Basic ");

    return expected[0] && strncasecmp(credentials, "Basic ", scheme) == 0 &&
           strlen(credentials + scheme) == strlen(expected) &&
           CRYPTO_memcmp(credentials + scheme, expected, strlen(expected)) == 0;
}

/* Only the command's connections pass the hooks. Java and Chromium send no credentials. */
static bool is_authorized(const struct connection *connection, const char *credentials)
{
    return credentials ? has_token(connection, credentials) : connection->orig_dst.peer.port != 0;
}

static bool is_connect(const struct message *request)
{
    return strcmp(message_method(request), "CONNECT") == 0;
}

static struct decision read_target(struct connection *connection, struct message *request)
{
    const char *text = fields_find(&request->start, ":path");
    struct target target;

    if (text[0] == '/')
        return decision_deny(REASON_BAD_FRAMING);

    const enum syntax_error flaw = target_parse(text, strlen(text), &target);
    if (flaw != SYNTAX_OK)
        return decision_deny(reason_of_syntax(flaw));
    if (target.scheme != (is_connect(request) ? SCHEME_NONE : SCHEME_HTTP))
        return decision_deny(REASON_SCHEME_FORBIDDEN);

    fields_remove(&request->fields, "proxy-authorization");

    const int status =
        is_connect(request) ? 0 : message_shorten_target(request, target.authority_end);
    if (status < 0)
        return refusal_of_error(status);
    connection->host = target.host;
    connection->port = target.service.port;
    return DECISION_ALLOW;
}

static struct decision admit_target(struct connection *connection)
{
    const struct decision decision = admit_proxy_target(connection);

    if (decision_passes(&decision) && !connection->is_admitted &&
        gw_lookup_begin(&connection->lookup, connection->attachment, &connection->host,
                        connection->stream) < 0)
        return decision_error(REASON_INTERNAL_ERROR);
    return decision;
}

/* As a lookup does under --ask, a request waits a while if a grant could open its name. */
static bool waits_for_owner(struct client *client)
{
    const struct connection *connection = &client->connection;
    const struct policy *policy = connection_policy(connection);
    const struct target target = {.host = connection->host,
                                  .service = {connection->port, PROTOCOL_TCP}};
    struct worker_report report = {
        .kind = REPORT_MISS,
        .miss = {.cgroup_id = connection->attachment->cgroup_id, .port = connection->port}};

    if (!policy->asks || target.host.is_address || policy_is_quiet(policy, target.host.name) ||
        evaluate_name(policy, target.host.name).decision.verdict != VERDICT_DENY ||
        grant_outlook(policy, &connection->attachment->gateway->worker->own, &target,
                      &(struct advice){0}) != OUTLOOK_MISSING)
        return false;
    if (client->held_until)
        return connection->now < client->held_until;
    client->held_until = connection->now + OWNER_TIMEOUT_NS;
    text_copy(report.miss.name, sizeof(report.miss.name), target.host.name);
    return reporter_offer(&connection->attachment->gateway->worker->reporter,
                          connection->attachment->cgroup_id, &report);
}

static void take_request(struct client *client, struct exchange *exchange)
{
    struct connection *connection = &client->connection;
    struct message *request = &exchange->request;
    const char *credentials = fields_find(&request->fields, "proxy-authorization");
    struct decision decision = decision_deny(REASON_PROXY_TOKEN_INVALID);

    if (request->error != 0)
        decision = refusal_of_error(request->error);
    else if (client->held_until)
        decision = DECISION_ALLOW;
    else if (is_authorized(connection, credentials))
        decision = read_target(connection, request);
    if (decision_passes(&decision) && waits_for_owner(client))
        return;
    client->held_until = 0;
    if (decision_passes(&decision))
        decision = admit_target(connection);
    if (decision_passes(&decision))
        return;
    exchange_refuse(exchange, decision);
    client_enter(client, PHASE_HTTP);
}

static void accept_connect(struct client *client, const struct decision *decision)
{
    struct connection *connection = &client->connection;
    const bool is_inspected = inspection_plan_reads_requests(&connection->plan);

    client_remove_exchanges(client);
    client->serves_one = false;
    if (!is_inspected && decision->verdict != VERDICT_AUDIT)
        connection_report(connection, &(struct request_labels){.method = "CONNECT"}, decision);
    if (evbuffer_add_printf(connection->stream->output,
                            "HTTP/1.1 200 Connection established\r\n\r\n") < 0)
        stream_set_out_of_memory(connection->stream);
    stream_flush(connection->stream); /* before TLS takes the output over */
    client_enter(client, is_inspected || connection->plan.checks_name ? PHASE_SNIFF : PHASE_TUNNEL);
}

static void finish_admission(struct client *client, struct exchange *exchange)
{
    struct connection *connection = &client->connection;
    const struct decision decision =
        connection->is_admitted ? admit_again(connection, false) : admit_proxy_answer(connection);

    gw_lookup_release(&connection->lookup);
    if (decision.verdict == VERDICT_AUDIT)
        connection_report(connection, NULL, &decision);
    if (!decision_passes(&decision))
        exchange_refuse(exchange, decision);
    if (decision_passes(&decision) && is_connect(&exchange->request))
        accept_connect(client, &decision);
    else
        client_enter(client, PHASE_HTTP);
}

bool forward_proxy_step(struct client *client)
{
    const struct connection *connection = &client->connection;
    const bool moved = client_h1_receive(client);
    struct exchange *exchange = TAILQ_FIRST(&client->exchanges);

    if (!exchange || client->phase != PHASE_FORWARD_PROXY)
        return moved;
    if (connection->lookup.state == LOOKUP_UNUSED &&
        (exchange->request.has_head || exchange->request.error != 0))
        take_request(client, exchange);
    if (client->phase == PHASE_FORWARD_PROXY &&
        (connection->is_admitted || connection->lookup.state == LOOKUP_DONE))
        finish_admission(client, exchange);
    return moved;
}
