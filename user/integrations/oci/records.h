/*
 * What a container's engine has on record about it. Docker and Podman put none of that into the
 * OCI config, and answer no question about a container while they start it, so their files are
 * read.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "util/error.h"

enum {
    CONTAINER_ID_LENGTH = 64
};

/*
 * Returns a new object with `id`, and with as much of this as is known:
 *
 *   engine, storage   "docker" or "podman", and the folder of its files
 *   name, image       as the engine lists them
 *   images            every name that the image has there
 *   labels            the container's, among which the engine has mixed the image's
 *   image_labels, image_annotations   what the image itself carries
 *
 * `inside` is a path below the engine's storage, such as the container's root. `annotations`, which
 * may be NULL, count only under Kubernetes, where the engine writes them.
 */
json_t *records_read(const char *id, const char *inside, const json_t *annotations);

json_t *records_of_bundle(const char *id, const char *folder, const json_t *config);

/* Podman keeps labels in a database. It answers once the container has been started. */
bool records_await_labels(const json_t *record);
int records_ask_labels(json_t *record, struct error *error);
