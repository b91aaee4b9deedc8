/* A user namespace in which the caller keeps its ids, and has every capability over what it makes.
 */
#pragma once

/* For a process with one thread, which can be dumped: else it may not write the maps. */
int user_namespace_enter(void);

/* Has a child make one, and try a mount there. Returns its descriptor. */
int user_namespace_make(void);
