#include "commands/select/apply.h"

#include <string.h>

#include "commands/select/claim.h"
#include "commands/select/paths.h"
#include "control/marks.h"
#include "control/selection.h"
#include "integrations/oci/choice.h"
#include "integrations/oci/records.h"
#include "integrations/oci/running.h"
#include "integrations/systemd/dropin.h"
#include "integrations/systemd/generator.h"
#include "util/text.h"

struct applying {
    const json_t *selection;
    struct error problem; /* of the latest call */
    size_t failures;
};

static void note(struct applying *applying, int status)
{
    if (status < 0)
        claim_warnings.warn(NULL, applying->problem.text);
    applying->failures += status < 0;
}

static int take_unit(const struct unit *unit, const char *service, const char *consumer,
                     struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    const int status = *unit->cgroup ? cgroup_open(unit->cgroup, &cgroup, error) : -ENOENT;

    if (status < 0)
        return status == -ENOENT ? 0 : status;
    return claim_take(&cgroup, consumer, unit->pid, json_pack("{ss}", "unit", service), error);
}

static int take_service(const char *name, const char *consumer, struct error *error)
{
    struct unit service;
    int status = manager_describe(name, &service, error);

    if (status < 0 || dropin_exists(service.name))
        return status;
    status = take_unit(&service, service.name, consumer, error);
    for (char *rest = service.triggers, *trigger; status == 0 && (trigger = strsep(&rest, " "));) {
        struct unit socket;

        if (text_ends_with(trigger, ".socket") &&
            (status = manager_describe(trigger, &socket, error)) == 0)
            status = take_unit(&socket, service.name, consumer, error);
    }
    return status;
}

static void take_services(struct applying *applying, const json_t *item)
{
    CLEANUP(string_list_release) struct string_list names = {0};

    note(applying,
         manager_list("list-units", json_member(item, "pattern"), &names, &applying->problem));
    for (size_t i = 0; i < names.count; i++)
        note(applying,
             take_service(names.items[i], json_member(item, "consumer"), &applying->problem));
}

/* `mark` is NULL for one that no selector has taken so far. */
static int judge_container(const json_t *selection, json_t *record, const char *path, json_t *mark,
                           struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    struct consumer_choice choice = {0};
    struct error why;
    int status = cgroup_open(path, &cgroup, error);

    if (status < 0 || (!mark && (claim_is_by_hand(&cgroup) || marks_has(&cgroup))))
        return status == -ENOENT ? 0 : status;
    if (selection_has(selection, "label") && records_await_labels(record) &&
        (status = records_ask_labels(record, error)) < 0)
        return cgroup_is_gone(&cgroup) ? 0 : status;
    if (choice_make(selection, &(struct candidate){.record = record}, &choice, &why) < 0)
        return claim_hold(&cgroup, &why, json_pack("{sO}", "container", record), error);
    if (!choice.consumer)
        return mark ? claim_give_up(mark, error) : 0;
    return claim_take(&cgroup, choice.consumer, 0, json_pack("{sO}", "container", record), error);
}

/* One of an engine that we cannot read may be a pod's, which only its runtime can tell. */
static void take_containers(struct applying *applying)
{
    json_auto_t *running = running_list();
    json_t *record;
    size_t i;

    json_array_foreach(running, i, record)
        if (json_object_get(record, "engine"))
            note(applying,
                 judge_container(applying->selection, record, json_member(record, "cgroup"), NULL,
                                 &applying->problem));
}

static int review(const json_t *selection, json_t *mark, struct error *error)
{
    json_t *record = json_object_get(mark, "container");
    struct unit unit;

    if (record)
        return judge_container(selection, record, json_member(mark, "cgroup"), mark, error);
    if (!json_object_get(mark, "unit"))
        return paths_wants(selection, mark) ? 0 : claim_give_up(mark, error);

    /* systemd knows best, since a drop-in also reaches a service by an alias. */
    const int status = manager_describe(json_member(mark, "unit"), &unit, error);
    return status < 0 || unit.has_our_condition ? status : claim_give_up(mark, error);
}

int apply_selection(const json_t *selection, struct error *error)
{
    struct applying applying = {.selection = selection};
    json_auto_t *marks = marks_list();
    json_t *item;
    size_t i;

    /* Later starts first, so that none can slip between the two. */
    if (manager_is_running() && !generator_is_current(selection))
        note(&applying, manager_reload(&applying.problem));
    note(&applying, paths_apply(selection, &applying.problem));
    json_array_foreach(selection, i, item)
        if (selection_is(item, "unit") && manager_is_running())
            take_services(&applying, item);
    if (selection_has_containers(selection))
        take_containers(&applying);

    /* Last, so that what moves from one selector to another is never without either. */
    json_array_foreach(marks, i, item)
        note(&applying, review(selection, item, &applying.problem));
    return applying.failures == 0 ? 0
                                  : error_set(error, -EIO,
                                              "the policies are in force, but not every selector "
                                              "is; mend that, and reload");
}
