#include "integrations/systemd/manager.h"

#include <fnmatch.h>
#include <string.h>

#include "datapath/cgroup.h"
#include "integrations/systemd/unit_store.h"
#include "util/capture.h"
#include "util/text.h"

static const char wanted_properties[] =
    "--property=Id,LoadState,InvocationID,ControlGroup,MainPID,ControlPID,ExecCondition,"
    "ExecStopPost,SuccessExitStatus,RemainAfterExit,DefaultDependencies,RootDirectory,RootImage,"
    "ExecReload,ExecStop,BusName,Delegate,User,DynamicUser,TriggeredBy";

const char *const unit_list_names[UNIT_LIST_COUNT] = {
    [UNIT_CONDITION] = "ExecCondition",
    [UNIT_RELOAD] = "ExecReload",
    [UNIT_STOP] = "ExecStop",
    [UNIT_STOP_POST] = "ExecStopPost",
};

bool manager_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

static int systemctl(const char *const *argv, struct bytes *output, struct error *error)
{
    /* Without it, systemctl may succeed and do nothing, as it does in a chroot. */
    if (!manager_is_running())
        return error_set(error, -ENOTSUP, "systemd is not running; use --cgroup or --pid");
    return capture_output(argv, output, error);
}

static bool has_word(char *words, const char *wanted)
{
    for (const char *word; (word = strsep(&words, " "));)
        if (strcmp(word, wanted) == 0)
            return true;
    return false;
}

static void take_command(const char *key, const char *value, struct unit *unit)
{
    const bool attaches = strstr(value, " --starting ") != NULL;

    if (strstr(value, "argv[]=rm -f " UNIT_STORES "/"))
        return;
    unit->has_our_condition |= attaches && strcmp(key, unit_list_names[UNIT_CONDITION]) == 0;
    for (enum unit_list list = 0; list < UNIT_LIST_COUNT; list++)
        if (strcmp(key, unit_list_names[list]) == 0 && unit->first[list] == FIRST_NONE)
            unit->first[list] = attaches ? FIRST_ATTACHES : FIRST_OWN;
}

static void take_property(const char *key, char *value, const char *hierarchy, struct unit *unit)
{
    const bool is_main = strcmp(key, "MainPID") == 0;
    uint64_t pid;

    if (strcmp(key, "Id") == 0)
        text_copy(unit->name, sizeof(unit->name), value);
    else if (strcmp(key, "LoadState") == 0)
        text_copy(unit->load_state, sizeof(unit->load_state), value);
    else if (strcmp(key, "InvocationID") == 0)
        text_copy(unit->invocation, sizeof(unit->invocation), value);
    else if (strcmp(key, "ControlGroup") == 0)
        snprintf(unit->cgroup, sizeof(unit->cgroup), "%s%s", hierarchy, value);
    else if (text_starts_with(key, "Root"))
        unit->has_own_root = true;
    else if (text_starts_with(key, "Exec"))
        take_command(key, value, unit);
    else if (strcmp(key, "BusName") == 0)
        unit->has_bus_name = true;
    else if (strcmp(key, "Delegate") == 0)
        unit->delegates = strcmp(value, "yes") == 0;
    else if (strcmp(key, "User") == 0)
        unit->is_root &= strcmp(value, "root") == 0 || strcmp(value, "0") == 0;
    else if (strcmp(key, "DynamicUser") == 0)
        unit->is_root &= strcmp(value, "no") == 0;
    else if (strcmp(key, "TriggeredBy") == 0)
        text_copy(unit->triggers, sizeof(unit->triggers), value);
    else if (strcmp(key, "SuccessExitStatus") == 0)
        unit->accepts_255 = has_word(value, "255") || unit->accepts_255;
    else if (strcmp(key, "RemainAfterExit") == 0)
        unit->remains = strcmp(value, "yes") == 0;
    else if (strcmp(key, "DefaultDependencies") == 0)
        unit->is_early = strcmp(value, "no") == 0;
    else if ((is_main || (strcmp(key, "ControlPID") == 0 && unit->pid == 0)) &&
             text_to_number(value, INT_MAX, &pid) && pid != 0)
        unit->pid = (pid_t)pid;
}

void unit_parse(char *properties, const char *hierarchy, struct unit *unit)
{
    *unit = (struct unit){.is_root = true};
    for (char *value; (value = strsep(&properties, "\n"));) {
        const char *key = strsep(&value, "=");

        if (value && *value)
            take_property(key, value, hierarchy, unit);
    }
}

int manager_describe(const char *name, struct unit *unit, struct error *error)
{
    CLEANUP(bytes_release) struct bytes output = {0};
    const char *const argv[] = {"systemctl", "show", wanted_properties, "--", name, NULL};
    const int status = systemctl(argv, &output, error);

    if (status < 0)
        return status;
    unit_parse(output.data, cgroup_root(), unit);
    if (!*unit->name || strchr(unit->name, '/'))
        return error_set(error, -EPROTO, "systemctl show did not describe %s", name);
    return 0;
}

int manager_list(const char *verb, const char *pattern, struct string_list *names,
                 struct error *error)
{
    CLEANUP(bytes_release) struct bytes output = {0};
    const char *const argv[] = {"systemctl",      verb, "--plain", "--full", "--no-legend",
                                "--type=service", NULL};
    int status = systemctl(argv, &output, error);

    for (char *rest = output.data, *line; status == 0 && (line = strsep(&rest, "\n"));) {
        line[strcspn(line, " ")] = '\0';
        if (fnmatch(pattern, line, FNM_NOESCAPE) == 0 && string_list_add(names, "%s", line) < 0)
            status = error_system(error, -ENOMEM, "cannot list the units");
    }
    return status;
}

int manager_start(const char *name, struct error *error)
{
    CLEANUP(bytes_release) struct bytes output = {0};

    return systemctl((const char *const[]){"systemctl", "start", name, NULL}, &output, error);
}

int manager_reload(struct error *error)
{
    CLEANUP(bytes_release) struct bytes output = {0};

    return systemctl((const char *const[]){"systemctl", "daemon-reload", NULL}, &output, error);
}
