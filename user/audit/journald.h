/* Entries for systemd's journal, in its native protocol: one datagram each, which never waits. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define JOURNALD_SOCKET "/run/systemd/journal/socket"

/* Returns a socket, or a negative errno if no journal listens. */
int journald_open(void);

/* Each member of `fields` becomes PEERGATE_NAME. `priority` is one of syslog's. */
bool journald_send(int fd, const char *message, int priority, const json_t *fields);
