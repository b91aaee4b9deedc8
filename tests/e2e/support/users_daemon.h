/* `peergate serve`, through which the lab's users get the back end `kernel`. */
#pragma once

#include "e2e/support/process.h"

/* Returns once it listens. */
struct process *users_daemon_start(void);
