/* The system calls that can change a file or a name: the filter that stops them, and their form. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

enum operation {
    OPERATION_OPEN,
    OPERATION_OPENAT2,
    OPERATION_TRUNCATE,
    OPERATION_CHMOD,
    OPERATION_CHOWN,
    OPERATION_SETXATTR,
    OPERATION_REMOVEXATTR,
    OPERATION_MKNOD,
    OPERATION_MKDIR,
    OPERATION_SYMLINK,
    OPERATION_LINK,
    OPERATION_UNLINK,
    OPERATION_RENAME,
    OPERATION_MOUNT,
    OPERATION_LANDLOCK,
    /* For run/protect/sockets.h. These come after all that is about files. */
    OPERATION_SOCKET,
    OPERATION_SOCKETPAIR,
    OPERATION_INTERFACE,
    /* For run/protect/pinned. */
    OPERATION_CONNECT,
    OPERATION_BIND,
    OPERATION_LISTEN,
    OPERATION_SENDTO,
    OPERATION_SENDMSG,
    OPERATION_RULESET,
};

/* One call, whichever of its variants and ABIs was used. Addresses are in the caller's memory. */
struct call {
    enum operation operation;
    struct call_path {
        int fd;
        bool has_text; /* or else it is the descriptor's own file */
        uint64_t text;
    } paths[2];
    uint32_t flags; /* as the variant that ends in "at" takes them */
    uint32_t mode;
    uint32_t ids[2]; /* owner and group */
    uint64_t number; /* a length, a size or a device */
    uint64_t text;   /* a link's target, an attribute's name or a mount's source */
    uint64_t type;   /* of a mount */
    uint64_t data;   /* an attribute's value, a mount's options or a struct open_how */
    bool is_native;
};

/* Beyond the calls that change files. */
struct interception {
    bool unix_sockets; /* see run/protect/sockets.h */
    bool pinned;       /* see run/protect/pinned/pinning.h */
    bool reading;      /* every open() */
};

/* Filters this process and its descendants. Returns the descriptor on which their calls arrive. */
int calls_intercept(struct interception wanted);

bool calls_decode(const struct seccomp_data *data, struct call *call);
