#include "engine/connections/gaps.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "datapath/bypass.h"
#include "datapath/cgroup_firewall.h"
#include "datapath/connections.h"
#include "engine/netns/links.h"
#include "engine/state/cgroup_index.h"
#include "net/netns.h"
#include "util/text.h"

enum {
    MAX_PROCESSES = 1024,
};

struct known_socket {
    struct table_node node;
    uint32_t inode;
    uint64_t cgroup_id;
};

struct inspection {
    struct attachment *attachment;
    const struct warning_sink *sink;
    struct cgroup_index members;
    struct socket_inventory *inventory;
    struct set counted; /* the inodes of foreign sockets */
    size_t processes;
    ino_t filtered_netns; /* the last that was found so */
    bool told_capabilities;
    bool told_services[BYPASS_SOCKET_COUNT];
};

static void tell(const struct inspection *inspection, char *gap)
{
    AUTO_FREE char *message =
        gap ? text_format("%s: not covered: %s", inspection->attachment->cgroup.path, gap) : NULL;

    if (message)
        inspection->sink->warn(inspection->sink->context, message);
    free(gap);
}

static bool stops_packet_sockets(struct inspection *inspection, pid_t pid, struct error *cause)
{
    const struct netns_listeners *served = LIST_FIRST(&inspection->attachment->namespaces);
    ino_t inode;

    if (netns_inode_of(pid, &inode) < 0 || inode == inspection->filtered_netns)
        return true;
    while (served && served->inode != inode)
        served = LIST_NEXT(served, link);
    if (links_check(inspection->attachment, served, cause) < 0)
        return false;
    inspection->filtered_netns = inode;
    return true;
}

/* Those of a user namespace that the workload has made for itself give it nothing outside. */
static bool has_real_capabilities(const struct attachment *attachment, pid_t pid)
{
    const uint32_t users = namespace_inode(pid, "user");
    ino_t inode;

    if (users == namespace_inode(0, "user"))
        return true;

    AUTO_CLOSE int netns = netns_open(pid, &inode);
    return users == attachment->choosers.inodes[1] && netns_owner(netns) == users;
}

static void check_capabilities(struct inspection *inspection, pid_t pid)
{
    const uint64_t held = inspection->told_capabilities ? 0 : bypass_capabilities_of(pid);
    char names[BYPASS_NAMES_SIZE];
    struct error cause;

    if (held == 0 || !has_real_capabilities(inspection->attachment, pid))
        return;
    if (held != BYPASS_PACKET_SOCKETS)
        tell(inspection, text_format("process %d can reach around the hooks with %s", pid,
                                     bypass_names(held, names)));
    else if (!stops_packet_sockets(inspection, pid, &cause))
        tell(inspection, text_format("process %d has CAP_NET_RAW, and %s", pid, cause.text));
    else
        return;
    inspection->told_capabilities = true;
}

static void check_services(struct inspection *inspection, pid_t pid, int process)
{
    /* From the kernel's cache alone, so that no file system of the workload's can stall us. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_CACHED};
    AUTO_CLOSE int root = openat(process, "root", O_PATH | O_CLOEXEC);
    struct stat owner;

    if (fstat(process, &owner) < 0)
        return;

    /* systemd covers a socket with one that nobody may write to. */
    const mode_t writers = S_IWGRP | S_IWOTH | (owner.st_uid == 0 ? S_IWUSR : 0);
    for (size_t i = 0; root >= 0 && i < BYPASS_SOCKET_COUNT; i++) {
        AUTO_CLOSE int file =
            inspection->told_services[i]
                ? -1
                : (int)syscall(SYS_openat2, root, bypass_sockets[i].path, &how, sizeof(how));
        struct statx seen;

        if (file < 0 ||
            statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MODE, &seen) <
                0 ||
            !S_ISSOCK(seen.stx_mode) || !(seen.stx_mode & writers))
            continue;
        inspection->told_services[i] = true;
        tell(inspection, text_format("process %d sees %s: %s", pid, bypass_sockets[i].path,
                                     bypass_sockets[i].danger));
    }
}

