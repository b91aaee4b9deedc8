/* Can this machine, and this process, enforce at all? */
#pragma once

#include "util/error.h"

/* Each error says what is missing and what to do about it. */
int support_check_rights(struct error *error);
int support_check_cgroups(struct error *error);
int support_check_btf(struct error *error);
int support_check_kernel(struct error *error); /* those two */

/* All of the above. */
int support_check(struct error *error);

/* The same for a process that this one would start as root, as through sudo. */
int support_check_for_root(struct error *error);
