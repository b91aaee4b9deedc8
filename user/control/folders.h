/*
 * Where control sockets and cards are kept. Root's are in /run/peergate, and those of a run without
 * root in a private folder of its user's. No variable moves them, so every run can hide them all.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "util/error.h"

struct control_folder {
    char path[40];
};

enum {
    CONTROL_FOLDERS_MAX = 3
};

/* Makes /run/peergate, which all may list, and opens it. */
int control_open_directory(void);

/* The one for this process's own socket. It is made and opened. */
int control_folder_open(struct control_folder *folder, struct error *error);

/* Root's, and then those private ones that the caller, or the user behind sudo, has. */
size_t control_folders_list(struct control_folder folders[CONTROL_FOLDERS_MAX]);

/* Makes the folder that this user's runs could come to need, since only what exists can be hidden.
 */
void control_folder_reserve(uid_t uid);
