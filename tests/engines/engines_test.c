/* Docker, Podman and containerd as Debian 12 and 13 ship them, set up as the manual says. */
#include <netinet/in.h>

#include "e2e/support/container.h"
#include "e2e/support/e2e.h"
#include "engines/host.h"

#define POLICY                                                                                     \
    "network_policies:\n"                                                                          \
    "  site: {endpoints: [{host: " WEB_NAME ", port: " ECHO_PORT_TEXT "}]}\n"                      \
    "  siblings:\n"                                                                                \
    "    trust: configured_service\n"                                                              \
    "    endpoints: [{host: db, port: " ECHO_PORT_TEXT "}]\n"                                      \
    "    exceptions: [{cidr: 10.88.0.0/13}]\n"

#define DOCKER_CONFIG                                                                              \
    "{\"bip\": \"10.90.0.1/24\", \"exec-opts\": [\"native.cgroupdriver=cgroupfs\"],\n"             \
    " \"default-address-pools\": [{\"base\": \"10.91.0.0/16\", \"size\": 24}],\n"                  \
    " \"default-runtime\": \"peergate\",\n"                                                        \
    " \"runtimes\": {\"peergate\": {\"path\": \"/usr/bin/peergate-oci-runtime\"},\n"               \
    "              \"peergate-app\": {\"path\": \"/usr/bin/peergate-oci-runtime\",\n"              \
    "                                 \"runtimeArgs\": [\"--consumer\", \"app\"]}}}\n"

/* A build machine may lack the controllers, and the right to raise limits. */
#define PODMAN_CONFIG                                                                              \
    "[containers]\npids_limit = 0\ndefault_ulimits = []\nlog_driver = \"none\"\n"                  \
    "[engine]\nruntime = \"runc\"\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"none\"\n"

#define CONFINED_DOCKER "docker run --runtime peergate-app"
#define CONFINED_PODMAN "podman run --annotation peergate.consumer=app"
#define CONFINED_CTR                                                                               \
    "ctr run --cpu-shares 0 --runc-binary /usr/bin/peergate-oci-runtime --annotation "             \
    "peergate.consumer=app"
#define PROBE " " IMAGE " /probe"

#define TEST_IN_BOTH(name)                                                                         \
    static void name(const char *release);                                                         \
    Test(debian12, name)                                                                           \
    {                                                                                              \
        name("bookworm");                                                                          \
    }                                                                                              \
    Test(debian13, name)                                                                           \
    {                                                                                              \
        name("trixie");                                                                            \
    }                                                                                              \
    static void name(const char *release)

E2E_SUITE(debian12);
E2E_SUITE(debian13);

static struct echo *echo;

static void start_host(const char *release)
{
    echo = echo_start(LAB_FAR, ECHO_PORT);
    host_start(release, POLICY);
}

static void start_docker(const char *release)
{
    start_host(release);
    host_write("/etc/docker/daemon.json", DOCKER_CONFIG);
    host_spawn("PATH=/usr/libexec/peergate:$PATH exec dockerd");
    assert_eventually(host_shell("docker version").status == 0);
    host_do("docker import /image.tar " IMAGE);
}

static void start_podman(const char *release)
{
    start_host(release);
    host_write("/etc/containers/containers.conf", PODMAN_CONFIG);
    host_do("podman import /image.tar " IMAGE);
}

static void assert_confined(struct workload *workload)
{
    assert_answer(workload, "ok", "reach %s %d 4", WEB_NAME, ECHO_PORT);
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
    assert_equal(echo_connections(echo, OTHER_V4), 0);
}

static void assert_does_not_start(const char *script, const char *words)
{
    const struct outcome outcome = host_shell(format("%s pid", script));

    cr_assert_neq(outcome.status, 0, "%s", script);
    assert_text(outcome.out, "");
    assert_contains(outcome.err, words);
}

