#include "run/backend/table.h"

#include <string.h>

#include "run/backend/kernel/kernel.h"

static const struct backend *const backends[] = {
    &kernel_backend,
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