static void add_socket(const struct connection *connection, void *context)
{
    struct socket_inventory *inventory = context;
    struct known_socket *socket =
        table_find(&inventory->sockets, &connection->inode, sizeof(connection->inode))
            ? NULL
            : malloc(sizeof(*socket));

    if (!socket)
        return;
    *socket = (struct known_socket){.inode = connection->inode, .cgroup_id = connection->cgroup_id};
    if (table_insert(&inventory->sockets, &socket->node, &socket->inode, sizeof(socket->inode)) < 0)
        free(socket);
}

static void list_sockets(const struct inspection *inspection, int netns, ino_t inode)
{
    if (set_add(&inspection->inventory->namespaces, &inode, sizeof(inode)) == 0)
        return;

    AUTO_CLOSE int diag = connections_open(netns);
    connections_each(diag, datapath_maps(inspection->attachment->engine->datapath), CONNECTIONS_ALL,
                     add_socket, inspection->inventory);
}

static bool is_foreign(const struct inspection *inspection, uint32_t inode)
{
    const struct netns_listeners *served;

    list_sockets(inspection, -1, inspection->attachment->engine->netns);
    LIST_FOREACH(served, &inspection->attachment->namespaces, link)
        list_sockets(inspection, served->netns, served->inode);

    const struct table_node *node =
        table_find(&inspection->inventory->sockets, &inode, sizeof(inode));
    if (!node)
        return false;

    /* That of a socket unit has hooks of its own. */
    const uint64_t cgroup_id = OWNER_OF(node, struct known_socket, node)->cgroup_id;
    return !cgroup_index_find(&inspection->members, cgroup_id) &&
           !engine_find(inspection->attachment->engine, cgroup_id);
}

void socket_inventory_release(struct socket_inventory *inventory)
{
    set_release(&inventory->namespaces);
    table_free_nodes(&inventory->sockets);
}

static void note_socket(uint32_t inode, void *context)
{
    struct inspection *inspection = context;

    if (is_foreign(inspection, inode))
        set_add(&inspection->counted, &inode, sizeof(inode));
}

static void inspect_process(pid_t pid, void *context)
{
    struct inspection *inspection = context;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d", pid);

    AUTO_CLOSE int process =
        inspection->processes++ < MAX_PROCESSES ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (process < 0)
        return;
    check_capabilities(inspection, pid);
    check_services(inspection, pid, process);
    connections_each_held(process, note_socket, inspection);
}

static bool inspect_cgroup(const struct cgroup *cgroup, void *context)
{
    cgroup_each_task(cgroup, CGROUP_PROCESSES, inspect_process, context);
    return true;
}

/* Lookups and the gateway are reached there. */
static void check_loopback(const struct inspection *inspection)
{
    const struct cgroup *cgroup = &inspection->attachment->cgroup;
    union socket_address resolver;

    sockaddr_make(&localhost_addresses[0], 0, &resolver);
    if (cgroup_firewall_check(cgroup, cgroup->id, -1, &resolver) == -ECONNREFUSED)
        tell(inspection, strdup("its IP filter denies 127.0.0.1, so its lookups and gateway get no "
                                "answer; add IPAddressAllow=localhost"));
}

void gaps_report(struct attachment *attachment, struct socket_inventory *inventory,
                 const struct warning_sink *sink)
{
    struct inspection inspection = {.attachment = attachment, .sink = sink, .inventory = inventory};

    if (cgroup_index_add(&inspection.members, attachment) == 0)
        cgroup_each(&attachment->cgroup, inspect_cgroup, &inspection);
    check_loopback(&inspection);
    if (inspection.counted.table.count > 0)
        tell(&inspection,
             text_format("sockets made in another cgroup pass no hook, and it holds %zu",
                         inspection.counted.table.count));
    cgroup_index_release(&inspection.members);
    set_release(&inspection.counted);
}