/* To a denied host, by way of the engine's bridge, from another address of its network. */
static const char *open_frames(struct workload *workload, const char *kind, const char *bridge,
                               const char *source)
{
    return workload_ask(workload, "frames %s eth0 %.17s %s %s %d", kind,
                        host_do(format("cat /sys/class/net/%s/address", bridge)), source, OTHER_V4,
                        ECHO_PORT);
}

static bool frame_arrives(struct workload *workload)
{
    const size_t before = echo_datagrams(echo, OTHER_V4);

    workload_ask(workload, "frame");
    return echo_datagrams(echo, OTHER_V4) > before;
}

TEST_IN_BOTH(dockers_wrapper_leaves_no_packet_socket_and_starts_nothing_privileged)
{
    start_docker(release);

    struct workload *workload = host_workload(CONFINED_DOCKER " -i --name box" PROBE);
    assert_confined(workload);
    for (const char *const *kind = LIST("packet", "xdp"); *kind; kind++)
        assert_text(open_frames(workload, *kind, "docker0", "10.90.0.9"), "EPERM");
    assert_lacks(host_do("peergate doctor"), "warning");

    assert_text(host_shell("docker exec box /probe socket 17 3 0").out, "EPERM\n");
    assert_text(host_do("docker exec box /probe socket 2 1 0"), "ok\n");
    assert_contains(host_shell("docker exec --privileged box /probe pid 2>&1").out,
                    "cannot be confined");

    assert_does_not_start(CONFINED_DOCKER " --privileged" PROBE, "CAP_SYS_ADMIN");
    assert_does_not_start(CONFINED_DOCKER " --cap-add NET_ADMIN" PROBE, "CAP_NET_ADMIN");
    assert_does_not_start(CONFINED_DOCKER " --pid host" PROBE, "--pid=host");
    assert_does_not_start(CONFINED_DOCKER " --cgroupns host" PROBE, "--cgroupns=host");
    assert_does_not_start(CONFINED_DOCKER " -v /var/run/docker.sock:/s" PROBE, "/run/docker.sock");

    workload = host_workload(CONFINED_DOCKER " -i --network host" PROBE);
    assert_confined(workload);
    assert_answer(workload, "EPERM", "socket %d %d 0", AF_PACKET, SOCK_RAW);
}

TEST_IN_BOTH(a_running_container_of_docker_loses_its_frames_when_it_is_attached)
{
    const char *target = "--pid $(docker inspect -f '{{.State.Pid}}' box)";

    start_docker(release);

    struct workload *workload = host_workload("docker run -i --name box" PROBE);
    for (const char *const *kind = LIST("packet", "direct", "xdp"); *kind; kind++) {
        assert_text(open_frames(workload, *kind, "docker0", "10.90.0.9"), "ok");
        cr_assert(frame_arrives(workload), "%s", *kind);
        assert_text(host_do(format("peergate attach app %s 2>&1", target)), "");
        cr_assert_not(frame_arrives(workload), "%s", *kind);
        assert_confined(workload);
        host_do(format("peergate detach %s", target));
    }
}

TEST_IN_BOTH(a_network_that_docker_connects_later_brings_its_names)
{
    start_docker(release);
    host_do("docker network create back");
    assert_answer(host_workload("docker run -i --name db --network back" PROBE), "ok",
                  "serve tcp 0.0.0.0 %d", ECHO_PORT);
    assert_answer(host_workload(CONFINED_DOCKER " -i --network back" PROBE), "ok", "reach db %d 4",
                  ECHO_PORT);

    struct workload *workload = host_workload(CONFINED_DOCKER " -i --name box" PROBE);
    assert_lacks(workload_ask(workload, "reach db %d 4", ECHO_PORT), "ok");
    host_do("docker network connect back box");
    assert_answer(workload, "ok", "reach db %d 4", ECHO_PORT);
    assert_confined(workload);

    host_restart_daemon();
    assert_answer(workload, "ok", "reach db %d 4", ECHO_PORT);
}

