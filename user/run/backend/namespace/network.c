#include "run/backend/namespace/network.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "run/backend/namespace/links.h"
#include "run/backend/namespace/steering.h"
#include "run/launch/user_namespace.h"
#include "util/file.h"

#define APPARMOR_SWITCH "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

/* In memory that the builder shares with us, as it does its descriptors. */
struct building {
    struct network network;
    int our_namespace;
    int our_netfilter;
    int status;
    struct error error;
};

/* AppArmor lets the namespace be made, and then refuses each capability in it. */
static int refuse_namespace(int status, struct error *error)
{
    CLEANUP(bytes_release) struct bytes setting = {0};

    if (file_read(AT_FDCWD, APPARMOR_SWITCH, 16, &setting) == 0 && setting.data[0] == '1')
        return error_set(error, status,
                         "AppArmor keeps user namespaces from this program; its package, or "
                         "`sudo make install`, brings the profile that allows them");
    if (status == -ENOSPC)
        return error_set(error, status,
                         "a limit in /proc/sys/user allows no more user or network namespaces");
    return error_system(error, status, "cannot make a user namespace with a network of its own");
}

static int open_own(const char *path, int *namespace)
{
    *namespace = open(path, O_RDONLY | O_CLOEXEC);
    return *namespace < 0 ? last_error() : 0;
}

/* In a container these may be read-only, and the network works without them. */
static int enter_new_network(int *namespace)
{
    if (unshare(CLONE_NEWNET) < 0)
        return last_error();
    file_put(AT_FDCWD, "/proc/sys/net/ipv6/conf/all/disable_ipv6", "0");
    file_put(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    return open_own("/proc/self/ns/net", namespace);
}

/* It ends in ours. */
static int make_namespaces(struct building *building)
{
    int status = user_namespace_enter();

    if (status == 0)
        status = open_own("/proc/self/ns/user", &building->network.user_namespace);
    if (status == 0)
        status = enter_new_network(&building->network.workloads_namespace);
    if (status == 0)
        status = enter_new_network(&building->our_namespace);
    return status < 0 ? refuse_namespace(status, &building->error) : 0;
}

static int steer(int (*add_rules)(int netfilter), int *netfilter, struct error *error)
{
    *netfilter = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    const int status = *netfilter < 0 ? last_error() : add_rules(*netfilter);
    if (status < 0)
        error_system(error, status,
                     "cannot steer traffic, which takes the kernel's modules nf_tables, "
                     "nft_tproxy and nft_socket");
    return status;
}

static int build_ours(struct building *building, bool has_ipv6)
{
    struct network *network = &building->network;
    int status = links_set_up_ours(network->workloads_namespace, has_ipv6);

    if (status < 0)
        return error_system(&building->error, status,
                            "cannot make a link, which takes the kernel's module veth");
    status = relay_sockets_open_transparent(&network->sockets);
    if (status < 0)
        return error_system(&building->error, status, "cannot listen in a network namespace");
    return steer(steering_take_all, &building->our_netfilter, &building->error);
}

static int build_workloads(struct building *building, bool has_ipv6)
{
    struct network *network = &building->network;
    int status = setns(network->workloads_namespace, CLONE_NEWNET) < 0
                     ? last_error()
                     : links_set_up_workloads(has_ipv6);

    if (status == 0)
        status = relay_sockets_open_loopback(&network->sockets);
    if (status == 0)
        status = relay_sockets_listen(&network->proxy, RELAY_OWN_PROXY, &localhost_addresses[0],
                                      &network->proxy_port);
    if (status < 0)
        return error_system(&building->error, status, "cannot set up the command's network");
    return steer(steering_take_vacant_ports, &network->netfilter, &building->error);
}

static int build(struct building *building)
{
    AUTO_CLOSE int ipv6 = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int status = make_namespaces(building);

    if (status == 0)
        status = build_ours(building, ipv6 >= 0);
    return status < 0 ? status : build_workloads(building, ipv6 >= 0);
}

int network_make(struct network *network, struct error *error)
{
    struct building *building =
        mmap(NULL, sizeof(*building), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (building == MAP_FAILED)
        return error_system(error, last_error(), "cannot make a user namespace");
    *building =
        (struct building){.network = NETWORK_NONE, .our_namespace = -1, .our_netfilter = -1};
    building->status = error_set(&building->error, -EINTR, "cannot make a user namespace");

    /* With no signal at its end, it can be waited for even while SIGCHLD is ignored. */
    const pid_t builder = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (builder == 0) {
        building->status = build(building);
        _exit(EXIT_SUCCESS);
    }
    if (builder > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(builder, NULL, __WALL));

    const int status = building->status;
    release_fd(&building->our_namespace);
    release_fd(&building->our_netfilter);
    *network = building->network;
    if (status < 0) {
        *error = building->error;
        network_release(network);
    }
    munmap(building, sizeof(*building));
    return status;
}

void network_release(struct network *network)
{
    relay_sockets_release(&network->sockets);
    relay_sockets_release(&network->proxy);
    release_fd(&network->netfilter);
    release_fd(&network->workloads_namespace);
    release_fd(&network->user_namespace);
}
