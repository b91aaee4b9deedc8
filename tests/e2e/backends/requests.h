/*
 * Requests to `peergate serve`, each with its checks, for a child that has become a lab user. They
 * are apart from their tests because the maps' layouts and the harness share some names.
 */
#pragma once

#include <sys/types.h>

enum {
    QUEUED_CONNECTIONS = 3000
};

/* Another user's process. */
extern pid_t bystander;

/* For root: notes the one client of the echo port, with the help of any `sockets` map. */
void find_alices_socket(const char *pin);

/* For root: notes the one element of a run's `listeners`. */
void find_roots_listeners(const char *pin);

void ask_to_move_others(void);
void connect_from_a_user_namespace(void);
void enter_and_find_no_network(void);
void ask_from_another_cgroup(void);
void ask_about_alices_socket(void);
void send_bad_requests(void);
void read_what_the_tracker_wrote(void);
void fill_the_quota(void);
void find_the_quota_full(void);
void steer_to_roots_resolver(void);
void connect_once(void);
void create_below_an_overridable_program(void);
void find_no_account(void);
void leave_descriptors_unread(void);
void queue_connections(void);
void find_a_long_route_passed(void);
void find_a_long_route_refused(void);
