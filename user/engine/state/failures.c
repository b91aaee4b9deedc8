#include "engine/state/failures.h"

/* A workload may be able to bring the same failure about again and again. */
#define REPEAT_PAUSE_NS NS_PER_SECOND

static void send_event(const struct attachment *attachment)
{
    attachment_report(attachment, event_make(attachment->consumer->policy, LAYER_CONNECT,
                                             VERDICT_ERROR, REASON_INTERNAL_ERROR));
}

void failure_report(struct engine *engine, const struct attachment *attachment, int status,
                    const char *what)
{
    struct error error;

    if (status >= 0)
        return;
    if (what != engine->last_failure.what ||
        clock_now() > engine->last_failure.time + REPEAT_PAUSE_NS) {
        engine->last_failure.what = what;
        engine->last_failure.time = clock_now();
        error_system(&error, status, "%s%scannot %s", attachment ? attachment->cgroup.path : "",
                     attachment ? ": " : "", what);
        error_print(&error, 0);
    }
    if (attachment)
        send_event(attachment);
    for (const struct attachment *at = NULL; !attachment && (at = engine_next(engine, at));)
        send_event(at);
}

/* The resolver vouches for approvals, so only address rules rest on the kernel's classes. */
static bool relies_on_classes(const struct attachment *attachment)
{
    return attachment->config.mode == HOOK_ENFORCE && attachment->config.rule_set != 0;
}

struct attachment_config attachment_hook_config(const struct attachment *attachment)
{
    struct attachment_config config = attachment->config;

    if (attachment->is_blocked ||
        (attachment->engine->classes_are_stale && relies_on_classes(attachment)))
        config.mode = HOOK_BLOCK;
    return config;
}

int attachment_write_config(struct attachment *attachment)
{
    const int status = attachment->engine->ops->configure(attachment);

    attachment->config_is_stale = status < 0;
    return status;
}

static void write_or_report(struct attachment *attachment)
{
    if (attachment->is_enforced)
        failure_report(attachment->engine, attachment, attachment_write_config(attachment),
                       "configure the hooks");
}

void attachment_block(struct attachment *attachment)
{
    struct error notice;

    if (attachment->is_blocked)
        return;
    attachment->is_blocked = attachment->is_outdated = true;
    error_set(&notice, 0, "%s: all of its traffic is refused until the next reload",
              attachment->cgroup.path);
    error_print(&notice, 0);
    write_or_report(attachment);
}

int failures_write_classes(struct engine *engine)
{
    const int status = engine->ops->write_classes(engine);

    if (engine->classes_are_stale == (status < 0))
        return status;
    engine->classes_are_stale = status < 0;
    for (struct attachment *at = NULL; (at = engine_next(engine, at));)
        if (relies_on_classes(at))
            write_or_report(at);
    return status;
}

void failures_retry(struct engine *engine)
{
    if (engine->classes_are_stale)
        failure_report(engine, NULL, failures_write_classes(engine),
                       "give the host's addresses to the kernel");
    for (struct attachment *at = NULL; (at = engine_next(engine, at));)
        if (at->config_is_stale)
            write_or_report(at);
}
