/* What the daemon tells systemd, if that started it, and what systemd keeps for it. */
#pragma once

#include "util/file.h"

void notify_state(const char *state);

/* Has systemd hold these bytes, in memory, for the next daemon. They replace any of that name. */
void notify_keep(const char *name, const struct bytes *content);

/* The one socket of a socket unit, or -1. */
int notify_passed_socket(void);

/* Visits what was kept. It can be called once. */
void notify_each_kept(void (*visit)(void *context, const char *name, const struct bytes *content),
                      void *context);