TEST_IN_BOTH(podmans_hook_resolves_names_stops_frames_and_starts_nothing_privileged)
{
    start_podman(release);

    struct workload *workload = host_workload("podman run -i --cap-add NET_RAW" PROBE);
    assert_text(open_frames(workload, "packet", "podman0", "10.88.0.99"), "ok");
    cr_assert(frame_arrives(workload));

    workload = host_workload(CONFINED_PODMAN " -i --cap-add NET_RAW" PROBE);
    assert_confined(workload);
    assert_text(open_frames(workload, "packet", "podman0", "10.88.0.99"), "ok");
    cr_assert_not(frame_arrives(workload));
    assert_lacks(host_do("peergate doctor"), "warning");

    /* Its very first act is a lookup. */
    assert_text(host_do(CONFINED_PODMAN PROBE " reach " WEB_NAME " " ECHO_PORT_TEXT " 4"), "ok\n");
    assert_confined(host_workload(CONFINED_PODMAN " -i --network host" PROBE));
    assert_does_not_start(CONFINED_PODMAN " --privileged" PROBE, "CAP_SYS_ADMIN");
    assert_does_not_start(CONFINED_PODMAN " --network host --cap-add NET_RAW" PROBE, "CAP_NET_RAW");
}

/* The refusal of a POST shows that the client has trusted the gateway. */
TEST_IN_BOTH(an_image_without_a_store_trusts_the_ca_and_its_successor)
{
    const char *post = " localhost/curl /bin/curl -4sS -d x https://" WEB_NAME;

    start_docker(release);
    host_write("/etc/containers/containers.conf", PODMAN_CONFIG);
    host_write("/etc/peergate/policies/app.yaml",
               "network_policies: {site: {endpoints: [{host: " WEB_NAME
               ", port: 443, l7: {access: read-only}}]}}\n");
    host_import("localhost/curl", "curl env cat");
    host_do("podman import /programs.tar localhost/curl; peergate reload");
    host_do("iptables -P FORWARD ACCEPT"); /* Docker's policy would drop Podman's packets */

    assert_contains(host_do(format(CONFINED_DOCKER " --read-only --user 7%s", post)),
                    "METHOD_FORBIDDEN");
    host_do("peergate ca --rotate --retire app");
    assert_contains(host_do(format(CONFINED_PODMAN " --read-only%s", post)), "METHOD_FORBIDDEN");

    host_do(CONFINED_DOCKER " -di --name box -e SSL_CERT_FILE=/own localhost/curl /bin/cat");

    const char *variables = host_do("docker exec box /bin/env");
    assert_contains(variables, "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/peergate/ca-bundle.pem\n");
    assert_contains(variables, "SSL_CERT_FILE=/own\n");
    assert_contains(host_do("docker exec box /bin/cat /etc/ssl/certs/peergate/ca-bundle.pem"),
                    host_do("peergate ca app"));
}

TEST_IN_BOTH(containerds_wrapper_leaves_no_packet_socket_and_starts_nothing_privileged)
{
    start_host(release);
    host_spawn("exec containerd");
    assert_eventually(host_shell("test -S /run/containerd/containerd.sock && ctr version").status ==
                      0);
    assert_text(host_do("ctr run --cpu-shares 0 --rm --rootfs /image free /probe socket 17 3 0"),
                "ok\n");

    struct workload *workload =
        host_workload(CONFINED_CTR " --net-host --rootfs /image box /probe");
    assert_confined(workload);
    assert_answer(workload, "EPERM", "socket %d %d 0", AF_PACKET, SOCK_RAW);
    assert_text(host_shell("ctr task exec --exec-id 1 box /probe socket 17 3 0").out, "EPERM\n");
    assert_does_not_start(CONFINED_CTR " --privileged --rootfs /image other /probe",
                          "CAP_SYS_ADMIN");
}

#define FORBIDDEN "tcp " OTHER_V4 " " ECHO_PORT_TEXT
#define ALLOWED   "reach " WEB_NAME " " ECHO_PORT_TEXT " 4"

