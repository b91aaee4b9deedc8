#include "run/launch/isolate.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/file.h"

enum {
    ABI_WITH_REFER = 2,
    ABI_WITH_TCP = 4,
    ABI_WITH_SCOPES = 6,
    ACCESS_TCP = 3, /* to bind and to connect */
    SCOPE_ABSTRACT_UNIX_SOCKET = 1,
    SCOPE_SIGNAL = 2,
};

/* Older headers lack the last two members. */
struct ruleset {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

/*
 * Any Landlock domain bars tracing out of it, and the /proc files that go with tracing. A domain
 * must restrict something: abstract sockets if the kernel can, which have no file to hide, and
 * else the making of block devices.
 */
static int enter_landlock(long abi, struct isolation isolation)
{
    struct ruleset rules = {.scoped = SCOPE_ABSTRACT_UNIX_SOCKET |
                                      (isolation.shares_user ? SCOPE_SIGNAL : 0)};

    if (abi < ABI_WITH_SCOPES)
        rules = (struct ruleset){.handled_access_fs =
                                     LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_REFER};
    if (isolation.closes_tcp && abi >= ABI_WITH_TCP)
        rules.handled_access_net = ACCESS_TCP;
    /* Once any layer speaks of files, each must allow a move to another directory. */
    if (isolation.restricts_files)
        rules.handled_access_fs |= LANDLOCK_ACCESS_FS_REFER;

    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    const struct landlock_path_beneath_attr renames = {.allowed_access = LANDLOCK_ACCESS_FS_REFER,
                                                       .parent_fd = root};

    if (ruleset < 0 ||
        (rules.handled_access_fs &&
         syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &renames, 0) < 0) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return last_error();
    return 0;
}

static _Noreturn void write_maps(int process, int start)
{
    static const char identity[] = "0 0 4294967295";
    char byte;
    const bool written = read(start, &byte, 1) == 0 &&
                         file_put(process, "uid_map", identity) == 0 &&
                         file_put(process, "gid_map", identity) == 0;

    _exit(written ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Nor can a process trace out of its user namespace. In this one, every id stands for itself. */
static int enter_user_namespace(void)
{
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_CLOEXEC);
    int start[2];
    int result = 0;

    if (pipe2(start, O_CLOEXEC) < 0)
        return last_error();

    /* Only a process that stays outside may write the maps. */
    const pid_t helper = fork();
    if (helper == 0) {
        close(start[1]);
        write_maps(self, start[0]);
    }

    const int status = helper < 0 || unshare(CLONE_NEWUSER) < 0 ? last_error() : 0;
    close(start[0]);
    close(start[1]);
    if (helper > 0)
        waitpid(helper, &result, 0);
    return status == 0 && result != 0 ? -EPERM : status;
}

static long landlock_abi(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool isolate_has_landlock(void)
{
    return landlock_abi() >= ABI_WITH_REFER;
}

bool isolate_closes_abstract_sockets(void)
{
    return landlock_abi() >= ABI_WITH_SCOPES;
}

/* A domain that restricts files forbids mounts, and with them a sandbox of the command's own. */
bool isolate_prefers_user_namespace(bool restricts_files)
{
    return !restricts_files && !isolate_closes_abstract_sockets();
}

int isolate_process(struct isolation isolation, struct error *error)
{
    if (isolation.is_apart && !isolate_closes_abstract_sockets())
        return 0;

    int status = isolate_prefers_user_namespace(isolation.restricts_files) ? enter_user_namespace()
                                                                           : -ENOSYS;

    if (status < 0 && isolate_has_landlock())
        status = enter_landlock(landlock_abi(), isolation);
    if (status < 0)
        return error_system(error, status,
                            "cannot keep the command from other processes, which takes Landlock "
                            "(add it to lsm= at boot) or user namespaces");
    return 0;
}

int isolate_by_landlock(bool is_inner, struct error *error)
{
    const int status = enter_landlock(
        landlock_abi(), (struct isolation){.shares_user = is_inner, .closes_tcp = is_inner});

    return status < 0 ? error_system(error, status, "cannot keep the command from other processes")
                      : 0;
}
