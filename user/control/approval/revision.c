#include "control/approval/revision.h"

#include <string.h>

#include "util/text.h"

struct revision {
    struct instance *instance;
    struct consumer next; /* once it is in force, the old one */
    struct policy_change change;
    uint64_t version; /* the consumer's, before */
    struct warning_sink warnings;
    struct completion done;
};

void revision_report(const struct instance *instance, const struct policy *policy,
                     const struct host_grant *grant, enum reason reason)
{
    struct audit_event event = event_make(
        policy, LAYER_GRANT, reason == REASON_GRANTED ? VERDICT_ALLOW : VERDICT_DENY, reason);
    struct cause *cause = &event.cause;

    cause->has_address = address_parse(grant->host, &cause->address);
    if (!cause->has_address)
        text_copy(cause->host, sizeof(cause->host), grant->host);
    cause->port = grant->port;
    cause->protocol = grant->port ? PROTOCOL_TCP : 0;
    text_copy(cause->user, sizeof(cause->user), grant->user);
    event.expires = grant->expires;
    journal_add(instance->journal, &event);
}

static void report_expired(const struct instance *instance, const struct policy *old)
{
    const int64_t now = time(NULL);

    for (size_t i = 0; i < old->grant_count; i++) {
        const struct host_grant *grant = &old->grants[i];

        if (grant->effect != EFFECT_REVOKE && grant->expires > old->as_of && grant->expires <= now)
            revision_report(instance, old, grant, REASON_GRANT_EXPIRED);
    }
}

static void on_revised(void *context, int status, const struct error *error)
{
    AUTO_FREE struct revision *revision = context;
    const struct instance *instance = revision->instance;
    struct error problem;

    if (revision->change.consumer->version != revision->version) {
        fold_flush(&instance->journal->fold); /* its events point into the old policy */
        report_expired(instance, revision->next.policy);
        if (instance->store_grants && instance->store_grants(instance->context, &problem) < 0)
            revision->warnings.warn(revision->warnings.context, problem.text);
    }
    consumer_release(&revision->next);
    revision->done.call(revision->done.context, status, error);
}

int revision_start(struct instance *instance, struct consumer *consumer, struct consumer *next,
                   struct warning_sink warnings, struct completion done, struct error *error)
{
    if (instance->check_policy &&
        instance->check_policy(instance->context, next->policy, error) < 0) {
        consumer_release(next);
        return -EPERM;
    }

    struct revision *revision = malloc(sizeof(*revision));

    if (!revision) {
        consumer_release(next);
        return error_system(error, -ENOMEM, "cannot change the policy");
    }
    *revision = (struct revision){.instance = instance,
                                  .next = *next,
                                  .change = {consumer, &revision->next},
                                  .version = consumer->version,
                                  .warnings = warnings,
                                  .done = done};
    *next = (struct consumer){0};

    const int status = engine_reload(
        instance->engine, &(struct reload_plan){.changes = &revision->change, .count = 1},
        (struct completion){on_revised, revision}, error);
    if (status < 0) {
        consumer_release(&revision->next);
        free(revision);
    }
    return status;
}

static struct consumer *find_due(const struct instance *instance)
{
    const int64_t now = time(NULL);

    for (size_t i = 0; i < instance->consumer_count; i++) {
        const int64_t expiry = instance->consumers[i]->policy->next_expiry;

        if (expiry != 0 && expiry <= now)
            return instance->consumers[i];
    }
    return NULL;
}

static void on_expired(void *context, int status, const struct error *error)
{
    struct task *task = context;
    struct instance *instance = task->context;

    if (status < 0)
        error_print(error, 0);
    task_end(task, status, error);
    if (status == 0)
        revision_check_expiry(instance);
}

static int start_expiry(struct task *task, struct error *error)
{
    struct instance *instance = task->context;
    struct consumer *due = find_due(instance);
    struct consumer next;

    if (!due)
        return 0;

    const int status =
        consumer_revise(due, due->policy->grants, due->policy->grant_count, &next, error);
    return status < 0 ? status
                      : task_await(revision_start(instance, due, &next, warn_on_stderr,
                                                  (struct completion){on_expired, task}, error));
}

void revision_check_expiry(struct instance *instance)
{
    if (find_due(instance))
        tasks_add(instance->tasks, TASK_RELOAD, NULL, NULL, start_expiry, instance,
                  &(struct error){""});
}
