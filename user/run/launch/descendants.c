#include "run/launch/descendants.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "util/array.h"
#include "util/file.h"

/* An orphan goes to the first thread, which is the caller of all that is here. */
#define CHILDREN_PATH "/proc/thread-self/children"

enum {
    CHILDREN_LIMIT = 64 * 1024 * 1024
};

int descendants_adopt(struct error *error)
{
    if (access(CHILDREN_PATH, R_OK) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_system(error, last_error(), "cannot keep track of the command's processes");
    return 0;
}

/* Until we collect a child, its number cannot pass to another process. */
static struct array list_children(const struct workload *workload)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    struct array children = {0};

    if (file_read(AT_FDCWD, CHILDREN_PATH, CHILDREN_LIMIT, &text) < 0)
        return children;

    char *at = text.data;
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0;)
        if (workload->holds(workload->context, pid))
            array_append(&children, &pid, sizeof(pid));
    return children;
}

void descendants_collect(const struct workload *workload)
{
    int adopts = 0;

    if (prctl(PR_GET_CHILD_SUBREAPER, &adopts) < 0 || !adopts)
        return;

    CLEANUP(array_release) struct array children = list_children(workload);
    const pid_t *pids = children.items;
    for (size_t i = 0; i < children.count; i++)
        if (pids[i] != workload->command)
            waitpid(pids[i], NULL, WNOHANG);
}

/* One generation at a time. A child that is traced can be collected only after its tracer. */
void descendants_kill(const struct workload *workload)
{
    for (;;) {
        CLEANUP(array_release) struct array children = list_children(workload);
        const pid_t *pids = children.items;
        bool has_collected = false;
        sigset_t on_child;

        if (children.count == 0)
            return;
        for (size_t i = 0; i < children.count; i++)
            kill(pids[i], SIGKILL);
        for (size_t i = 0; i < children.count; i++)
            has_collected |= waitpid(pids[i], NULL, WNOHANG) > 0;
        sigemptyset(&on_child);
        sigaddset(&on_child, SIGCHLD);
        if (!has_collected)
            sigtimedwait(&on_child, NULL, &(struct timespec){.tv_nsec = 10L * 1000 * 1000});
    }
}
