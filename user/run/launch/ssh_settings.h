/*
 * ssh refuses to start if a file that its settings include is neither root's nor the user's. In a
 * user namespace without root, root's files seem to be nobody's. So the command gets its own
 * copies.
 */
#pragma once

/* For a process in a mount namespace of its own, once RUN_DIRECTORY has been covered. */
void ssh_settings_adopt(void);
