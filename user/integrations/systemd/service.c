#include "integrations/systemd/service.h"

#include <string.h>

#include "control/client.h"
#include "control/marks.h"
#include "datapath/cgroup.h"
#include "integrations/systemd/dropin.h"
#include "integrations/systemd/manager.h"
#include "integrations/systemd/unit_store.h"
#include "util/text.h"

static bool has_cgroup(const struct unit *unit)
{
    return *unit->cgroup && access(unit->cgroup, F_OK) == 0;
}

/* `selected` is the service whose selector asks for it, or NULL. */
static int attach(const struct attach_request *request, const char *selected, struct error *error)
{
    const int status = control_attach(request, error);

    return status < 0 || !selected
               ? status
               : marks_put_at(request->cgroup, json_pack("{ss}", "unit", selected), error);
}

/*
 * systemd makes a socket unit's IP sockets in that unit's cgroup, and the service could connect
 * them anywhere. Attaches those cgroups, or with no consumer detaches them.
 */
static int cover_sockets(const char *consumer, const struct unit *service, bool is_selected,
                         struct error *error)
{
    char triggers[sizeof(service->triggers)];
    int status = 0;

    text_copy(triggers, sizeof(triggers), service->triggers);
    for (char *rest = triggers, *name; status == 0 && (name = strsep(&rest, " "));) {
        struct unit socket;
        const struct attach_request request = {
            .consumer = consumer, .cgroup = socket.cgroup, .starting = true};

        if (!text_ends_with(name, ".socket"))
            continue;
        status = manager_describe(name, &socket, error);
        if (status == 0 && has_cgroup(&socket))
            status = consumer ? attach(&request, is_selected ? service->name : NULL, error)
                              : control_detach(socket.cgroup, error);
        if (status == -ENOENT && !consumer)
            status = 0;
    }
    return status;
}

static int check_attachable(const struct unit *unit, struct error *error)
{
    const char *name = unit->name;

    if (strcmp(unit->load_state, "not-found") == 0)
        return error_set(error, -ENOENT, "there is no unit %s", name);
    if (strcmp(unit->load_state, "loaded") != 0)
        return error_set(error, -EINVAL, "%s is not loaded: its state is %s", name,
                         unit->load_state);
    if (strcmp(name, DAEMON_UNIT) == 0)
        return error_set(error, -EINVAL, "%s is the daemon itself", name);
    if (dropin_exists(name))
        return error_set(error, -EEXIST, "%s is already attached; detach it first", name);
    if (unit->has_own_root)
        return error_set(error, -ENOTSUP,
                         "%s has a RootDirectory or RootImage, from which its start could not "
                         "reach the daemon",
                         name);
    if (unit->accepts_255)
        return error_set(error, -EINVAL,
                         "%s has 255 in its SuccessExitStatus, so it would start even if it could "
                         "not be attached",
                         name);
    return 0;
}

/* A drop-in can add commands only at the end of a list. */
static int check_commands(const char *program, const char *consumer, const struct unit *unit,
                          struct error *error)
{
    static const char *const when[UNIT_LIST_COUNT] = {
        [UNIT_CONDITION] = "before it is attached",
        [UNIT_RELOAD] = "once its processes have ended, because of RemainAfterExit",
        [UNIT_STOP] = "once its processes have ended, because of RemainAfterExit",
        [UNIT_STOP_POST] = "after a start that could not be attached",
    };

    for (enum unit_list list = 0; list < UNIT_LIST_COUNT; list++)
        if (unit->first[list] == FIRST_OWN &&
            (unit->remains || list == UNIT_CONDITION || list == UNIT_STOP_POST))
            return error_set(error, -ENOTSUP,
                             "%s would run its %s unconfined %s; put this line before the first: "
                             "%s=+%s attach %s --unit %%n --starting",
                             unit->name, unit_list_names[list], when[list], unit_list_names[list],
                             program, consumer);
    return 0;
}

static int check_selectable(const char *consumer, const struct unit *unit, struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    const char *special = unit->has_bus_name ? "BusName"
                          : unit->delegates  ? "Delegate"
                          : unit->is_early   ? "DefaultDependencies=no"
                                             : NULL;

    if (strcmp(unit->load_state, "loaded") != 0 || dropin_exists(unit->name))
        return 0;
    if (special)
        return error_set(error, -ENOTSUP,
                         "%s has %s, which a selector's drop-in would break; attach it with "
                         "--unit, or select its slice",
                         unit->name, special);

    const int status = check_attachable(unit, error);
    return status < 0 ? status
                      : check_commands(program ? program : "peergate", consumer, unit, error);
}

int service_check_selectable(const char *consumer, const char *name, struct error *error)
{
    struct unit unit;
    const int status = manager_describe(name, &unit, error);

    return status < 0 ? status : check_selectable(consumer, &unit, error);
}

