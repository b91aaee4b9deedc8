#include "util/apparmor.h"

#include <fcntl.h>
#include <string.h>

#include "util/file.h"
#include "util/macros.h"

#define PROFILE_PATH "/proc/thread-self/attr/apparmor/current"
#define OUR_PROFILE  "peergate (unconfined)\n"

int apparmor_leave_profile(void)
{
    AUTO_CLOSE int fd = open(PROFILE_PATH, O_RDONLY | O_CLOEXEC);
    char profile[sizeof(OUR_PROFILE) + 1] = "";

    if (fd < 0 || read(fd, profile, sizeof(profile) - 1) < 0 || strcmp(profile, OUR_PROFILE) != 0)
        return 0;
    return file_put(AT_FDCWD, PROFILE_PATH, "changeprofile unconfined");
}