static struct outcome select_containers(const char *consumer, const char *selectors)
{
    host_write(format("/etc/peergate/policies/%s.yaml", consumer),
               format(POLICY "applies_to: {containers: {%s}}\n", selectors));
    return host_shell("peergate reload");
}

static void assert_selects(const char *engine)
{
    const char *run = format("%s run --rm", engine);
    struct workload *early =
        host_workload(format("%s -i --name early --label team=red" PROBE, run));
    struct workload *other = host_workload(format("%s -i --name other" PROBE, run));

    assert_contains(host_do("peergate status --unconfined"), "early");
    assert_status(select_containers("app", "labels: {team: r*}"), 0);
    assert_confined(early);
    assert_lacks(host_do("peergate status --unconfined --json"), "early");
    assert_contains(host_do("peergate status --unconfined --json"), IMAGE);
    assert_text(host_shell(format("%s --label team=red" PROBE " " FORBIDDEN, run)).out, "EPERM\n");
    assert_text(host_do(format("%s --label team=red" PROBE " " ALLOWED, run)), "ok\n");

    host_do("peergate attach app --container other");
    assert_confined(other);
    host_do("peergate detach --container other");

    /* By another name of the same image, and then by its id. */
    host_do(format("%s tag " IMAGE " example.org/tools/probe:2", engine));
    assert_status(select_containers("tools", "images: [example.org/tools/*]"), 0);
    assert_confined(other);
    assert_text(
        host_shell(format("%s $(%s images -q " IMAGE " | head -1) /probe " FORBIDDEN, run, engine))
            .out,
        "EPERM\n");
    assert_does_not_start(format("%s --label team=red" PROBE, run), "make them agree");

    assert_status(select_containers("tools", ""), 0);
    assert_answer(other, "ok", "%s", FORBIDDEN);
    host_stop_daemon();
    assert_does_not_start(format("%s --label team=red" PROBE, run), "daemon");
    assert_text(host_do(format("%s --label team=blue" PROBE " " FORBIDDEN, run)), "ok\n");

    host_start_daemon("--default-consumer tools");
    assert_answer(other, "EPERM", "%s", FORBIDDEN);
    assert_text(host_shell(format("%s" PROBE " " FORBIDDEN, run)).out, "EPERM\n");
    host_do(format("%s import --change 'LABEL team=red' /image.tar localhost/labelled", engine));
    assert_does_not_start(format("%s localhost/labelled /probe", run), "may come from its image");
    assert_equal(echo_connections(echo, OTHER_V4), 2);
}

TEST_IN_BOTH(selectors_take_dockers_containers)
{
    start_docker(release);
    host_do("mv /etc/docker/daemon.json /tmp");
    assert_contains(select_containers("app", "images: [none]").err, "default-runtime");
    host_do("mv /tmp/daemon.json /etc/docker");
    assert_selects("docker");
}

TEST_IN_BOTH(selectors_take_podmans_containers)
{
    start_podman(release);
    host_do("rm /usr/sbin/dockerd");
    assert_selects("podman");
}

#define STEP "FROM " IMAGE "\nRUN [\"/probe\", %s, \"" ECHO_PORT_TEXT "\"%s]\n"

static void assert_builds_confined(const char *build)
{
    const size_t before = echo_connections(echo, OTHER_V4);
    const char *script = format("%s --no-cache /context 2>&1", build);

    host_do("mkdir -p /context");
    host_write("/context/Dockerfile", format(STEP, "\"tcp\", \"" OTHER_V4 "\"", ""));
    host_start_daemon("");
    host_do(script);
    assert_equal(echo_connections(echo, OTHER_V4), before + 1);

    host_start_daemon("--default-consumer app");
    assert_contains(host_shell(script).out, "EPERM");
    assert_equal(echo_connections(echo, OTHER_V4), before + 1);

    const size_t allowed = echo_connections(echo, WEB_V4);
    host_write("/context/Dockerfile", format(STEP, "\"reach\", \"" WEB_NAME "\"", ", \"4\""));
    host_do(script);
    assert_equal(echo_connections(echo, WEB_V4), allowed + 1);
}

