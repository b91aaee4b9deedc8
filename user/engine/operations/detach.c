#include "engine/operations/detach.h"

#include <inttypes.h>

#include "datapath/counters.h"
#include "engine/events/hook_events.h"
#include "engine/executables/binaries.h"
#include "engine/operations/attachments.h"
#include "engine/operations/operation.h"

struct detach {
    struct operation operation;
    uint64_t cgroup_id;
};

static struct detach *detach_of(struct operation *operation)
{
    return OWNER_OF(operation, struct detach, operation);
}

static void clean_up(struct operation *operation)
{
    binaries_prune(operation->engine);
    revoke_prune(operation->engine);
    log_info("detached cgroup=%" PRIu64, detach_of(operation)->cgroup_id);
    operation_commit(operation, operation->gateways.only != NULL, NULL);
}

static void remove_attachment(struct operation *operation)
{
    struct attachment *attachment = engine_find(operation->engine, detach_of(operation)->cgroup_id);
    struct error error;

    if (!attachment)
        return; /* its cgroup was removed meanwhile */
    hook_events_flush(operation->engine);

    const int status = attachment_remove_hooks(attachment);
    if (status < 0) {
        error_system(&error, status, "cannot remove the hooks from %s", attachment->cgroup.path);
        operation_fail(operation, status, &error);
        return;
    }
    attachment_forget(attachment);
    clean_up(operation);
}

/* Its last events must still find it. */
static void flush(struct operation *operation)
{
    operation_flush(operation, FLUSH_COMPLETE, operation->gateways.only != NULL, remove_attachment);
}

/* They are left by an attachment whose record was damaged. */
static int remove_stray_hooks(struct engine *engine, const struct cgroup *cgroup,
                              struct error *error)
{
    struct attachment_config config;

    if (!datapath_read_config(engine->datapath, cgroup->id, &config))
        return error_set(error, -ENOENT, "%s is not attached", cgroup->path);

    int status = datapath_detach(engine->datapath, cgroup->fd, cgroup->id);
    if (status == 0)
        status = counters_remove(engine_maps(engine), cgroup->id);
    return status < 0 ? error_system(error, status, "cannot remove the hooks from %s", cgroup->path)
                      : 0;
}

int detach_start(struct engine *engine, const struct cgroup *cgroup, struct completion done,
                 struct error *error)
{
    const struct attachment *attachment = engine_find(engine, cgroup->id);
    const int status = attachment ? 0 : remove_stray_hooks(engine, cgroup, error);

    if (status < 0)
        return status;

    struct detach *detach =
        operation_new(engine, sizeof(*detach), attachment ? flush : clean_up, done, error);
    if (!detach)
        return -ENOMEM;
    detach->cgroup_id = cgroup->id;
    detach->operation.gateways.only = attachment ? attachment->consumer : NULL;
    return 0;
}
