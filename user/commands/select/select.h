/*
 * `peergate select STEP`, which the daemon and the generator's units run:
 *
 *   check         Can this host keep the selection on standard input?
 *   apply         Attaches what it selects, and gives up what it no longer does
 *   new           Judges the cgroups that a guard holds back
 *   hold [SLICE]  Makes that slice's cgroup, or those of `cgroups`, and confines or guards them
 */
#pragma once

/* Returns its exit status. Warnings, and then any error, are the lines of its output. */
int select_main(int argc, char **argv);
