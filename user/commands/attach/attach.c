#include "commands/attach/attach.h"

#include "control/client.h"
#include "datapath/cgroup.h"
#include "integrations/oci/running.h"
#include "integrations/systemd/service.h"
#include "util/text.h"

static int find_cgroup(const struct attach_target *target, char path[PATH_MAX], struct error *error)
{
    if (target->container)
        return running_find(target->container, path, error);
    if (target->pid != 0)
        return cgroup_path_of(target->pid, path, error);
    if (!text_copy(path, PATH_MAX, target->cgroup))
        return error_set(error, -ENAMETOOLONG, "the cgroup's path is too long");
    return 0;
}

int target_attach(const struct attach_target *target, const char *consumer, struct error *error)
{
    char path[PATH_MAX];

    if (target->unit)
        return target->starting
                   ? service_attach_starting(consumer, target->unit, target->selected, error)
                   : service_attach(consumer, target->unit, error);

    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    int status = find_cgroup(target, path, error);

    if (status == 0)
        status = cgroup_open(path, &cgroup, error);
    if (status < 0)
        return status;

    json_auto_t *container = running_describe(&cgroup);
    const struct attach_request request = {
        .consumer = consumer, .cgroup = path, .pid = target->pid, .container = container};
    return control_attach(&request, error);
}

int target_detach(const struct attach_target *target, struct error *error)
{
    char path[PATH_MAX];

    if (target->unit)
        return service_detach(target->unit, error);

    const int status = find_cgroup(target, path, error);
    return status < 0 ? status : control_detach(path, error);
}
