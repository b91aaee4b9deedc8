/* Our AppArmor profile confines nothing. It lets peergate have user namespaces on Ubuntu. */
#pragma once

/* Before running another's program, which would inherit that. Without the profile it does nothing.
 */
int apparmor_leave_profile(void);
