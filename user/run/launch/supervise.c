#include "run/launch/supervise.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "run/launch/privileges.h"
#include "run/protect/sockets.h"
#include "workers/ipc/channel.h"

enum {
    CHANNEL_FD = STDERR_FILENO + 1,
    REPORTS_FD,
    PLAN_FD,
    FIRST_FREE_FD,
};

/* The plan travels as texts that each end in a NUL, and start with a letter for their list. */
enum list {
    LIST_IDS, /* the user, the group, and the other groups */
    LIST_FILES,
    LIST_FIXED,
    LIST_HOMES,
    LIST_DIRECTORY,
    LIST_ENVIRONMENT,
    LIST_WRITABLE,
    LIST_MAKES_SOCKETS, /* one empty text, or none */
    LIST_IS_PINNED,     /* likewise */
    LIST_HIDDEN,
    LIST_EXPOSED,
    LIST_CLOSED,
    LIST_KEPT,
    LIST_COUNT,
};

static void put_list(FILE *out, enum list list, const char *const *items)
{
    for (; items && *items; items++)
        fprintf(out, "%c%s%c", 'a' + list, *items, '\0');
}

static int pack(const struct protect_plan *plan, const struct account *user)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    FILE *out = open_memstream(&text.data, &text.size);

    if (!out)
        return -ENOMEM;
    fprintf(out, "%c%u%c%c%u%c", 'a' + LIST_IDS, user->uid, '\0', 'a' + LIST_IDS, user->gid, '\0');
    for (size_t i = 0; i < user->group_count; i++)
        fprintf(out, "%c%u%c", 'a' + LIST_IDS, user->groups[i], '\0');
    put_list(out, LIST_FILES, (const char *const *)plan->sources.files->items);
    put_list(out, LIST_FIXED, (const char *const *)plan->sources.fixed->items);
    put_list(out, LIST_HOMES, (const char *const *)plan->sources.homes->items);
    put_list(out, LIST_DIRECTORY, (const char *const[]){plan->sources.directory, NULL});
    put_list(out, LIST_ENVIRONMENT, (const char *const *)plan->sources.environment);
    put_list(out, LIST_WRITABLE, (const char *const *)plan->writable->items);
    put_list(out, LIST_MAKES_SOCKETS, (const char *const[]){plan->makes_sockets ? "" : NULL, NULL});
    if (plan->pinning) {
        put_list(out, LIST_IS_PINNED, (const char *const[]){"", NULL});
        put_list(out, LIST_HIDDEN, (const char *const *)plan->pinning->hidden->items);
        put_list(out, LIST_EXPOSED, (const char *const *)plan->pinning->exposed->items);
        put_list(out, LIST_CLOSED, (const char *const *)plan->pinning->closed->items);
        put_list(out, LIST_KEPT, (const char *const *)plan->pinning->kept->items);
    }

    const int status = file_close_memory(out);
    return status < 0 ? status : channel_pack(text.data, text.size);
}

static int unpack(struct string_list lists[LIST_COUNT], struct account *user)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    const struct string_list *ids = &lists[LIST_IDS];
    int status = channel_unpack(PLAN_FD, &text);

    close(PLAN_FD);
    for (const char *at = text.data; status == 0 && at < text.data + text.size;
         at += strlen(at) + 1)
        status = at[0] >= 'a' && at[0] < 'a' + LIST_COUNT
                     ? string_list_add(&lists[at[0] - 'a'], "%s", at + 1)
                     : -EPROTO;
    if (status < 0 || ids->count < 2)
        return status < 0 ? status : -EPROTO;

    user->uid = (uid_t)strtoul(ids->items[0], NULL, 10);
    user->gid = (gid_t)strtoul(ids->items[1], NULL, 10);
    user->groups = calloc(ids->count, sizeof(gid_t));
    for (size_t i = 2; user->groups && i < ids->count; i++)
        user->groups[user->group_count++] = (gid_t)strtoul(ids->items[i], NULL, 10);
    return user->groups ? 0 : -ENOMEM;
}

