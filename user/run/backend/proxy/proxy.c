#include "run/backend/proxy/proxy.h"

#include <netinet/tcp.h>
#include <sys/random.h>

#include "net/sockaddr.h"
#include "run/backend/proxy/files.h"
#include "run/backend/proxy/restraints.h"
#include "run/backend/proxy/start.h"
#include "run/backend/start.h"
#include "run/launch/descendants.h"
#include "run/launch/descriptors.h"
#include "run/launch/environment.h"
#include "run/launch/isolate.h"
#include "util/text.h"

#define LOOPBACK_HOSTS "localhost,127.0.0.1,::1"

struct proxy_state {
    struct relay_sockets sockets;
    struct proxy_files files;
    struct pinning pinning;
};

static int proxy_probe(struct error *error)
{
    if (!isolate_has_landlock())
        return error_set(error, -ENOSYS, "it takes Landlock (add it to lsm= at boot)");

    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int status =
        fd < 0 ? last_error() : signing_require(fd, AF_INET, &(struct signing_key){0});
    return status < 0 ? error_system(error, status, "it takes TCP signatures (CONFIG_TCP_MD5SIG)")
                      : 0;
}

static const char *proxy_unmet(const struct run_options *options, const struct policy *policy)
{
    if (policy->binary_count > 0 || options->binaries)
        return "binaries";
    if (policy->has_ping)
        return "protocol: icmp";
    for (size_t i = 0; policy->mode != MODE_PROXY_ONLY && i < policy->endpoint_count; i++)
        if (policy->endpoints[i].protocol == PROTOCOL_UDP)
            return "protocol: udp";
    if (policy->inbound == INBOUND_ALL)
        return "inbound: all";
    if (options->published.count > 0 && policy->inbound == INBOUND_NONE)
        return "inbound: none beside --publish";
    return policy->files.is_enforced ? "filesystem_policy" : NULL;
}

/* It has its key, if any, before it listens, so that nobody else can ever have connected. */
static int open_door(enum door door, struct pin *pin)
{
    const struct address any = address_from_ipv4((uint8_t[4]){0});
    union socket_address local;
    socklen_t size = sockaddr_make(door == DOOR_HOST ? &any : &localhost_addresses[0], 0, &local);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (door != DOOR_PROXY && signing_require(fd, AF_INET, &pin->key) < 0) ||
        (door == DOOR_HOST &&
         setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &(int){LOOPBACK_INDEX}, sizeof(int)) < 0) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, size) < 0 || getsockname(fd, &local.any, &size) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return last_error();
    pin->ports[door] = sockaddr_port(&local);
    return take_fd(&fd);
}

/* The variables name the last proxy. */
static int open_doors(struct proxy_state *state)
{
    static const enum relay_role roles[DOOR_COUNT] = {[DOOR_PROXY] = RELAY_PROXY,
                                                      [DOOR_JVM_PROXY] = RELAY_OWN_PROXY,
                                                      [DOOR_INQUIRIES] = RELAY_DNS,
                                                      [DOOR_HOST] = RELAY_HOST_DOOR};
    struct pin *pin = &state->pinning.pin;
    int status = getrandom(pin, sizeof(*pin), 0) == sizeof(*pin) ? 0 : last_error();

    for (size_t door = DOOR_COUNT; status == 0 && door-- > 0;) {
        const int fd = open_door((enum door)door, pin);

        state->pinning.doors[door] = fd;
        status = relay_sockets_add(&state->sockets, roles[door], fd);
    }
    return status;
}

/* The command listens there itself. Else the host's callers would meet another's server. */
static int check_published(const struct array *published, struct error *error)
{
    for (size_t i = 0; i < 2 * published->count; i++) {
        const uint16_t port = ((const uint16_t *)published->items)[i / 2];
        union socket_address local;
        const socklen_t size = sockaddr_make(&localhost_addresses[i % 2], port, &local);
        AUTO_CLOSE int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

        if ((fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
             bind(fd, &local.any, size) < 0) &&
            errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL)
            return error_system(error, last_error(), "cannot publish port %u", port);
    }
    return 0;
}

