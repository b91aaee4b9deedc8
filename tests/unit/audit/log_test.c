#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "audit/log.h"
#include "unit/audit/samples.h"

#define AUTO_LOG CLEANUP(audit_log_close) struct audit_log

static void open_on(struct audit_log *log, int fd)
{
    struct error error;
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    cr_assert_eq(audit_log_open(log, path, &error), 0, "%s", error.text);
}

static void write_host(struct audit_log *log, const char *host)
{
    const struct audit_event event = refused_lookup(REASON_HOST_NOT_ALLOWED, host);

    audit_log_write(log, &event);
}

/* Writes as if the disk had only `room` bytes left. */
static void write_with_room(struct audit_log *log, const char *host, rlim_t room)
{
    struct rlimit before;
    struct stat file;

    signal(SIGXFSZ, SIG_IGN);
    cr_assert(getrlimit(RLIMIT_FSIZE, &before) == 0 && fstat(log->fd, &file) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)file.st_size + room, before.rlim_max});
    write_host(log, host);
    setrlimit(RLIMIT_FSIZE, &before);
}

/* `wanted` has a word for each line: its host, its reason and count, or "?" if it is not JSON. */
static void expect_lines(int fd, const char *wanted)
{
    char text[4096] = "";
    char got[256] = "";

    cr_assert_geq(pread(fd, text, sizeof(text) - 1, 0), 0);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && (rest || line[0]);) {
        json_auto_t *object = rest ? json_loads(line, 0, NULL) : NULL;
        const char *host = json_string_value(json_object_get(object, "host"));
        const size_t used = strlen(got);

        if (host || !object)
            snprintf(got + used, sizeof(got) - used, " %s", host ? host : "?");
        else
            snprintf(got + used, sizeof(got) - used, " %s=%lld",
                     json_string_value(json_object_get(object, "reason")),
                     json_integer_value(json_object_get(object, "count")));
    }
    cr_expect_str_eq(got + 1, wanted, "got <%s>", got + 1);
}

Test(log, lines_are_appended_to_what_the_file_holds)
{
    AUTO_CLOSE int file = memfd_create("log", 0);
    AUTO_LOG one = AUDIT_LOG_NONE;
    AUTO_LOG other = AUDIT_LOG_NONE;

    open_on(&one, file);
    write_host(&one, "a");
    open_on(&other, file);
    write_host(&other, "b");
    write_host(&one, "c");
    expect_lines(file, "a b c");
}

Test(log, a_new_file_is_closed_to_other_users)
{
    char directory[] = "/tmp/peergate-log-XXXXXX";
    char path[64];
    AUTO_LOG log = AUDIT_LOG_NONE;
    struct error error;
    struct stat file = {0};

    umask(0);
    cr_assert_not_null(mkdtemp(directory));
    snprintf(path, sizeof(path), "%s/log", directory);
    cr_expect(audit_log_open(&log, path, &error) == 0 && stat(path, &file) == 0);
    cr_expect_eq(file.st_mode & 0777, 0640);
    unlink(path);
    rmdir(directory);
}

Test(log, without_a_file_nothing_counts_as_lost)
{
    AUTO_LOG log = AUDIT_LOG_NONE;

    write_host(&log, "a");
    cr_expect_eq(log.lines_lost, 0);
}

Test(log, a_failed_move_names_the_path_and_keeps_the_old_file)
{
    AUTO_CLOSE int file = memfd_create("log", 0);
    AUTO_LOG log = AUDIT_LOG_NONE;
    struct error error;

    open_on(&log, file);
    cr_expect_eq(audit_log_open(&log, "/dev/null/log", &error), -ENOTDIR);
    cr_expect(strstr(error.text, "/dev/null/log"), "%s", error.text);
    write_host(&log, "a");
    expect_lines(file, "a");
}

Test(log, lines_lost_to_a_full_device_are_counted_and_reported_once)
{
    AUTO_CLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int file = memfd_create("log", 0);
    AUTO_LOG log = AUDIT_LOG_NONE;

    open_on(&log, full);
    for (int i = 0; i < 3; i++)
        write_host(&log, "lost");
    cr_expect_eq(log.lines_lost, 3);

    open_on(&log, file);
    write_host(&log, "a");
    write_host(&log, "b");
    expect_lines(file, "EVENTS_LOST=3 a b");
}

Test(log, a_short_write_is_taken_back)
{
    AUTO_CLOSE int file = memfd_create("log", 0);
    AUTO_LOG log = AUDIT_LOG_NONE;

    open_on(&log, file);
    write_host(&log, "a");
    write_with_room(&log, "lost", 20);
    write_with_room(&log, "lost", 20);
    expect_lines(file, "a");

    write_host(&log, "b");
    expect_lines(file, "a EVENTS_LOST=2 b");
}

Test(log, a_part_that_cannot_be_taken_back_spoils_no_other_line)
{
    AUTO_CLOSE int file = memfd_create("log", MFD_ALLOW_SEALING);
    AUTO_LOG log = AUDIT_LOG_NONE;

    cr_assert_eq(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    open_on(&log, file);
    write_host(&log, "a");
    write_with_room(&log, "lost", 20);
    write_with_room(&log, "lost", 0);
    write_host(&log, "b");
    expect_lines(file, "a ? EVENTS_LOST=2 b");
}

Test(log, a_pipe_that_nobody_reads_loses_lines_and_does_not_block, .timeout = 30)
{
    AUTO_LOG log = AUDIT_LOG_NONE;
    int ends[2];

    cr_assert_eq(pipe(ends), 0);

    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    const int capacity = fcntl(reader, F_SETPIPE_SZ, 1);
    open_on(&log, writer);
    for (int i = 0; i < capacity / 10; i++)
        write_host(&log, "a");
    cr_expect_gt(log.lines_lost, 0);
}

Test(log, standard_output_is_never_waited_for_and_keeps_its_flags)
{
    int ends[2][2];

    cr_assert(pipe(ends[0]) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends[1]) == 0);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        AUTO_LOG log = AUDIT_LOG_NONE;

        dup2(ends[i][1], STDOUT_FILENO);
        cr_assert_eq(audit_log_open(&log, "-", &(struct error){""}), 0);
        for (size_t line = 0; line < 100000 && log.lines_lost == 0; line++)
            write_host(&log, "a.example");
        cr_expect_eq(log.lines_lost, 1);
        cr_expect_eq(fcntl(STDOUT_FILENO, F_GETFL) & O_NONBLOCK, 0);
    }
}
