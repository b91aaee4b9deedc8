#include "util/confinement.h"

#include <sys/resource.h>

/* The kernel refuses such a limit. A run's filter says yes to any; see run/protect/domains.h. */
bool is_inside_run(void)
{
    return setrlimit(RLIMIT_LOCKS, &(struct rlimit){.rlim_cur = 1, .rlim_max = 0}) == 0;
}
