/* Steps for rearranging a private mount namespace. */
#pragma once

#include <sys/stat.h>

/*
 * Covers a file with /dev/null, or a directory with an empty one of the same mode. That has the
 * same owner too, if our user namespace has an id for them. A file's cover is mounted
 * `nosymfollow`, by which the supervisor tells it from the real /dev/null, and refuses writes to
 * it.
 */
int mount_cover(const char *path);

/* Returns a detached copy of the mounts at and below a path. */
int mount_copy(int parent, const char *path);

/* Puts such a copy at `path`, making what is missing of it. */
int mount_graft(int copy, const char *path);

/* Makes a path and all below it read-only, and deaf to what the host mounts there later. */
int mount_seal(const char *path);
