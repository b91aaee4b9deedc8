/* What the commands that operate the daemon, or with `--run` a run, have in common. */
#pragma once

#include "control/client.h"
#include "proto/inet/target.h"

struct operate_options {
    const char *run;      /* the name or the pid of the `peergate run` to ask, or NULL */
    const char *consumer; /* the daemon's, for the commands that are about one */
    bool prefers_run;     /* with neither of those, root too means the only run */
    uint32_t seconds;     /* `--for`, or 0 */
    bool save;
    bool rotate;
    bool retire;
    bool dry_run;
    bool unconfined;
    bool json;
    bool follow;
};

/* A request that needs no more than the options. `operand` may be NULL. */
json_t *instance_request(const struct operate_options *options, const char *command,
                         const char *operand);

/* Gives the card of the run that the options mean, or NULL for the daemon. */
int instance_choose(const struct operate_options *options, json_t **card, struct error *error);
const char *instance_name(const json_t *card);

/* Takes `request`, and sends it to the instance that the options name. `on_item` may be NULL. */
int instance_ask(const struct operate_options *options, json_t *request, item_handler *on_item,
                 void *context, struct error *error);
