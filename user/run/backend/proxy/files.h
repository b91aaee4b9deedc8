/* What mounts do for the commands of other back ends, as lists for the supervisor. */
#pragma once

#include "run/state.h"

struct proxy_files {
    char folder[32]; /* of what we give the command, or empty */
    struct string_list hidden;
    struct string_list exposed;
};

/* The back end's `unmet_here`. */
const char *proxy_files_unmet(struct run *run, struct error *why);

/* Ahead of the command's environment, which names files in the folder. */
int proxy_files_open(struct proxy_files *files, struct run *run, struct error *error);

/* Fills the folder and the lists, and adds to the run's protected files. */
int proxy_files_complete(struct proxy_files *files, struct run *run, struct error *error);

void proxy_files_release(struct proxy_files *files);
