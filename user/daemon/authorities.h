/* Keeps the CAs of the daemon's consumers young, and stored. */
#pragma once

#include "daemon/state.h"

/* Before anything is attached. What is wrong with one consumer's CA is only a warning. */
int authorities_open(struct daemon *daemon, struct error *error);

/* Makes those that are missing or due, and reports what is wrong with them. */
void authorities_renew(const struct daemon *daemon, const struct warning_sink *warnings);
