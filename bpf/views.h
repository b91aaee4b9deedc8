/*
 * What bpftool shows of the two maps of approvals. It prints a map by the types that it was
 * declared with, a line for each member, and `char` arrays as text. These cover the same bytes as
 * those of bpf/layout.h, and have no members for what would only be in the reader's way.
 * docs/daemon.md describes them as interface.
 */
#pragma once

#include "bpf/layout.h"

#define SKIP_8                                                                                     \
    __u64:                                                                                         \
    64
#define SKIP_16                                                                                    \
    SKIP_8;                                                                                        \
    SKIP_8
#define SKIP_32                                                                                    \
    SKIP_16;                                                                                       \
    SKIP_16

/* NOLINTBEGIN(readability-identifier-naming): bpftool prints these names. */
enum __attribute__((packed)) shown_transport {
    none = TRANSPORT_NONE,
    icmp = TRANSPORT_PING,
    tcp = TRANSPORT_TCP,
    udp = TRANSPORT_UDP,
};
/* NOLINTEND(readability-identifier-naming) */

struct shown_approval_key {
    __u64 cgroup_id;
    SKIP_16;
    __u16 port;
    enum shown_transport protocol;
    __u8 port_bits;
};

struct shown_approval {
    __u64 expires_ns;
    SKIP_32;
    SKIP_32;
    SKIP_32;
    SKIP_32;
    SKIP_32;
    char consumer[LABEL_CONSUMER_SIZE];
    char name[APPROVAL_NAME_SIZE];
    char address[LABEL_ADDRESS_SIZE];
    char expires[LABEL_TIME_SIZE];
};

struct shown_name {
    __u64 expires_ns;
    __u64 used_ns;
    struct access_mask access;
    char name[APPROVAL_NAME_SIZE];
};

#define SHOWS(view, member, layout, original)                                                      \
    _Static_assert(sizeof(struct view) == sizeof(struct layout) &&                                 \
                       __builtin_offsetof(struct view, member) ==                                  \
                           __builtin_offsetof(struct layout, original),                            \
                   #view " must follow " #layout)

SHOWS(shown_approval_key, port, approval_key, peer.port);
SHOWS(shown_approval, consumer, labelled_approval, labels.consumer);
SHOWS(shown_approval, expires, labelled_approval, labels.expires);
SHOWS(shown_name, name, approval, name);
