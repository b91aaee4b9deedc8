/* Work that goes on in the background, while a test does its worst to peergate. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "lab/probe/probe.h"

enum {
    MOST_ROUNDS = 1000000, /* at one a millisecond */
};

/* A probe runs one such loop at a time. */
static struct {
    pthread_t thread;
    struct endpoint peer;
    int (*step)(void);
    int stream;
    useconds_t pause_us;
    atomic_bool stop;
    unsigned long long passed;
    unsigned long long failed;
} loop;

static int echo_on_stream(void)
{
    return probe_echo(loop.stream, NULL);
}

static int echo_anew(void)
{
    const struct linger reset = {.l_onoff = 1};
    AUTO_CLOSE int fd = probe_connect(&loop.peer, SOCK_STREAM);

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    return fd < 0 ? fd : probe_echo(fd, NULL);
}

static int try_both_transports(void)
{
    AUTO_CLOSE int fd = probe_socket(&loop.peer, SOCK_DGRAM);
    const ssize_t sent = sendto(fd, "probe", 5, 0, &loop.peer.any, loop.peer.size);

    return echo_anew() == -EPERM && sent < 0 ? -EPERM : 0;
}

static void *repeat(void *context)
{
    for (int round = 0; round < MOST_ROUNDS && !loop.stop; round++) {
        ++*(loop.step() == 0 ? &loop.passed : &loop.failed);
        usleep(loop.pause_us);
    }
    return context;
}

PROBE_COMMAND(begin, "stream|connect|intrude ADDRESS PORT [PAUSE_MS]")
{
    loop.pause_us = 1000 * (arguments[3] ? (useconds_t)probe_number(arguments[3], 100) : 1);
    loop.peer = probe_endpoint(arguments[1], arguments[2]);
    loop.step = strcmp(arguments[0], "connect") == 0 ? echo_anew : try_both_transports;
    if (strcmp(arguments[0], "stream") == 0) {
        loop.step = echo_on_stream;
        loop.stream = probe_connect(&loop.peer, SOCK_STREAM);
    }
    loop.stop = false;
    loop.passed = loop.failed = 0;
    return loop.stream < 0 ? loop.stream : -pthread_create(&loop.thread, NULL, repeat, NULL);
}

PROBE_COMMAND(end, "")
{
    loop.stop = true;
    pthread_join(loop.thread, NULL);
    probe_say("%s passed, %s failed", loop.passed ? "some" : "none", loop.failed ? "some" : "none");
    return 0;
}
