/* The socket files that the supervisor has bound for a pinned workload. */
#pragma once

#include "run/protect/lookup.h"

/* Takes over the handle, which keeps the inode's number from being used again. */
int own_files_add(struct handle *file);
bool own_files_have(const struct handle *file);

/* Is it a socket that a process outside serves? */
bool own_files_is_foreign(const struct handle *file);