TEST_IN_BOTH(builds_of_docker_are_confined)
{
    start_docker(release);
    assert_builds_confined("DOCKER_BUILDKIT=0 docker build");
    assert_builds_confined("DOCKER_BUILDKIT=1 docker build --progress plain");
}

TEST_IN_BOTH(builds_of_podman_are_confined)
{
    start_podman(release);
    assert_builds_confined("podman build --ulimit nofile=1024 --ulimit nproc=1024");
}

#define IN_CONTAINER(flags) "docker run --rm -i " flags " tools "
#define RUN_INSIDE          "peergate run -v --allow " WEB_NAME ":80 -- "

static void assert_pinned(const char *docker_run)
{
    const struct outcome fetched = host_shell(
        format("%s" RUN_INSIDE "sh -c 'curl -fsS " WEB_NAME "; curl -sS " OTHER_NAME "; "
               "curl -sS --noproxy \"*\" " WEB_V4 "; peergate why; echo kept >/tmp/file'",
               docker_run));

    assert_status(fetched, 0);
    assert_contains(fetched.err, "back end proxy is taken");
    assert_contains(fetched.out, LAB_PAGE);
    assert_contains(fetched.out, "HOST_NOT_ALLOWED");
    assert_contains(fetched.out, "PROXY_REQUIRED");

    struct workload *inside = host_workload(format("%s" RUN_INSIDE "probe", docker_run));
    struct workload *outside = host_workload(format("%s probe", docker_run));
    struct wire *wire = wire_start();
    const char *const *ways = LIST("tcp", "udp", "sendto", "fastopen");

    for (const char *const *way = ways; *way; way++)
        cr_assert_str_neq(workload_ask(inside, "%s %s %d", *way, WEB_V4, ECHO_PORT), "ok");
    assert_answer(inside, "EPERM", "socket %d %d 0", AF_PACKET, SOCK_RAW);
    assert_answer(inside, "EPERM", "socket %d %d %d", AF_INET, SOCK_RAW, IPPROTO_UDP);
    workload_ask(inside, "resolve " OTHER_NAME);
    assert_equal(WIRE_COUNT(wire, .port = ECHO_PORT) + WIRE_COUNT(wire, .payload = "other"), 0);
    for (const char *const *way = ways; *way; way++)
        assert_answer(outside, "ok", "%s %s %d", *way, WEB_V4, ECHO_PORT);

    /* peergate is the container's first process. */
    assert_answer(inside, "EPERM", "trace 1");
    assert_answer(inside, "EACCES", "read /proc/1/environ");
    assert_answer(inside, "ok", "serve tcp 127.0.0.1 %d", SECOND_PORT);
    assert_answer(inside, "ok", "tcp 127.0.0.1 %d", SECOND_PORT);
    assert_answer(inside, "ok", "unix_listen /tmp/own.sock");
    assert_answer(inside, "ok", "unix /tmp/own.sock");
    assert_status(workload_finish(inside), 0);
}

TEST_IN_BOTH(run_works_inside_a_container_with_dockers_defaults)
{
    start_docker(release);
    host_import("tools", "peergate probe curl /bin/sh /usr/lib/apt/apt-helper "
                         "/usr/lib/apt/methods/http /usr/share/dpkg/cputable "
                         "/usr/share/dpkg/tupletable");
    assert_pinned(IN_CONTAINER(""));
    assert_pinned(IN_CONTAINER("--user 1000:1000"));

    /* As root, apt would change its user. */
    const char *download = "/usr/lib/apt/apt-helper -o \"APT::System=Debian dpkg interface\" "
                           "download-file http://" WEB_NAME "/ /tmp/page";
    host_do(format(IN_CONTAINER("") RUN_INSIDE "sh -c '%s'", download));
    assert_contains(
        host_shell(format(IN_CONTAINER("") RUN_INSIDE "sh -c 'unset APT_CONFIG; %s'", download))
            .err,
        "setgroups");
}
