/*
 * The veth pair between the workload's network namespace and ours, and the routes at its two ends.
 * Ours has no other link and forwards nothing. Each call works in the caller's namespace.
 */
#pragma once

#include <stdbool.h>

/* Makes the pair, with the far end in that namespace, and every address but the workload's local.
 */
int links_set_up_ours(int workloads_namespace, bool has_ipv6);

/* Gives the workload its addresses, and sends all else to our end. */
int links_set_up_workloads(bool has_ipv6);
