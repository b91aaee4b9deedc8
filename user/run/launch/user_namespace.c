#include "run/launch/user_namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/file.h"
#include "util/macros.h"

static int map_id(const char *path, unsigned id)
{
    char line[32];

    snprintf(line, sizeof(line), "%u %u 1", id, id);
    return file_put(AT_FDCWD, path, line);
}

int user_namespace_enter(void)
{
    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    int status = unshare(CLONE_NEWUSER) < 0 ? last_error() : map_id("/proc/self/uid_map", uid);

    if (status == 0)
        status = file_put(AT_FDCWD, "/proc/self/setgroups", "deny");
    return status < 0 ? status : map_id("/proc/self/gid_map", gid);
}

/* AppArmor may let the namespace be made, and then refuse each capability in it. */
static int make_at(int place)
{
    const int status = user_namespace_enter();

    if (status < 0)
        return status;

    AUTO_CLOSE int made = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    return made < 0 || unshare(CLONE_NEWNS) < 0 ||
                   mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
                   dup3(made, place, O_CLOEXEC) < 0
               ? last_error()
               : 0;
}

int user_namespace_make(void)
{
    AUTO_CLOSE int place = open("/", O_PATH | O_CLOEXEC);
    int wait_status = 0;

    /* With no signal at its end, it can be waited for even while SIGCHLD is ignored. */
    const pid_t child = place < 0 ? -1 : (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0)
        _exit(-make_at(place));
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &wait_status, __WALL)) < 0)
        return last_error();
    if (wait_status != 0)
        return WIFEXITED(wait_status) ? -WEXITSTATUS(wait_status) : -EINTR;
    return take_fd(&place);
}
