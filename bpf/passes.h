/* What a mode lets through. The relay compiles this too. */
#pragma once

#include "bpf/layout.h"

static inline __attribute__((always_inline)) bool passes(const struct attachment_config *config,
                                                         enum outcome outcome)
{
    if (outcome == OUTCOME_ALLOWED || config->mode == HOOK_ALLOW)
        return true;
    if (outcome == OUTCOME_BASELINE || outcome == OUTCOME_ABOVE_CEILING ||
        (config->has_ceiling && (outcome == OUTCOME_EXPIRED || outcome == OUTCOME_NAME_MISMATCH)))
        return false;
    /* A source route could lead to a link-local address, so audit refuses it as well. */
    return config->mode == HOOK_AUDIT && outcome != OUTCOME_METADATA &&
           outcome != OUTCOME_LINK_LOCAL && outcome != OUTCOME_ROUTING &&
           outcome != OUTCOME_NO_RESOLVER && outcome != OUTCOME_NO_GATEWAY &&
           outcome != OUTCOME_NOT_INFERENCE;
}
