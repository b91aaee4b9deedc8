/* The system's service manager, asked through systemctl. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "integrations/systemd/name.h"
#include "util/list.h"

/* The lists of commands that systemd may run in a cgroup which no start has attached. */
enum unit_list {
    UNIT_CONDITION,
    UNIT_RELOAD,
    UNIT_STOP,
    UNIT_STOP_POST,
    UNIT_LIST_COUNT,
};

extern const char *const unit_list_names[UNIT_LIST_COUNT];

enum first_command {
    FIRST_NONE,
    FIRST_ATTACHES,
    FIRST_OWN,
};

struct unit {
    char name[UNIT_NAME_SIZE]; /* its real name, if it was asked for by an alias */
    char load_state[32];       /* "loaded", "not-found", "masked"... */
    char invocation[40];       /* changes at every start */
    char cgroup[PATH_MAX];     /* a directory, or "" while it has none */
    pid_t pid;                 /* one of its processes, or 0 */
    char triggers[1024];       /* the units that start it, with spaces between */

    bool has_our_condition;
    enum first_command first[UNIT_LIST_COUNT];
    bool has_own_root; /* RootDirectory or RootImage */
    bool accepts_255;  /* its SuccessExitStatus counts 255 as success */
    bool remains;      /* RemainAfterExit */
    bool is_early;     /* DefaultDependencies=no */
    bool has_bus_name;
    bool delegates;
    bool is_root;
};

bool manager_is_running(void);

/* Adds the services that match. The verb is "list-units" or "list-unit-files". */
int manager_list(const char *verb, const char *pattern, struct string_list *names,
                 struct error *error);
int manager_start(const char *name, struct error *error);

int manager_describe(const char *name, struct unit *unit, struct error *error);

/* Has systemd read all unit files again. */
int manager_reload(struct error *error);

/* Reads, and cuts up, the output of `systemctl show`. `hierarchy` is where cgroup v2 is mounted. */
void unit_parse(char *properties, const char *hierarchy, struct unit *unit);
