/* Attaches a systemd service, now and at every later start. Each `name` is from unit_name(). */
#pragma once

#include <stdbool.h>

#include "util/error.h"

/* Installs the drop-in, and attaches the service if it runs. It prints warnings. */
int service_attach(const char *consumer, const char *name, struct error *error);

/* What the drop-in runs at each start, from inside the service's cgroup. */
int service_attach_starting(const char *consumer, const char *name, bool is_selected,
                            struct error *error);

/* Would the drop-in of a selector confine all that it runs, and leave it working? */
int service_check_selectable(const char *consumer, const char *name, struct error *error);

/* Ends the attachment, and removes the drop-in. With neither, it is -ENOENT. */
int service_detach(const char *name, struct error *error);
