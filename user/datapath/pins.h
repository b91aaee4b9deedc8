/* An engine's directory of pinned maps: /sys/fs/bpf/peergate/INSTANCE. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

#define BPFFS_PATH "/sys/fs/bpf"
#define PINS_PATH  BPFFS_PATH "/peergate"

/* Begins the names of the pins that are not maps. */
#define LINK_PREFIX "link_"

/*
 * Mounts bpffs if it is missing, and makes the directory. One that exists must hold maps of this
 * build's format or an earlier one, which its `format` link names.
 */
int pins_prepare(const char *instance, char path[PATH_MAX], struct error *error);

/* Keeps earlier releases from taking the maps for theirs. */
int pins_raise_format(const char *path, struct error *error);

/* The maps themselves live on for as long as an attached program uses them. */
void pins_remove(const char *instance);

/* The id of each pinned map, by name. */
json_t *pins_list(const char *instance);

/*
 * Pins those maps again that still exist. If bpffs was unmounted, the attached hooks have kept
 * their maps alive, and a new set would leave those hooks enforcing with nobody to serve them.
 */
int pins_restore(const char *instance, const json_t *ids, struct error *error);

/* Another descriptor of a map, through which it cannot be changed. */
int pins_reopen_to_read(int map);

/* By its id, one can tell whether a map is still there without holding it. */
uint32_t pins_map_id(int map);
bool pins_map_exists(uint32_t id);
