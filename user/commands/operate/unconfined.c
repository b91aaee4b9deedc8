#include "commands/operate/unconfined.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "datapath/guard.h"
#include "integrations/oci/running.h"
#include "proto/json/value.h"
#include "util/text.h"

struct workload {
    const struct cgroup *top;
    bool takes_children;
    json_t *row;
    json_int_t processes;
};

static bool is_confined(const struct cgroup *cgroup)
{
    return guard_finds_hooks(cgroup) || guard_is_on(cgroup, GUARD_WHOLE);
}

/* The kernel's threads have no executable. */
static void count_process(pid_t pid, void *context)
{
    struct workload *workload = context;
    char binary[PATH_MAX] = "";
    char path[32];
    struct stat process;

    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    if (pid == getpid() || readlink(path, binary, sizeof(binary) - 1) <= 0 ||
        workload->processes++ > 0)
        return;
    json_object_set_new(workload->row, "pid", json_integer(pid));
    json_object_set_new(workload->row, "binary", json_text(binary));
    *strrchr(path, '/') = '\0';
    if (stat(path, &process) == 0)
        json_object_set_new(workload->row, "uid", json_integer(process.st_uid));
}

static bool count_cgroup(const struct cgroup *cgroup, void *context)
{
    struct workload *workload = context;

    if (cgroup != workload->top && (!workload->takes_children || is_confined(cgroup)))
        return false;
    cgroup_each_task(cgroup, CGROUP_PROCESSES, count_process, workload);
    return true;
}

static bool collect(const struct cgroup *cgroup, void *rows)
{
    if (is_confined(cgroup))
        return false;

    const char *name = strrchr(cgroup->path, '/') + 1;
    const bool is_unit = text_ends_with(name, ".service") || text_ends_with(name, ".scope");
    json_auto_t *container = running_describe(cgroup);
    json_auto_t *row =
        json_pack("{so so* sO* sO* sO*}", "cgroup", json_text(cgroup->path), "unit",
                  is_unit ? json_text(name) : NULL, "container", json_object_get(container, "id"),
                  "container_name", json_object_get(container, "name"), "image",
                  json_object_get(container, "image"));
    struct workload workload = {.top = cgroup, .takes_children = container != NULL, .row = row};

    cgroup_each(cgroup, count_cgroup, &workload);
    json_object_set_new(row, "processes", json_integer(workload.processes));
    if (workload.processes > 0)
        json_array_append(rows, row);
    return !container;
}

static void print_row(const json_t *row)
{
    const bool is_container = json_object_get(row, "container_name") != NULL;
    const char *name = json_member(row, is_container ? "container_name" : "unit");
    AUTO_FREE char *line = text_format("%-28s %-32s %9lld  %s", *name ? name : "-",
                                       json_member(row, is_container ? "image" : "binary"),
                                       json_integer_value(json_object_get(row, "processes")),
                                       json_member(row, "cgroup"));

    text_print_line(stdout, "", line ? line : "");
}

int unconfined_print(bool json, struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup root = CGROUP_NONE;
    json_auto_t *rows = json_array();
    const int status = geteuid() == 0 ? cgroup_open(cgroup_root(), &root, error)
                                      : error_set(error, -EPERM, "--unconfined needs root");

    if (status < 0)
        return status;
    cgroup_each(&root, collect, rows);
    if (json)
        json_print_line(rows);
    else
        printf("%-28s %-32s %9s  CGROUP\n", "UNIT OR CONTAINER", "PROGRAM OR IMAGE", "PROCESSES");
    for (size_t i = 0; !json && i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i));
    return 0;
}
