#include "engine/executables/callers.h"

#include <fcntl.h>

#include "datapath/connections.h"
#include "util/text.h"

enum {
    MAX_PROCESSES = 1024 /* the search runs on the loop */
};

struct search {
    pid_t pid;
    uint16_t port;
    uint32_t inode;
    size_t processes;
    bool is_found;
    char path[PATH_MAX];
    ssize_t length;
};

static void note_socket(const struct connection *connection, void *context)
{
    struct search *search = context;

    if (connection->service.protocol == PROTOCOL_UDP && connection->local_port == search->port)
        search->inode = connection->inode;
}

static void note_held(uint32_t inode, void *context)
{
    struct search *search = context;

    search->is_found |= inode == search->inode;
}

static void try_process(pid_t pid, void *context)
{
    struct search *search = context;
    char path[32];

    if (search->is_found ||
        (search->pid ? pid != search->pid : search->processes++ >= MAX_PROCESSES))
        return;
    snprintf(path, sizeof(path), "/proc/%d", pid);

    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    search->is_found = search->pid != 0;
    if (!search->is_found)
        connections_each_held(process, note_held, search);
    if (search->is_found)
        search->length = readlinkat(process, "exe", search->path, sizeof(search->path));
}

static bool try_cgroup(const struct cgroup *cgroup, void *search)
{
    cgroup_each_task(cgroup, CGROUP_PROCESSES, try_process, search);
    return !((const struct search *)search)->is_found;
}

void caller_name(const struct attachment *attachment, pid_t pid, uint16_t port, char *out,
                 size_t size)
{
    AUTO_CLOSE int diag = connections_open(-1);
    struct search search = {.pid = pid, .port = port};

    if (pid == 0)
        connections_each(diag, engine_maps(attachment->engine), CONNECTIONS_ALL, note_socket,
                         &search);
    if (pid != 0 || search.inode != 0)
        cgroup_each(&attachment->cgroup, try_cgroup, &search);
    if (search.length > 0)
        text_escape(search.path, (size_t)search.length, out, size);
}
