/* What the patterns of `applies_to` stand for. No I/O. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum selector_kind {
    SELECT_UNIT,
    SELECT_SLICE,
    SELECT_USER,
    SELECT_CGROUP,
    SELECT_LABEL, /* KEY=VALUE */
    SELECT_IMAGE,
};

/* The folder of drop-ins that systemd reads for just these services, without its ".d". */
bool selector_dropin_name(const char *pattern, char name[NAME_MAX]);

/* Below the cgroup root. */
bool selector_slice_path(const char *slice, char path[PATH_MAX]);

/*
 * Gives the part of a cgroup's pattern that has no `*`. Returns the pattern for that one's
 * children, or NULL if all of it is selected.
 */
const char *selector_split_cgroup(const char *pattern, char parent[PATH_MAX]);

/* Could one name match both? It may say so of two that have several `*` each, though none does. */
bool selector_overlaps(const char *one, const char *other);

/* A pattern without a tag stands for every tag, and Docker Hub and localhost need not be named. */
bool selector_matches_image(const char *pattern, const char *name);
