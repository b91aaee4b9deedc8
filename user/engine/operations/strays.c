#include "engine/operations/strays.h"

#include "util/macros.h"
#include "util/text.h"

struct search {
    const struct engine *engine;
    const struct warning_sink *sink;
};

static bool report(const struct cgroup *cgroup, void *context)
{
    const struct search *search = context;
    struct attachment_config config;

    if (engine_find(search->engine, cgroup->id) ||
        !datapath_read_config(search->engine->datapath, cgroup->id, &config))
        return true;

    AUTO_FREE char *message = text_format("%s has hooks, but its record is lost; it has no DNS "
                                          "until it is attached again, or detached",
                                          cgroup->path);
    search->sink->warn(search->sink->context, message ? message : cgroup->path);
    return true;
}

void strays_report(const struct engine *engine, const struct warning_sink *sink)
{
    CLEANUP(cgroup_close) struct cgroup root = CGROUP_NONE;
    struct error error;

    if (cgroup_open(cgroup_root(), &root, &error) < 0)
        sink->warn(sink->context, error.text);
    else
        cgroup_each(&root, report, &(struct search){engine, sink});
}
