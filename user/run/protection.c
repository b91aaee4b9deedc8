#include "run/protection.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "policy/eval/evaluate.h"
#include "policy/load/project.h"
#include "run/launch/environment.h"
#include "run/launch/logins.h"
#include "run/protect/report.h"
#include "util/text.h"

enum {
    REPORTS_AT_ONCE = 256
};

static int add_file(struct run *run, const char *folder, const char *name)
{
    const char *directory = run->protection.directory;

    if (name[0] == '/')
        return string_list_add(&run->protection.files, "%s", name);
    if (folder[0] != '/' && !directory)
        return 0;
    return string_list_add(&run->protection.files, "%s/%s/%s", folder[0] == '/' ? "" : directory,
                           folder, name);
}

static bool is_regular(const char *path)
{
    struct stat file;

    return path && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* By its real path too, since a name such as /dev/fd/3 means another file to the supervisor. */
static int add_existing(struct run *run, const char *path)
{
    AUTO_FREE char *real = is_regular(path) ? realpath(path, NULL) : NULL;

    if (!real)
        return 0;

    const int status = add_file(run, "", real);
    return status < 0 ? status : add_file(run, "", path);
}

/* Each place in which a search of the invoker's PATH would look, until it finds the program. */
static int add_program(struct run *run, const char *name)
{
    const char *search = environment_get(&run->own_environment, "PATH");
    AUTO_FREE char *folders = strdup(search ? search : "/bin:/usr/bin");
    int status = folders ? 0 : -ENOMEM;

    if (strchr(name, '/'))
        return add_file(run, "", name);
    for (char *rest = folders, *folder; status == 0 && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s", folder[0] ? folder : ".", name);

        status = path ? add_file(run, folder, name) : -ENOMEM;
        if (is_regular(path) && access(path, X_OK) == 0)
            break;
    }
    return status;
}

/* An argument that names a file may be the script that an interpreter runs. */
static int add_command(struct run *run, const struct secret *secret)
{
    const struct secret_owner *owner = &engine_vault(run->engine)->owner;
    const char *settings = run->invoker.home ? logins_settings(secret) : NULL;
    int status = settings ? add_file(run, run->invoker.home, settings) : 0;

    for (size_t i = 0; status == 0 && secret->words[i]; i++) {
        AUTO_FREE char *word = source_path(owner, secret->words[i]);

        status = !word ? -ENOMEM : i == 0 ? add_program(run, word) : add_existing(run, word);
    }
    return status;
}

static int list_files(struct run *run)
{
    const struct policy *policy = run->consumer.policy;
    AUTO_FREE char *project = project_policy_find(); /* which the next run may use */
    const char *log =
        run->options.log && audit_log_is_path(run->options.log) ? run->options.log : NULL;
    const char *const own[] = {project, log, run->options.upstream_ca};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    int status = add_existing(run, self);

    for (size_t i = 0; status == 0 && i < COUNT_OF(own); i++)
        status = add_existing(run, own[i]);
    for (size_t i = 0; status == 0 && policy_path_at(policy, i); i++)
        status = add_existing(run, policy_path_at(policy, i));
    if (status == 0)
        status = add_file(run, "", BASELINE_PATH); /* also if there is none yet */
    if (status == 0)
        status = add_program(run, "peergate");
    if (status == 0)
        status = add_program(run, "sudo"); /* through which it starts itself */
    for (size_t i = 0; status == 0 && i < policy->secret_count; i++)
        if (policy->secrets[i].source == SECRET_COMMAND)
            status = add_command(run, &policy->secrets[i]);
    return status;
}

/* A read-only mount moves with a folder above it, which would free its path. */
static int list_fixed(struct run *run)
{
    const struct allowlist *allowlist = &run->allowlist;
    int status = 0;

    for (size_t i = 0; status == 0 && i < allowlist->read_only.count; i++) {
        const char *path = allowlist->read_only.items[i];
        AUTO_FREE char *parent = strndup(path, (size_t)(strrchr(path, '/') - path));

        if (!parent)
            return -ENOMEM;
        if (parent[0] && allowlist_lets_write(allowlist, parent))
            status = string_list_add(&run->protection.fixed, "%s", parent);
    }
    string_list_sort_unique(&run->protection.fixed);
    return status;
}

static int list_homes(struct run *run)
{
    const char *const homes[] = {run->user->home, run->invoker.home,
                                 environment_get(&run->environment, "HOME")};
    int status = 0;

    for (size_t i = 0; status == 0 && i < COUNT_OF(homes); i++)
        if (homes[i] && homes[i][0] == '/')
            status = string_list_add(&run->protection.homes, "%s", homes[i]);
    string_list_sort_unique(&run->protection.homes);
    return status;
}

static void record(struct run *run, const struct report *report, struct audit_event event)
{
    event.pid = (uint32_t)report->pid;
    event.cgroup_id = run->attachment_id;
    engine_label(run->engine, &event);
    journal_add(&run->journal, &event);
}

static void record_file(struct run *run, const struct report *report)
{
    struct audit_event event =
        event_make(run->consumer.policy, LAYER_FILE, VERDICT_DENY,
                   report->kind == REPORT_FILE ? REASON_WRITE_PROTECTED : REASON_FILE_HIDDEN);

    text_escape(report->path, strnlen(report->path, sizeof(report->path)), event.cause.path,
                sizeof(event.cause.path));
    record(run, report, event);
}

static void record_peer(struct run *run, const struct report *report, enum reason reason)
{
    struct audit_event event =
        event_make(run->consumer.policy, LAYER_CONNECT, VERDICT_DENY, reason);

    text_escape(report->path, strnlen(report->path, sizeof(report->path)), event.cause.binary,
                sizeof(event.cause.binary));
    event.cause.address = report->address;
    event.cause.has_address = true;
    event.cause.port = report->port;
    event.cause.protocol = report->kind == REPORT_DATAGRAM ? PROTOCOL_UDP : PROTOCOL_TCP;
    record(run, report, event);
}

static void judge_listener(struct run *run, const struct report *report)
{
    const struct policy *policy = run->consumer.policy;
    const struct flow flow = {.address = &report->address,
                              .service = {report->port, PROTOCOL_TCP},
                              .is_own_listener = report->kind == REPORT_OWN_LISTENER};
    const struct decision decision = policy->mode == MODE_PROXY_ONLY && !flow.is_own_listener
                                         ? decision_deny(REASON_PROXY_REQUIRED)
                                         : evaluate_decision(policy, &flow);
    const bool passes = decision_passes(&decision);

    if (!passes)
        record_peer(run, report, decision.reason);
    send(run->protection.ends[0], &passes, sizeof(passes), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns what recv() did. */
static ssize_t take_report(struct run *run)
{
    struct report report;
    const ssize_t size = recv(run->protection.ends[0], &report, sizeof(report), MSG_DONTWAIT);

    if (size != sizeof(report))
        return size;
    if (report.kind == REPORT_START)
        run->protection.supervisor = report.pid;
    else if (report.kind == REPORT_FILE || report.kind == REPORT_HIDDEN_FILE)
        record_file(run, &report);
    else if (report.kind == REPORT_OWN_LISTENER || report.kind == REPORT_HOST_LISTENER)
        judge_listener(run, &report);
    else if (report.kind != REPORT_STOP)
        record_peer(run, &report, REASON_PROXY_REQUIRED);
    else if (kill(report.pid, 0) == 0)
        follow_stop(report.pid, report.signal);
    return size;
}

static void on_reports(int fd, short what, void *context)
{
    (void)fd, (void)what;
    for (int i = 0; i < REPORTS_AT_ONCE && take_report(context) > 0; i++)
        continue;
}

int protection_plan(struct run *run, struct protect_plan *plan, struct error *error)
{
    int *ends = run->protection.ends;

    run->protection.directory = getcwd(NULL, 0);

    int status = list_files(run);
    if (status == 0)
        status = list_fixed(run);
    if (status == 0)
        status = list_homes(run);
    if (status == 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        status = last_error();
    if (status == 0 &&
        !(run->protection.on_reports = loop_on_readable(run->loop, ends[0], on_reports, run)))
        status = -ENOMEM;
    if (status < 0)
        return error_system(error, status, "cannot list the protected files");
    *plan = (struct protect_plan){.sources = {.files = &run->protection.files,
                                              .fixed = &run->protection.fixed,
                                              .homes = &run->protection.homes,
                                              .directory = run->protection.directory,
                                              .environment = run->environment.items},
                                  .writable = &run->writable,
                                  .reports = ends[1]};
    return 0;
}

void protection_drain(struct run *run)
{
    while (take_report(run) > 0)
        continue;
}

/* It is not awaited, since the kernel takes many milliseconds to end its inotify watches. */
void protection_finish(struct run *run)
{
    siginfo_t ignored;

    protection_drain(run);

    /* Until we collect it, the number of its process group cannot pass to another. */
    const pid_t supervisor = run->protection.supervisor;
    if (supervisor > 0 &&
        waitid(P_PID, (id_t)supervisor, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0) {
        kill(-supervisor, SIGKILL);
        waitpid(supervisor, NULL, WNOHANG);
    }
}

void protection_release(struct run *run)
{
    loop_cancel(&run->protection.on_reports);
    release_fd(&run->protection.ends[0]);
    release_fd(&run->protection.ends[1]);
    string_list_release(&run->protection.files);
    string_list_release(&run->protection.fixed);
    string_list_release(&run->protection.homes);
    free(take_pointer(&run->protection.directory));
}
