/* The command `ca`. */
#pragma once

#include "control/instance.h"

int authority_print(const struct instance *instance, struct control_call *call,
                    const json_t *request, struct error *error);
int authority_rotate(const struct instance *instance, struct control_call *call,
                     const json_t *request, struct error *error);
