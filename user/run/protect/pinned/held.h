/*
 * The supervisor's copies of the workload's sockets, from their making until they have a peer or
 * listen. It has no other way to one, since a container's default filter refuses pidfd_getfd().
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct held_socket {
    int fd;
    int family;
    ino_t inode;
    bool is_in_use;
};

/* Takes over `fd`, of which the workload has a copy. */
void held_add(int fd, int family);

/* Or NULL. The result is good until the next call here. */
const struct held_socket *held_find(ino_t inode);
void held_drop(ino_t inode);

/* Lets go of those that the workload has closed, which frees their addresses. */
void held_sweep(void);

/* For a child, which must keep no other socket open. */
void held_keep_only(int fd);
