#include "control/approval/approval.h"

#include <string.h>

#include "audit/summary.h"
#include "control/approval/denials.h"
#include "control/approval/questions.h"
#include "control/approval/revision.h"
#include "control/approval/subject.h"
#include "policy/eval/outlook.h"
#include "policy/model/rules.h"
#include "proto/json/value.h"
#include "util/text.h"

#define TICK_NS (200 * NS_PER_MS)

static const struct policy *policy_of(const struct instance *instance, uint64_t cgroup_id)
{
    struct attachment_status attachment;

    return engine_get_attachment(instance->engine, cgroup_id, &attachment)
               ? attachment.consumer->policy
               : NULL;
}

static void on_miss(void *instance, uint64_t cgroup_id, const char *name, uint16_t port,
                    uint16_t client_port, bool counts)
{
    const struct policy *policy = policy_of(instance, cgroup_id);
    struct wish wish = {.cgroup_id = cgroup_id, .client_port = client_port, .counts = counts};

    if (policy && policy->asks &&
        denial_target(&(struct denial){.reason = REASON_HOST_NOT_ALLOWED,
                                       .name = name,
                                       .service = {port, PROTOCOL_TCP}},
                      &wish.target))
        questions_add(instance, &wish, &(struct error){""});
}

/* A lookup has been a question before it is a denial. What a revision ends was not attempted. */
static void on_denial(void *context, const struct audit_event *event)
{
    struct instance *instance = context;
    const struct denial denial = summary_denial(event);
    struct wish wish = {.cgroup_id = event->cgroup_id, .binary = denial.binary, .counts = true};
    struct attachment_status attachment;

    denials_add(instance, event);
    if (event->cause.layer != LAYER_DNS &&
        engine_get_attachment(instance->engine, event->cgroup_id, &attachment) &&
        attachment.consumer->policy->asks && !attachment.consumer->is_changing &&
        !(denial.name && policy_is_quiet(attachment.consumer->policy, denial.name)) &&
        denial_target(&denial, &wish.target)) {
        wish.pid = (pid_t)event->pid;
        questions_add(instance, &wish, &(struct error){""});
    }
}

static json_t *answer_why(const struct instance *instance, uint64_t cgroup_id, const char *text,
                          struct error *error)
{
    struct target target;
    const enum syntax_error flaw = text[0] ? target_parse(text, strlen(text), &target) : SYNTAX_OK;

    if (flaw != SYNTAX_OK) {
        error_set(error, 0, "%s", reason_text(reason_of_syntax(flaw))->explanation);
        return NULL;
    }
    return json_pack("{so}", "denials",
                     denials_describe(instance, cgroup_id, text[0] ? target.host.name : NULL));
}

static json_t *answer_request(struct instance *instance, uint64_t cgroup_id,
                              const struct inquiry *inquiry, struct error *error)
{
    struct subject subject;

    if (strchr(inquiry->subject, '*')) {
        error_set(error, 0, "ask for one host, and no wildcard");
        return NULL;
    }
    if (subject_parse(inquiry->subject, &subject, error) < 0)
        return NULL;

    const struct wish wish = {.cgroup_id = cgroup_id,
                              .target = subject.target,
                              .reason = inquiry->reason,
                              .counts = true};
    const int status = questions_add(instance, &wish, error);
    if (status == -EALREADY)
        return json_pack("{sb}", "allowed_now", true);
    if (status < 0)
        return NULL;

    AUTO_FREE char *line =
        denials_allow_line(instance, policy_of(instance, cgroup_id), &subject.target);
    return json_pack("{sb ss}", "watched", control_has_watchers(instance->server), "allow", line);
}

static char *on_inquiry(void *instance, uint64_t cgroup_id, const struct inquiry *inquiry)
{
    struct error error = {"this peergate does not know that command"};
    json_auto_t *answer = NULL;

    if (inquiry->kind == INQUIRY_WHY)
        answer = answer_why(instance, cgroup_id, inquiry->subject, &error);
    else if (inquiry->kind == INQUIRY_REQUEST)
        answer = answer_request(instance, cgroup_id, inquiry, &error);
    if (!answer)
        answer = json_pack("{so}", "error", json_text(error.text));
    return json_dumps(answer, JSON_COMPACT);
}

static void on_tick(int fd, short what, void *context)
{
    struct instance *instance = context;

    (void)fd, (void)what;
    revision_check_expiry(instance);
    questions_review(instance);
    denials_prune(instance);
    engine_set_watched(instance->engine, control_has_watchers(instance->server));
}

int approval_open(struct instance *instance, struct event_base *loop)
{
    TAILQ_INIT(&instance->questions.list);
    instance->tick = loop_every(loop, TICK_NS, on_tick, instance);
    if (!instance->tick)
        return -ENOMEM;
    instance->journal->on_denial = on_denial;
    instance->journal->denial_context = instance;
    engine_set_inquirer(instance->engine, (struct inquirer){on_miss, on_inquiry, instance});
    return 0;
}

void approval_close(struct instance *instance)
{
    if (!instance->tick)
        return;
    loop_cancel(&instance->tick);
    instance->journal->on_denial = NULL;
    engine_set_inquirer(instance->engine, (struct inquirer){0});
    questions_release(instance);
    denials_release(instance);
}

int approval_watch(struct instance *instance, struct control_call *call)
{
    engine_set_watched(instance->engine, true);
    control_say(call, json_pack("{ss}", "type", "watching"));
    questions_say(instance, call);
    control_watch(call);
    return 0;
}
