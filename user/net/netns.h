/* Network namespaces, by descriptor. -1 stands for the caller's own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Names a process's namespace for as long as that exists. A `pid` of 0 is the caller. */
int netns_inode_of(pid_t pid, ino_t *inode);
int netns_open(pid_t pid, ino_t *inode);

/* Each does its work there, and comes back. */
int netns_call(int netns, int (*function)(void *context), void *context);
int netns_socket(int netns, int family, int type, int protocol);

/* Its user namespace, as namespace_inode() names that, or 0. */
uint32_t netns_owner(int netns);

/* The number by which the hooks know it. Unlike its inode, that is never used again. */
int netns_cookie(int netns, uint64_t *cookie);

/* Enters a namespace of any kind for good, and first the user namespace that owns it. */
int namespace_join(int namespace);

/* Is that process in this user namespace, or in one below it? */
bool namespace_holds(int user_namespace, pid_t pid);

/* Names a process's namespace of any kind, such as "pid". It is 0 if there is no such process. */
uint32_t namespace_inode(pid_t pid, const char *kind);
