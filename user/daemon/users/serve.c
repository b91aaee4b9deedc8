#include "daemon/users/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "control/socket.h"
#include "daemon/notify.h"
#include "daemon/users/session.h"
#include "datapath/remote_protocol.h"
#include "datapath/support.h"
#include "util/file.h"

enum {
    LOCK_TIMEOUT_MS = 2000,
    RETRY_MS = 100,
    SESSION_DESCRIPTORS = 256,
};

struct server {
    int lock;
    int listener;
    int signals;
};

static void server_release(struct server *server)
{
    release_fd(&server->lock);
    release_fd(&server->listener);
    release_fd(&server->signals);
}

static int open_listener(struct server *server, struct error *error)
{
    const struct sockaddr_un address = {AF_UNIX, REMOTE_SOCKET_PATH};
    AUTO_CLOSE int directory = control_open_directory();

    server->lock = openat(directory, "serve.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (server->lock < 0)
        return error_system(error, directory < 0 ? directory : last_error(),
                            "cannot use " RUN_DIRECTORY);
    if (file_lock_within(server->lock, LOCK_TIMEOUT_MS) < 0)
        return error_set(error, -EBUSY, "another `peergate serve` is running; stop it first");

    server->listener = notify_passed_socket();
    if (server->listener >= 0)
        return fcntl(server->listener, F_SETFL, O_NONBLOCK) < 0
                   ? error_system(error, last_error(), "cannot use the socket from systemd")
                   : 0;

    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    unlink(REMOTE_SOCKET_PATH);
    if (server->listener < 0 ||
        bind(server->listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        chmod(REMOTE_SOCKET_PATH, 0666) < 0 || listen(server->listener, SOMAXCONN) < 0)
        return error_system(error, last_error(), "cannot listen on " REMOTE_SOCKET_PATH);
    return 0;
}

/* SIGTERM and SIGINT stay blocked: a session ends with its run, and not with the daemon. */
static _Noreturn void run_session(struct server *server, int accepted)
{
    const int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

    server_release(server);
    close(accepted);
    setsid();
    signal(SIGCHLD, SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){SESSION_DESCRIPTORS, SESSION_DESCRIPTORS});
    if (connection >= 0)
        session_serve(connection);
    _exit(EXIT_SUCCESS);
}

/* The child accepts. We never hold a user's connection, of which even the closing can block. */
static bool start_session(struct server *server)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    const pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        run_session(server, ends[1]);
    }
    close(ends[1]);

    AUTO_CLOSE int accepted = ends[0];
    return child > 0 && read(accepted, &(char){0}, 1) == 0;
}

int serve_users(struct error *error)
{
    CLEANUP(server_release) struct server server = {-1, -1, -1};
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    umask(077);
    server.signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (server.signals < 0)
        return error_system(error, last_error(), "cannot wait for signals");

    if (geteuid() != 0)
        return error_set(error, -EPERM, "this needs root; start it with sudo");

    int status = support_check_kernel(error);
    if (status == 0)
        status = open_listener(&server, error);
    if (status < 0)
        return status;
    fputs("peergate: ready\n", stderr);

    struct pollfd watched[] = {{server.signals, POLLIN, 0}, {server.listener, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[0].revents)
        if (!start_session(&server))
            poll(NULL, 0, RETRY_MS);
    return 0;
}
