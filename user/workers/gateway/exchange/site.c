#include "workers/gateway/exchange/site.h"

#include <string.h>

#include "util/macros.h"
#include "workers/gateway/connection/admission.h"
#include "workers/gateway/exchange/refusal.h"

static bool lacks_host(const struct message *request)
{
    return request->is_http10 && !fields_find(&request->fields, "host");
}

/* HTTP/1.0 needs none. With ours, the server cannot choose another site than was admitted. */
static struct decision add_host(struct message *request, const struct host *host, uint16_t port)
{
    const struct target target = {.scheme = SCHEME_HTTP, .host = *host, .service.port = port};
    char authority[AUTHORITY_SIZE];

    return stage_result(
        fields_add_text(&request->fields, "Host", target_authority(&target, authority)));
}

/* As in a Host, a port that is not written is the connection's. */
static bool is_own(const struct connection *connection, const char *text, const struct target *url)
{
    const char *authority = strchr(text, '/') + 2;
    uint16_t port = connection->port;

    authority_split(authority, (size_t)(text + url->authority_end - authority), &(size_t){0},
                    &port);
    return port == connection->port && strcmp(url->host.name, connection->host.name) == 0;
}

static struct decision ask_cache(struct site *site, const struct connection *cache,
                                 const struct target *url)
{
    if (cache->is_tls || cache->plan.is_inference)
        return decision_deny(REASON_HOST_MISMATCH);

    struct connection *behind = site->behind_cache = malloc(sizeof(*behind));
    if (!behind)
        return decision_error(REASON_INTERNAL_ERROR);
    *behind = (struct connection){.attachment = cache->attachment,
                                  .id = cache->id,
                                  .orig_dst = cache->orig_dst,
                                  .actor = cache->actor,
                                  .host = url->host,
                                  .port = url->service.port,
                                  .via_forward_proxy = true};
    site->scheme = url->scheme;

    const struct decision decision = admit_proxy_target(behind);
    if (decision_passes(&decision) && !behind->is_admitted &&
        gw_lookup_begin(&behind->lookup, cache->attachment, &url->host, cache->stream) < 0)
        return decision_error(REASON_INTERNAL_ERROR);
    return decision;
}

static struct decision find_by_url(struct site *site, struct connection *connection,
                                   struct message *request, const char *text)
{
    struct decision decision = DECISION_ALLOW;
    struct target url;

    if (target_parse(text, strlen(text), &url) != SYNTAX_OK ||
        (url.scheme != SCHEME_HTTP && url.scheme != SCHEME_HTTPS))
        return decision_deny(REASON_BAD_FRAMING);
    if (!connection->is_admitted)
        decision = admit_by_peer(connection, &url.host);
    if (decision_passes(&decision) && !is_own(connection, text, &url))
        decision = ask_cache(site, connection, &url);
    if (decision_passes(&decision) && lacks_host(request))
        decision =
            add_host(request, &url.host, site->behind_cache ? url.service.port : connection->port);
    return decision_passes(&decision)
               ? stage_result(message_shorten_target(request, url.authority_end))
               : decision;
}

struct decision site_find(struct site *site, struct connection *connection, struct message *request,
                          const struct request_head *head)
{
    if (!head->is_http2 && head->target[0] != '/' && strcmp(head->target, "*") != 0)
        return find_by_url(site, connection, request, head->target);
    if (!lacks_host(request))
        return admit_by_request(connection, head);

    const struct decision decision =
        connection->is_admitted ? DECISION_ALLOW : admit_by_peer(connection, NULL);
    return decision_passes(&decision) ? add_host(request, &connection->host, connection->port)
                                      : decision;
}

bool site_is_pending(const struct site *site)
{
    return site->behind_cache && site->behind_cache->lookup.state == LOOKUP_PENDING;
}

struct decision site_admit(struct site *site)
{
    struct connection *behind = site->behind_cache;

    if (!behind)
        return DECISION_ALLOW;

    const struct decision decision =
        behind->is_admitted ? admit_again(behind, false) : admit_proxy_answer(behind);

    if (!decision_passes(&decision)) /* no later reload would renew it */
        inspection_plan_release(&behind->plan);

    /* A cache has a loopback of its own, and knows nothing of our routes. */
    if (decision_passes(&decision) &&
        (behind->plan.is_inference || address_is_loopback(&behind->address)))
        return decision_deny(REASON_HOST_MISMATCH);
    return decision;
}

void site_release(struct site *site)
{
    if (!site->behind_cache)
        return;
    gw_lookup_release(&site->behind_cache->lookup);
    inspection_plan_release(&site->behind_cache->plan);
    free(take_pointer(&site->behind_cache));
}
