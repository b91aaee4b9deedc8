/* Adds `peergate oci-hook` to a bundle's config. */
#pragma once

#include "integrations/oci/bundle.h"

/* Is set in the environment of the hook that we add. */
#define WRAPPER_VARIABLE "PEERGATE_ADDED_BY"

struct hook {
    const char *program;  /* an absolute path */
    const char *consumer; /* the value of --consumer, or NULL */
};

/*
 * The config with the hook as the last of createRuntime, in place of any that we added before.
 * Every byte outside "hooks" stays as it was. `config` is an object that oci_parse() accepts.
 */
int hooks_add(const struct bytes *config, const struct hook *hook, struct bytes *result,
              struct error *error);

/* Has the wrapper added it? */
bool hooks_has_ours(const json_t *config);

/* Also takes CAP_NET_RAW away. config.json changes at one stroke, and keeps its owner and mode. */
int hooks_install(const struct bundle *bundle, const struct hook *hook, struct error *error);
