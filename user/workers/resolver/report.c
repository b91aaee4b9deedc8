#include "workers/resolver/report.h"

#include <inttypes.h>

#include "util/log.h"
#include "util/text.h"

static void report_name(struct dns_attachment *attachment, const char *name, uint16_t port,
                        const struct decision *decision)
{
    struct reporter *reporter = &attachment->ctx->worker->reporter;

    if (!reporter_wants(reporter, decision))
        return;

    struct report report = {.cgroup_id = attachment->cgroup_id, .port = port};
    text_copy(report.text, sizeof(report.text), name);
    if (attachment->ctx->asking)
        report.query = request_key(attachment->ctx->asking);
    reporter_decision(reporter, &report, attachment->policy, decision);
}

void report_lookup(struct dns_attachment *attachment, const char *name,
                   const struct decision *decision)
{
    report_name(attachment, name, 0, decision);
}

void report_records(struct dns_attachment *attachment, const char *name,
                    const struct decision *decision)
{
    if (attachment->ctx->worker->reporter.report_allowed)
        report_name(attachment, name, DNS_PORT, decision);
}

void report_loss(void *context, const struct peer *peer, const char *name)
{
    const struct dns_attachment *attachment = context;
    const struct decision decision = decision_error(REASON_APPROVAL_LOST);
    struct report report = {
        .cgroup_id = attachment->cgroup_id, .has_address = true, .address = peer_address(peer)};

    text_copy(report.text, sizeof(report.text), name);
    reporter_decision(&attachment->ctx->worker->reporter, &report, attachment->policy, &decision);
}

void report_miss(struct dns_attachment *attachment, const struct request *request)
{
    struct worker_report report = {
        .kind = REPORT_MISS,
        .miss = {.cgroup_id = attachment->cgroup_id,
                 .client_port = request->connection ? 0 : sockaddr_port(&request->route.peer),
                 .counts = request->query.type == DNS_A}};

    text_copy(report.miss.name, sizeof(report.miss.name), request->query.name);
    reporter_offer(&attachment->ctx->worker->reporter, attachment->cgroup_id, &report);
}

void report_use(struct dns_attachment *attachment)
{
    const struct report_use use = {attachment->cgroup_id,
                                   (uint32_t)attachment->leases.peers.by_peer.count,
                                   (uint32_t)attachment->leases.names.by_peer.count};

    if (memcmp(&use, &attachment->reported, sizeof(use)) != 0 &&
        reporter_offer(&attachment->ctx->worker->reporter, attachment->cgroup_id,
                       &(struct worker_report){.kind = REPORT_USE, .use = use}))
        attachment->reported = use;
}

void log_step(const char *step, const struct dns_attachment *attachment, const char *name,
              const struct decision *decision)
{
    log_debug("%s cgroup=%" PRIu64 " host=%s verdict=%s reason=%s", step, attachment->cgroup_id,
              name, verdict_name(decision->verdict), reason_text(decision->reason)->code);
}