/* In a user namespace of our making we have capabilities without being root, until an exec. */
static bool pass_on_capabilities(void)
{
    cap_t own = cap_get_proc();
    bool is_passed =
        own && cap_fill(own, CAP_INHERITABLE, CAP_PERMITTED) == 0 && cap_set_proc(own) == 0;

    for (cap_value_t capability = 0; is_passed && capability < cap_max_bits(); capability++) {
        cap_flag_value_t has = CAP_CLEAR;

        cap_get_flag(own, capability, CAP_PERMITTED, &has);
        is_passed = has == CAP_CLEAR || cap_set_ambient(capability, CAP_SET) == 0;
    }
    cap_free(own);
    return is_passed;
}

/* It keeps the session, for /dev/tty, but nothing that would stop it or keep a pipe open. */
static _Noreturn void execute(int channel, int reports, int plan)
{
    const int nothing = open("/dev/null", O_RDWR);
    int fds[FIRST_FREE_FD] = {nothing, nothing, nothing, channel, reports, plan};
    bool is_ready = setpgid(0, 0) == 0 && (geteuid() == 0 || pass_on_capabilities());
    struct error error;

    for (int i = 0; is_ready && i < FIRST_FREE_FD; i++)
        is_ready = (fds[i] = fcntl(fds[i], F_DUPFD, FIRST_FREE_FD)) >= 0;
    for (int i = 0; is_ready && i < FIRST_FREE_FD; i++)
        is_ready = dup2(fds[i], i) == i;
    if (is_ready && close_range(FIRST_FREE_FD, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        execve("/proc/self/exe", (char *[]){"peergate", SUPERVISOR_COMMAND, NULL},
               (char *[]){NULL});
    error_system(&error, last_error(), "cannot start the supervisor of files");
    supervisor_fail(fds[CHANNEL_FD], &error);
}

int supervise_start(const struct protect_plan *plan, const struct account *user,
                    struct error *error)
{
    AUTO_CLOSE int packed = pack(plan, user);
    int ends[2];

    if (packed < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, packed < 0 ? packed : last_error(),
                            "cannot start the supervisor of files");

    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const long pid =
        plan->pinning ? fork() : syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (plan->pinning ? pid > 0 : pid == 0)
        execute(theirs, plan->reports, packed);
    return pid < 0 ? error_system(error, last_error(), "cannot start the supervisor of files")
                   : take_fd(&ours);
}

/* It shares the command's Landlock domain, which judges an abstract socket by who made it. */
static int start_socket_maker(const struct account *user, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, last_error(), "cannot close abstract sockets");

    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const long pid = syscall(SYS_clone, CLONE_NEWNET | SIGCHLD, 0, 0, 0, 0);
    if (pid < 0)
        return error_system(error, last_error(),
                            "cannot close abstract sockets, which takes a network namespace");
    if (pid > 0)
        return take_fd(&ours);
    if (privileges_drop(user, error) < 0 || privileges_filter_calls(true, error) < 0)
        _exit(EXIT_FAILURE);
    sockets_make(theirs);
}

int supervise_main(void)
{
    static struct string_list lists[LIST_COUNT];
    static struct account user;
    struct error error;
    int socket_maker = -1;
    int status = unpack(lists, &user);
    const bool is_pinned = lists[LIST_IS_PINNED].count > 0;
    struct pinning pinning = {.hidden = &lists[LIST_HIDDEN],
                              .exposed = &lists[LIST_EXPOSED],
                              .closed = &lists[LIST_CLOSED],
                              .kept = &lists[LIST_KEPT]};

    prctl(PR_SET_NAME, "peergate-files");
    file_allow_many();
    if (status < 0)
        error_system(&error, status, "cannot read the supervisor's plan");
    else if (lists[LIST_MAKES_SOCKETS].count > 0)
        status = socket_maker = start_socket_maker(&user, &error);
    if (status < 0 || (!is_pinned && privileges_drop_to_supervisor(&user, &error) < 0) ||
        privileges_filter_calls(!is_pinned, &error) < 0)
        supervisor_fail(CHANNEL_FD, &error);

    char **directory = lists[LIST_DIRECTORY].items;
    const struct protect_plan plan = {.sources = {.files = &lists[LIST_FILES],
                                                  .fixed = &lists[LIST_FIXED],
                                                  .homes = &lists[LIST_HOMES],
                                                  .directory = directory ? directory[0] : NULL,
                                                  .environment = lists[LIST_ENVIRONMENT].items},
                                      .writable = &lists[LIST_WRITABLE],
                                      .reports = REPORTS_FD,
                                      .pinning = is_pinned ? &pinning : NULL};
    supervisor_run(&plan, CHANNEL_FD, socket_maker);
}
