/* The part of lab.h that deals with the two hosts. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include "e2e/support/lab.h"

/* Enough for a few hundred thousand datagrams. It is used only as they queue up. */
enum {
    RECEIVE_BUFFER = 256 << 20
};

void lab_move_to(enum lab_host host)
{
    const char *path = host == LAB_FAR ? "/run/netns/far" : "/run/netns/near";
    AUTO_CLOSE int namespace = MUST(open(path, O_RDONLY | O_CLOEXEC));

    MUST(setns(namespace, CLONE_NEWNET));
}

int lab_socket(enum lab_host host, int family, int type, int protocol)
{
    const int buffer = RECEIVE_BUFFER;

    lab_move_to(host);
    const int fd = MUST(socket(family, type | SOCK_CLOEXEC, protocol));
    lab_move_to(LAB_NEAR);

    if (type != SOCK_STREAM)
        MUST(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof(buffer)));
    return fd;
}

struct endpoint lab_endpoint(const char *address, uint16_t port)
{
    struct endpoint endpoint;

    if (!endpoint_parse(address, port, &endpoint))
        fail("not an address: %s", address);
    return endpoint;
}

int lab_listen(enum lab_host host, int type, const char *address, uint16_t port)
{
    const struct endpoint local = lab_endpoint(address, port);
    const int fd = lab_socket(host, local.any.sa_family, type, 0);
    const int on = 1;

    if (type == SOCK_STREAM)
        MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    if (bind(fd, &local.any, local.size) < 0)
        fail("cannot bind %s port %u: %s", address, port, strerror(errno));
    if (type == SOCK_STREAM)
        MUST(listen(fd, SOMAXCONN));
    return fd;
}

/* A marker that is lost is sent again, and a late copy is not taken for the next one. */
static void pass_marker(int sender, int receiver, const struct endpoint *far, size_t marker)
{
    const int pause_ms = 500;

    for (int waited = 0; waited < TIMEOUT_MS; waited += pause_ms) {
        size_t arrived;

        MUST(sendto(sender, &marker, sizeof(marker), 0, &far->any, far->size));
        while (poll(&(struct pollfd){.fd = receiver, .events = POLLIN}, 1, pause_ms) == 1)
            if (MUST(recv(receiver, &arrived, sizeof(arrived), 0)) == sizeof(arrived) &&
                arrived == marker)
                return;
    }
    fail("the barrier's marker did not reach the far host");
}

/*
 * A packet on a veth or on loopback waits in a queue of the processor that sent it. So a marker
 * sent from each processor in turn arrives after all that was under way.
 */
void lab_barrier(void)
{
    const struct endpoint far = lab_endpoint(FAR_V4, BARRIER_PORT);
    AUTO_CLOSE int receiver = lab_socket(LAB_FAR, AF_INET, SOCK_DGRAM, 0);
    AUTO_CLOSE int sender = lab_socket(LAB_NEAR, AF_INET, SOCK_DGRAM, 0);
    cpu_set_t allowed;

    /* A child that another thread has just forked may still hold the last barrier's socket. */
    assert_eventually(bind(receiver, &far.any, far.size) == 0);
    MUST(sched_getaffinity(0, sizeof(allowed), &allowed));
    for (size_t processor = 0; processor < CPU_SETSIZE; processor++) {
        cpu_set_t one = {0};

        if (!CPU_ISSET(processor, &allowed))
            continue;
        CPU_SET(processor, &one);
        MUST(sched_setaffinity(0, sizeof(one), &one));
        pass_marker(sender, receiver, &far, processor);
    }
    MUST(sched_setaffinity(0, sizeof(allowed), &allowed));
}
