#include "run/protect/pinned/rulesets.h"

#include <fcntl.h>
#include <sys/syscall.h>

enum {
    MAX_RULESETS = 64,
    MAX_ATTRIBUTE_SIZE = 4096,
};

static struct ruleset {
    pid_t process; /* 0 in a free slot */
    int number;
    int fd;
} rulesets[MAX_RULESETS];
static size_t made;

int serve_ruleset(struct request *request)
{
    const struct caller *caller = &request->caller;
    const uint64_t size = request->call.number;
    char attributes[MAX_ATTRIBUTE_SIZE];
    const int status = size > sizeof(attributes)
                           ? -E2BIG
                           : caller_read(caller, request->call.data, attributes, size);

    if (status < 0)
        return status;

    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, attributes, size, 0);
    const int number = fd < 0 ? last_error() : caller_add_fd(caller, fd, true);
    if (number < 0)
        return number;

    struct ruleset *slot = &rulesets[made++ % MAX_RULESETS];
    if (slot->process != 0)
        close(slot->fd);
    *slot = (struct ruleset){caller->processes[0], number, take_fd(&fd)};
    return number;
}

int rulesets_copy(const struct caller *caller, int number)
{
    for (size_t age = 1; age <= MAX_RULESETS && age <= made; age++) {
        const struct ruleset *ruleset = &rulesets[(made - age) % MAX_RULESETS];

        if (ruleset->process == caller->processes[0] && ruleset->number == number) {
            const int copy = fcntl(ruleset->fd, F_DUPFD_CLOEXEC, 0);

            return copy < 0 ? last_error() : copy;
        }
    }
    return -EPERM;
}
