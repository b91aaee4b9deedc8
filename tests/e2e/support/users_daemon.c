#include "e2e/support/users_daemon.h"

struct process *users_daemon_start(void)
{
    struct process *daemon = process_start((struct command){.argv = LIST("peergate", "serve")});

    assert_eventually(strstr(process_errors(daemon), "ready"));
    return daemon;
}
