/* What the daemon tells systemd, if that started it, and what systemd keeps for it. */
#pragma once

#include "util/file.h"

void notify_state(const char *state);

/* Has systemd forget what an earlier daemon gave it to keep under this name. */
void notify_drop(const char *name);

/* The one socket of a socket unit, or -1. */
int notify_passed_socket(void);

/* Visits what was kept. It can be called once. */
void notify_each_kept(void (*visit)(void *context, const char *name, const struct bytes *content),
                      void *context);
