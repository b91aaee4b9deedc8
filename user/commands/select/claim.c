#include "commands/select/claim.h"

#include "control/marks.h"
#include "datapath/guard.h"
#include "util/text.h"

enum {
    ATTACH_TRIES = 5
};

static void print_line(void *context, const char *message)
{
    (void)context;
    text_print_line(stdout, "", message);
}

const struct warning_sink claim_warnings = {.warn = print_line};

bool claim_is_by_hand(const struct cgroup *cgroup)
{
    return guard_finds_hooks(cgroup) && !marks_has(cgroup);
}

static int hold(const struct cgroup *cgroup, const struct error *why, struct error *error)
{
    const bool is_attached = guard_finds_hooks(cgroup);
    const int status = is_attached ? 0 : guard_put(cgroup, GUARD_WHOLE, error);
    struct error warning;

    if (cgroup_is_gone(cgroup))
        return 0;
    error_set(&warning, 0, "%s %s: %s", cgroup->path,
              is_attached ? "stays as it is attached" : "is held back", why->text);
    if (status == 0)
        print_line(NULL, warning.text);

    /* A daemon that was starting may have attached it just before the guard went on. */
    return status == 0 && guard_finds_hooks(cgroup) ? guard_remove(cgroup, GUARD_WHOLE, error)
                                                    : status;
}

int claim_hold(const struct cgroup *cgroup, const struct error *why, json_t *mark,
               struct error *error)
{
    const int status = marks_put(cgroup, mark, error);

    return hold(cgroup, why, error) < 0 ? -EIO : status;
}

/* The process whose name files count may end at any moment, and then another is picked. */
static int attach(struct attach_request request, struct error *error)
{
    int status = control_attach(&request, error);

    request.pid = 0;
    for (unsigned tries = 1; status < 0 && tries < ATTACH_TRIES; tries++)
        status = control_attach(&request, error);
    return status;
}

int claim_take(const struct cgroup *cgroup, const char *consumer, pid_t pid, json_t *mark,
               struct error *error)
{
    json_auto_t *owned = mark;
    const struct attach_request request = {.consumer = consumer,
                                           .cgroup = cgroup->path,
                                           .pid = pid,
                                           .replaces = true,
                                           .container = json_object_get(mark, "container"),
                                           .warnings = &claim_warnings};
    struct error why;

    if (!claim_is_by_hand(cgroup) &&
        (marks_put(cgroup, json_incref(owned), &why) < 0 || attach(request, &why) < 0))
        return hold(cgroup, &why, error);
    return cgroup_is_gone(cgroup) ? 0 : guard_remove(cgroup, GUARD_WHOLE, error);
}

int claim_give_up(json_t *mark, struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    const bool is_guard = json_object_get(mark, "guard") != NULL;
    int status = cgroup_open(json_member(mark, "cgroup"), &cgroup, error);

    marks_remove(mark);
    if (status == 0)
        status = guard_remove(&cgroup, is_guard ? GUARD_CHILDREN : GUARD_WHOLE, error);
    if (status == 0 && !is_guard)
        status = control_detach(cgroup.path, error);
    if (status == 0 || status == -ENOENT)
        return 0;
    if (cgroup.path)
        marks_put(&cgroup, json_incref(mark), &(struct error){""});
    return status;
}
