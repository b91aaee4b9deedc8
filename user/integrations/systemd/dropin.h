/* The drop-in that attaches a service at each of its starts, and takes the ways around from it. */
#pragma once

#include <stdbool.h>

#include "integrations/systemd/manager.h"
#include "util/file.h"

#define UNIT_FOLDER "/etc/systemd/system"

/* Drop-ins apply in the order of their names, and a later one could clear our ExecCondition. */
#define DROPIN_NAME "zz-peergate.conf"

/* Refuses a program or a consumer that a unit file would not read literally. */
int dropin_compose(const char *program, const char *consumer, const struct unit *unit,
                   struct bytes *text, struct error *error);

/* For all the services that a selector names, so it makes no exception for any. */
int dropin_compose_selected(const char *program, const char *consumer, struct bytes *text,
                            struct error *error);

/*
 * Orders changes to drop-ins, until the descriptor that it returns is closed. The commands that
 * systemd runs for a starting unit do not take it.
 */
int dropin_lock(struct error *error);

bool dropin_exists(const char *unit);
int dropin_write(const char *unit, const struct bytes *text, struct error *error);

/* Also removes its folder, if that is left empty. */
int dropin_remove(const char *unit, struct error *error);
