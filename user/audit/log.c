#include "audit/log.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "audit/journald.h"
#include "audit/ocsf.h"
#include "util/clock.h"
#include "util/text.h"

/* Not blocking, so that a pipe which nobody reads cannot stall us. */
#define APPENDING (O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)

bool audit_log_is_path(const char *path)
{
    return strcmp(path, "-") != 0 && strcmp(path, "journald") != 0;
}

/* A file keeps the offset that it shares, and another user's pipe cannot be opened anew. */
static int open_output(enum log_outlet *outlet)
{
    struct stat output;

    if (fstat(STDOUT_FILENO, &output) < 0)
        return last_error();

    const int own = S_ISREG(output.st_mode) ? -1 : open("/proc/self/fd/1", APPENDING);
    if (own >= 0)
        return own;
    *outlet = S_ISSOCK(output.st_mode) ? OUTLET_SOCKET : OUTLET_SHARED;

    const int shared = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return shared < 0 ? last_error() : shared;
}

static int open_outlet(const char *path, enum log_outlet *outlet)
{
    if (strcmp(path, "-") == 0)
        return open_output(outlet);
    if (!audit_log_is_path(path)) {
        *outlet = OUTLET_JOURNALD;
        return journald_open();
    }

    const int fd = open(path, APPENDING | O_CREAT, 0640);
    return fd < 0 ? last_error() : fd;
}

int audit_log_open(struct audit_log *log, const char *path, struct error *error)
{
    enum log_outlet outlet = OUTLET_FILE;
    const int fd = open_outlet(path, &outlet);
    struct utsname host = {.nodename = ""};

    if (fd < 0)
        return error_system(error, fd, "cannot open the log %s",
                            outlet == OUTLET_JOURNALD ? "at " JOURNALD_SOCKET : path);
    audit_log_close(log);
    log->fd = fd;
    log->outlet = outlet;
    uname(&host);
    text_escape(host.nodename, strlen(host.nodename), log->host_name, sizeof(log->host_name));
    return 0;
}

void audit_log_close(struct audit_log *log)
{
    release_fd(&log->fd);
}

static ssize_t put(const struct audit_log *log, const char *text, size_t length)
{
    if (log->outlet == OUTLET_SOCKET)
        return send(log->fd, text, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (log->outlet == OUTLET_SHARED &&
        poll(&(struct pollfd){.fd = log->fd, .events = POLLOUT}, 1, 0) != 1)
        return -1;
    return write(log->fd, text, length);
}

static bool append(struct audit_log *log, const char *text)
{
    AUTO_FREE char *line = text_format("%s\n", text);

    if (!line || (log->torn && put(log, "\n", 1) != 1))
        return false;

    const size_t length = strlen(line);
    const ssize_t wrote = put(log, line, length);
    if (wrote <= 0 || (size_t)wrote == length) {
        log->torn = false;
        return wrote > 0;
    }

    /* The disk is full. Take the part back, so that every line of the file stays JSON. */
    const off_t end = lseek(log->fd, 0, SEEK_CUR);
    log->torn = log->outlet != OUTLET_FILE || end < wrote || ftruncate(log->fd, end - wrote) < 0;
    return false;
}

static bool write_line(struct audit_log *log, const struct audit_event *event)
{
    static const int priorities[] = {[VERDICT_ALLOW] = 6, /* info */
                                     [VERDICT_AUDIT] = 5, /* notice */
                                     [VERDICT_DENY] = 4,  /* warning */
                                     [VERDICT_ERROR] = 3};
    json_auto_t *object = log->format == LOG_FORMAT_OCSF ? ocsf_from_event(event, log->host_name)
                                                         : event_to_json(event);
    AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);

    if (text && log->outlet == OUTLET_JOURNALD)
        return journald_send(log->fd, text, priorities[event->cause.verdict], ocsf_unwrap(object));
    return text && append(log, text);
}

static void report_losses(struct audit_log *log, const struct cause *next)
{
    struct audit_event loss = {
        .cause = {.layer = next->layer, .verdict = VERDICT_ERROR, .reason = REASON_EVENTS_LOST},
        .time = clock_now(),
        .count = log->lines_lost - log->lines_owned_up,
    };

    memcpy(loss.cause.consumer, next->consumer, sizeof(loss.cause.consumer));
    if (loss.count > 0 && write_line(log, &loss))
        log->lines_owned_up = log->lines_lost;
}

void audit_log_write(struct audit_log *log, const struct audit_event *event)
{
    if (log->fd < 0)
        return;
    report_losses(log, &event->cause);
    if (!write_line(log, event))
        log->lines_lost++;
}
