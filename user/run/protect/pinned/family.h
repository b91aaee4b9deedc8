/*
 * Yama lets only an ancestor read a process, so a pinned workload descends from its supervisor,
 * which also adopts the orphans. When the command ends the supervisor does, and leaves the
 * command's status to peergate.
 */
#pragma once

#include <sys/types.h>

/* A descriptor that is readable when a child has changed. */
int family_watch(void);
void family_tend(int watch, pid_t command, int reports);