int service_attach_starting(const char *consumer, const char *name, bool is_selected,
                            struct error *error)
{
    char cgroup[PATH_MAX];
    struct unit unit;
    int status = cgroup_path_of(0, cgroup, error);

    if (status < 0)
        return status;
    if (!unit_cut_cgroup(cgroup, name))
        return error_set(error, -EINVAL, "--starting is only for the ExecCondition of %s", name);

    /* systemd has put us in the unit's network namespace, if it has one. */
    const struct attach_request request = {
        .consumer = consumer, .cgroup = cgroup, .pid = getpid(), .starting = true};
    status = attach(&request, is_selected ? name : NULL, error);
    if (status == 0)
        status = unit_store_renew(name, consumer, error);

    /* The unit's environment must not choose the systemctl that root runs. */
    if (status == 0 && (clearenv() != 0 || setenv("PATH", SYSTEM_PATH, 1) < 0))
        status = error_system(error, -ENOMEM, "cannot set the PATH");
    if (status == 0)
        status = manager_describe(name, &unit, error);

    /* It may have been installed or changed since the selector was checked. */
    if (status == 0 && is_selected)
        status = check_selectable(consumer, &unit, error);
    return status < 0 ? status : cover_sockets(consumer, &unit, is_selected, error);
}

static void warn_of_gaps(const struct unit *unit)
{
    if (unit->is_root)
        fprintf(stderr,
                "peergate: warning: %s runs as root, which can have code run outside by writing a "
                "file; give it User= or DynamicUser=\n",
                unit->name);
    if (unit->is_early)
        fprintf(stderr,
                "peergate: warning: %s has DefaultDependencies=no: if it must start before "
                "sysinit.target, it cannot also start after " DAEMON_UNIT "\n",
                unit->name);
}

/* Comes after the drop-in is in force, so that no start can slip between the two. */
static int attach_running(const char *consumer, const struct unit *before, struct error *error)
{
    struct unit now;
    int status = manager_describe(before->name, &now, error);

    if (status == 0 && !now.has_our_condition)
        return error_set(error, -EINVAL, "another drop-in of %s clears its ExecCondition",
                         now.name);
    if (status < 0 || !has_cgroup(&now))
        return status;

    const struct attach_request request = {
        .consumer = consumer, .cgroup = now.cgroup, .pid = now.pid};
    status = cover_sockets(consumer, &now, false, error);
    if (status < 0)
        return status;
    status = control_attach(&request, error);

    /* It was started meanwhile, and the drop-in was quicker. */
    if (status == -EEXIST && strcmp(now.invocation, before->invocation) != 0)
        return 0;
    if (status < 0)
        cover_sockets(NULL, &now, false, &(struct error){""});
    return status;
}

static int install(const char *consumer, const struct unit *unit, struct error *error)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    struct error ignored;

    if (!program)
        return error_system(error, last_error(), "cannot find peergate's own path");

    int status = dropin_compose(program, consumer, unit, &text, error);
    if (status == 0)
        status = check_commands(program, consumer, unit, error);
    if (status == 0)
        status = dropin_write(unit->name, &text, error);
    if (status < 0)
        return status;

    status = manager_reload(error);
    if (status == 0)
        status = attach_running(consumer, unit, error);
    if (status < 0 && dropin_remove(unit->name, &ignored) == 0)
        manager_reload(&ignored);
    return status;
}

int service_attach(const char *consumer, const char *name, struct error *error)
{
    struct unit unit;
    int status = control_check_consumer(consumer, error);
    AUTO_CLOSE int lock = status < 0 ? status : dropin_lock(error);

    status = lock < 0 ? lock : manager_describe(name, &unit, error);
    if (status == 0)
        status = check_attachable(&unit, error);
    if (status == 0)
        status = install(consumer, &unit, error);
    if (status == 0)
        warn_of_gaps(&unit);
    return status;
}

/* Returns 1 if it ended an attachment, and 0 if there was none. */
static int detach_running(const char *name, struct unit *unit, struct error *error)
{
    int status = manager_describe(name, unit, error);

    if (status == 0)
        status = cover_sockets(NULL, unit, false, error);
    if (status < 0 || !has_cgroup(unit))
        return status;
    status = control_detach(unit->cgroup, error);
    if (status == -ENOENT)
        return 0;
    return status < 0 ? status : 1;
}

int service_detach(const char *name, struct error *error)
{
    struct unit unit;
    AUTO_CLOSE int lock = dropin_lock(error);

    /* The daemon first, so that nothing has changed if it is not there. */
    int status = lock < 0 ? lock : detach_running(name, &unit, error);
    if (status < 0)
        return status;
    if (!dropin_exists(unit.name))
        return status > 0 ? 0 : error_set(error, -ENOENT, "%s is not attached", unit.name);

    status = dropin_remove(unit.name, error);
    if (status == 0)
        status = manager_reload(error);

    /* A start in between has attached it again. */
    if (status == 0)
        status = detach_running(name, &unit, error);
    return status < 0 ? status : 0;
}
