/* Commands that talk to an echo server. */
#include <string.h>

#include "lab/probe/probe.h"

enum {
    SLOT_MAX = 15
};

/* Sockets that outlast a command. Zero is standard input, so it can mean "none". */
static int slots[SLOT_MAX + 1];

static int connect_to(char **address_and_port, int type)
{
    const struct endpoint peer = probe_endpoint(address_and_port[0], address_and_port[1]);

    return probe_connect(&peer, type);
}

PROBE_COMMAND(tcp, "ADDRESS PORT")
{
    AUTO_CLOSE int fd = connect_to(arguments, SOCK_STREAM);

    return fd < 0 ? fd : probe_echo(fd, NULL);
}

PROBE_COMMAND(udp, "ADDRESS PORT")
{
    AUTO_CLOSE int fd = connect_to(arguments, SOCK_DGRAM);

    return fd < 0 ? fd : probe_echo(fd, NULL);
}

/* UDP without connect(). */
PROBE_COMMAND(sendto, "ADDRESS PORT")
{
    const struct endpoint peer = probe_endpoint(arguments[0], arguments[1]);
    AUTO_CLOSE int fd = probe_socket(&peer, SOCK_DGRAM);

    return fd < 0 ? fd : probe_echo(fd, &peer);
}

/* The same, and it waits for no answer. */
PROBE_COMMAND(post, "ADDRESS PORT")
{
    const struct endpoint peer = probe_endpoint(arguments[0], arguments[1]);
    AUTO_CLOSE int fd = probe_socket(&peer, SOCK_DGRAM);

    if (fd < 0)
        return fd;
    return sendto(fd, "probe", strlen("probe"), 0, &peer.any, peer.size) < 0 ? last_error() : 0;
}

/* Connects and sends nothing, so the peer need not echo. */
PROBE_COMMAND(connect, "tcp|udp ADDRESS PORT")
{
    AUTO_CLOSE int fd = connect_to(arguments + 1, probe_socket_type(arguments[0]));

    return fd < 0 ? fd : 0;
}

/* Connects, and keeps the socket in a numbered slot for `use`. */
PROBE_COMMAND(open, "SLOT tcp|udp ADDRESS PORT")
{
    int *slot = &slots[probe_number(arguments[0], SLOT_MAX)];

    if (*slot)
        probe_misuse("slot in use", arguments[0]);

    const int fd = connect_to(arguments + 2, probe_socket_type(arguments[1]));
    if (fd < 0)
        return fd;
    *slot = fd;
    return 0;
}

static int *open_slot(const char *number)
{
    int *slot = &slots[probe_number(number, SLOT_MAX)];

    if (!*slot)
        probe_misuse("empty slot", number);
    return slot;
}

PROBE_COMMAND(use, "SLOT")
{
    return probe_echo(*open_slot(arguments[0]), NULL);
}

PROBE_COMMAND(close, "SLOT")
{
    int *slot = open_slot(arguments[0]);

    close(*slot);
    *slot = 0;
    return 0;
}
