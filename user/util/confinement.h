/* Is this process a run's command, or one that came from it? */
#pragma once

#include <stdbool.h>

/* On any back end, whatever became of the environment, and also once peergate has ended. */
bool is_inside_run(void);
