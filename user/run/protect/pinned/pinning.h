/*
 * A workload with no namespace of its own, which the supervisor pins to peergate's proxy. It makes
 * each of the workload's sockets, and binds, connects and opens them to callers itself. It also
 * does what mounts do for other workloads: it hides files, and closes the kernel's controls.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "net/listener.h"
#include "run/protect/pinned/signing.h"
#include "util/list.h"

enum {
    MAX_OPEN_PORTS = 32,
};

/* peergate's listeners on loopback. All but the first want signatures, which are slow. */
enum door {
    DOOR_PROXY,     /* wants the token */
    DOOR_JVM_PROXY, /* for a client that sends none */
    DOOR_INQUIRIES, /* stands in for port 53 */
    DOOR_HOST,      /* stands in for the ports of the host's own services */
    DOOR_COUNT,
};

/* What the command's process sends to the supervisor with its filter's listener. */
struct pin {
    pid_t command; /* the supervisor's child */
    uint16_t ports[DOOR_COUNT];
    struct signing_key key;
    uint16_t open_ports[MAX_OPEN_PORTS]; /* on which the host may call the workload; or 0 */
    uint64_t name_space;                 /* sets the workload's abstract names apart */
};

struct pinning {
    const struct string_list *hidden;  /* real paths */
    const struct string_list *exposed; /* patterns of util/path_pattern.h: not hidden after all */
    const struct string_list *closed;  /* patterns: the sockets that are hidden by name */
    const struct string_list *kept;    /* patterns: the sockets of others that it may use */
    struct pin pin;
    int doors[DOOR_COUNT]; /* the supervisor holds the proxies, so that nobody gets their ports */
};
