/* What can be read of a policy file that may be bad, so that its workloads can be held back. */
#pragma once

#include "policy/model/policy.h"

/*
 * A policy with only its selectors and its consumer, which is the one that the file names, as far
 * as that can be read, and else that of its own name. Fails only for want of memory.
 */
int policy_salvage(const char *path, struct policy **policy);
