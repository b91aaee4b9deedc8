/* The audit log. A line that cannot be written is lost and counted, and stops nothing. */
#pragma once

#include "audit/event.h"
#include "util/error.h"

enum log_format {
    LOG_FORMAT_JSON,
    LOG_FORMAT_OCSF,
};

enum log_outlet {
    OUTLET_FILE,   /* that we have opened not to block, be it a pipe or a terminal */
    OUTLET_SHARED, /* standard output as others have it, whose flags are not ours to change */
    OUTLET_SOCKET, /* likewise */
    OUTLET_JOURNALD,
};

struct audit_log {
    enum log_format format; /* the owner's to set */
    enum log_outlet outlet;
    char host_name[NAME_SIZE];
    int fd;    /* -1 for no log */
    bool torn; /* the file ends in part of a line */
    uint64_t lines_lost;
    uint64_t lines_owned_up; /* of those, how many the file already tells of */
};

#define AUDIT_LOG_NONE ((struct audit_log){.fd = -1})

/* Is it neither "-", for standard output, nor "journald"? */
bool audit_log_is_path(const char *path);

/* Appends to `path`. An open log moves there, and stays where it was if that fails. */
int audit_log_open(struct audit_log *log, const char *path, struct error *error);
void audit_log_close(struct audit_log *log);

void audit_log_write(struct audit_log *log, const struct audit_event *event);
