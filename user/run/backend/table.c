#include "run/backend/table.h"

#include <string.h>

#include "run/backend/kernel/kernel.h"
#include "run/backend/kernel/served.h"
#include "run/backend/namespace/namespace.h"
#include "run/backend/proxy/proxy.h"
#include "run/backend/sudo_probe.h"

static int probe_sudo(struct error *error)
{
    const int status = sudo_probe_reach(error);

    return status < 0 ? status : sudo_probe_silent(error);
}

const struct backend sudo_backend = {
    .name = "kernel", .title = "kernel, through sudo", .probe = probe_sudo};

/* The ways to `kernel` come first: as root, through the daemon, through sudo. */
static const struct backend *const backends[] = {
    &kernel_backend, &served_backend, &sudo_backend, &namespace_backend, &proxy_backend,
};

const struct backend *backend_at(size_t index)
{
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

bool backend_name_is_valid(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (strcmp(backends[i]->name, name) == 0)
            return true;
    return false;
}

const char *backend_title(const struct backend *backend)
{
    return backend->title ? backend->title : backend->name;
}
