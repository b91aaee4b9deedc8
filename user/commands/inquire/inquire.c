#include "commands/inquire/inquire.h"

#include <string.h>
#include <sys/socket.h>

#include "audit/event.h"
#include "net/sockaddr.h"
#include "proto/dns/inquiry.h"
#include "proto/dns/resolv_conf.h"
#include "proto/json/value.h"
#include "util/confinement.h"
#include "util/text.h"

enum {
    TIMEOUT_SECONDS = 10,
    LENGTH_SIZE = 2,
};

static int refuse_outside(struct error *error)
{
    return error_set(error, -ENOTCONN,
                     "no peergate confines this process; from outside, use peergate events");
}

static int dial(struct error *error)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    union socket_address address;
    const socklen_t size = sockaddr_make(&localhost_addresses[0], DNS_PORT, &address);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        connect(fd, &address.any, size) == 0)
        return take_fd(&fd);
    if (errno == EPERM || errno == EACCES || errno == EAFNOSUPPORT || is_inside_run())
        return error_set(error, -EPERM,
                         "this workload has no network at all: its policy blocks it, or peergate "
                         "has ended. That is no outage, and retrying will not help");
    return refuse_outside(error);
}

static int ask(const struct inquiry *inquiry, json_t **answer, struct error *error)
{
    uint8_t message[LENGTH_SIZE + DNS_MESSAGE_LIMIT];
    size_t size = inquiry_write(inquiry, message + LENGTH_SIZE);
    AUTO_CLOSE int fd = dial(error);

    if (fd < 0)
        return fd;
    message[0] = (uint8_t)(size >> 8);
    message[1] = (uint8_t)size;
    if (send(fd, message, LENGTH_SIZE + size, MSG_NOSIGNAL) < 0 ||
        recv(fd, message, LENGTH_SIZE, MSG_WAITALL) != LENGTH_SIZE)
        return error_set(error, -ETIMEDOUT, "no peergate has answered");

    size = (size_t)message[0] << 8 | message[1];
    if (size < DNS_HEADER_SIZE || recv(fd, message, size, MSG_WAITALL) != (ssize_t)size ||
        memcmp(message, inquiry_answer_header, DNS_HEADER_SIZE) != 0 ||
        !(*answer =
              json_loadb((const char *)message + DNS_HEADER_SIZE, size - DNS_HEADER_SIZE, 0, NULL)))
        return refuse_outside(error);
    if (json_object_get(*answer, "error"))
        return error_set(error, -EPERM, "%s", json_member(*answer, "error"));
    return 0;
}

static int set_subject(struct inquiry *inquiry, const char *text, struct error *error)
{
    struct target target;
    const enum syntax_error flaw = target_parse(text, strlen(text), &target);

    if (flaw != SYNTAX_OK)
        return error_set(error, -EINVAL, "%s; write HOST or HOST:PORT",
                         reason_text(reason_of_syntax(flaw))->explanation);
    host_with_port(target.host.name, target.service.port, inquiry->subject);
    return 0;
}

static void print_member(const char *label, const json_t *object, const char *key)
{
    if (json_member(object, key)[0])
        text_print_line(stdout, label, json_member(object, key));
}

static void print_denial(const json_t *denial)
{
    struct audit_event event;
    char subject[SUBJECT_SIZE];

    if (event_from_json(denial, &event)) {
        json_print_line(denial); /* a newer peergate has a reason that this one lacks */
        return;
    }
    printf("\n%s%s%s, at %.20s", event.cause.method, event.cause.method[0] ? " " : "",
           event_subject(&event.cause, subject, sizeof(subject)), json_member(denial, "time"));
    printf("\n  %s: ", reason_text(event.cause.reason)->code);
    print_member("", denial, "explanation");
    if (json_is_true(json_object_get(denial, "allowed_now")))
        puts("  It has been allowed since, so try again.");
    if (json_object_get(denial, "allow"))
        puts("  Ask your owner to run, outside this workload:");
    print_member("    ", denial, "allow");
    print_member("  Asking for it will not help: ", denial, "fix");
    print_member("    ", denial, "fix_yaml");
}

int inquire_why(const char *host, bool json, struct error *error)
{
    struct inquiry inquiry = {.kind = INQUIRY_WHY};
    json_auto_t *answer = NULL;
    int status = host ? set_subject(&inquiry, host, error) : 0;

    if (status == 0)
        status = ask(&inquiry, &answer, error);
    if (status < 0)
        return status;

    const json_t *denials = json_object_get(answer, "denials");
    if (json)
        json_print_line(answer);
    else if (json_array_size(denials) == 0)
        printf("peergate has denied nothing%s of late.\n", host ? " for this host" : "");
    else
        puts("peergate denied these by policy. It is not an outage, and retrying will not help.");
    for (size_t i = 0; !json && i < json_array_size(denials); i++)
        print_denial(json_array_get(denials, i));
    return 0;
}

int inquire_request(const char *subject, const char *reason, bool json, struct error *error)
{
    struct inquiry inquiry = {.kind = INQUIRY_REQUEST};
    json_auto_t *answer = NULL;
    int status = set_subject(&inquiry, subject, error);

    if (status == 0 && !text_copy(inquiry.reason, sizeof(inquiry.reason), reason))
        return error_set(error, -EINVAL, "--reason takes up to %d bytes", INQUIRY_REASON_SIZE - 1);
    if (status == 0)
        status = ask(&inquiry, &answer, error);
    if (status < 0)
        return status;

    if (json) {
        json_print_line(answer);
    } else if (json_is_true(json_object_get(answer, "allowed_now"))) {
        printf("%s is allowed already.\n", inquiry.subject);
    } else {
        printf("Asked for %s. %s\n", inquiry.subject,
               json_is_true(json_object_get(answer, "watched"))
                   ? "Your owner sees that in peergate watch, and can also run:"
                   : "Nobody is watching, so ask your owner to run peergate watch, or:");
        print_member("  ", answer, "allow");
    }
    return 0;
}