static int proxy_open(struct run *run, struct engine_options *options, struct error *error)
{
    struct proxy_state *state = run->backend_state = calloc(1, sizeof(*state));
    int status = state ? open_doors(state) : -ENOMEM;

    if (status < 0)
        return error_system(error, status, "cannot open the proxy");
    /* An inherited Unix socket that can still be aimed would reach any socket file. */
    status = descriptors_make_safe(false, error);
    if (status == 0)
        status = check_published(&run->options.published, error);
    if (status == 0)
        status = proxy_files_open(&state->files, run, error);
    if (status < 0)
        return status;
    options->datapath = DATAPATH_RELAYED;
    run->attachment_id = RELAYED_CGROUP_ID;
    return backend_start_engine(
        run, options, &(struct attach_plan){.cgroup = RELAYED_CGROUP, .relay = &state->sockets},
        error);
}

/* The proxy cannot reach the command's own servers. The supervisor tells those from the host's. */
static int complete_variables(struct run *run, const struct pin *pin)
{
    const struct policy *policy = run->consumer.policy;
    const bool exempts = policy->loopback == LOOPBACK_OWN && policy->mode != MODE_PROXY_ONLY;
    const uint16_t port = pin->ports[DOOR_JVM_PROXY];
    AUTO_FREE char *java = text_format("-Dhttp.proxyPort=%u -Dhttps.proxyPort=%u%s", port, port,
                                       exempts ? " -Dhttp.nonProxyHosts=localhost|127.*" : "");
    int status = java ? environment_add_java_options(&run->environment, java) : -ENOMEM;

    /* git would first try without the token, which is a denial. */
    if (status == 0)
        status = environment_set(&run->environment, "GIT_HTTP_PROXY_AUTHMETHOD", "basic");
    if (status == 0 && exempts)
        status = environment_set(&run->environment, "no_proxy", LOOPBACK_HOSTS);
    if (status == 0 && exempts)
        status = environment_set(&run->environment, "NO_PROXY", LOOPBACK_HOSTS);
    return status;
}

static int proxy_launch(struct run *run, struct launch_plan *plan, pid_t *command,
                        struct error *error)
{
    struct proxy_state *state = run->backend_state;
    const struct array *published = &run->options.published;

    if (complete_variables(run, &state->pinning.pin) < 0) {
        error_system(error, -ENOMEM, "cannot prepare the command's environment");
        return EXIT_RUN_FAILED;
    }
    if (proxy_files_complete(&state->files, run, error) < 0 || descendants_adopt(error) < 0)
        return EXIT_RUN_FAILED;
    _Static_assert((int)MAX_OPEN_PORTS == MAX_PUBLISHED_PORTS, "each has its place");
    for (size_t i = 0; i < MAX_OPEN_PORTS; i++)
        state->pinning.pin.open_ports[i] =
            i < published->count ? ((const uint16_t *)published->items)[i] : 0;
    state->pinning.hidden = &state->files.hidden;
    state->pinning.exposed = &state->files.exposed;
    state->pinning.closed = &run->covers.hidden;
    state->pinning.kept = &run->covers.kept;
    plan->protect.pinning = &state->pinning;
    plan->protect.makes_sockets = false;
    plan->protect.sources.environment = run->environment.items;
    return proxy_start_command(plan, command, error);
}

static bool proxy_holds(const struct run *run, pid_t pid)
{
    (void)run;
    return restraints_hold(pid);
}

static bool is_workload(const void *context, pid_t pid)
{
    return proxy_holds(context, pid);
}

static void proxy_kill(struct run *run)
{
    descendants_kill(&(struct workload){.holds = is_workload, .context = run});
}

static int proxy_close(struct run *run, struct error *error)
{
    AUTO_FREE struct proxy_state *state = take_pointer(&run->backend_state);

    (void)error;
    proxy_kill(run);
    if (state) {
        relay_sockets_release(&state->sockets);
        proxy_files_release(&state->files);
    }
    return 0;
}

const struct backend proxy_backend = {
    .name = "proxy",
    .needs_proxy = true,
    .probe = proxy_probe,
    .unmet = proxy_unmet,
    .unmet_here = proxy_files_unmet,
    .open = proxy_open,
    .launch = proxy_launch,
    .holds = proxy_holds,
    .kill = proxy_kill,
    .close = proxy_close,
};
