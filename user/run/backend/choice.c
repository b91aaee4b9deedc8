#include "run/backend/choice.h"

#include <string.h>

#include "run/backend/table.h"
#include "run/files.h"
#include "run/launch/sudo.h"

int backend_choose(struct run *run, int argc, char **argv, struct error *error)
{
    const char *wanted = run->options.backend ? run->options.backend : "kernel";
    const struct backend *backend;
    int status = 0;

    for (size_t i = 0; (backend = backend_at(i)); i++)
        if (strcmp(backend->name, wanted) == 0 && (status = backend->probe(error)) == 0)
            break;
    if (!backend && strcmp(wanted, "kernel") == 0 && geteuid() != 0 && !run->options.caller) {
        status = run_check_start(run, error);
        return status < 0 ? status : sudo_elevate(argc, argv, error);
    }
    if (!backend || (status = run_read_files(run, error)) < 0)
        return status;

    const char *key = backend->unmet ? backend->unmet(&run->options, run->consumer.policy) : NULL;
    if (key)
        return error_set(error, -ENOTSUP, "the back end %s cannot enforce %s", backend->name, key);
    run->backend = backend;
    return 0;
}
