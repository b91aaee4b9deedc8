#include "audit/journald.h"

#include <ctype.h>
#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "util/macros.h"

enum {
    SEND_BUFFER = 8 << 20 /* what libsystemd asks for */
};

static const struct sockaddr_un journal = {.sun_family = AF_UNIX, .sun_path = JOURNALD_SOCKET};

int journald_open(void)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)&journal, sizeof(journal)) < 0)
        return last_error();
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    return take_fd(&fd);
}

/* In the form with a length, in which no value can begin another field. */
static void put_field(FILE *out, const char *name, const char *value)
{
    const uint64_t length = htole64(strlen(value));

    for (; *name; name++)
        fputc(toupper((unsigned char)*name), out);
    fputc('\n', out);
    fwrite(&length, sizeof(length), 1, out);
    fprintf(out, "%s\n", value);
}

bool journald_send(int fd, const char *message, int priority, const json_t *fields)
{
    AUTO_FREE char *entry = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&entry, &size);
    const char *name;
    const json_t *value;

    if (!out)
        return false;
    fprintf(out, "SYSLOG_IDENTIFIER=peergate-events\nPRIORITY=%d\n", priority);
    put_field(out, "MESSAGE", message);
    json_object_foreach((json_t *)fields, name, value) {
        AUTO_FREE char *other = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

        fputs("PEERGATE_", out);
        put_field(out, name, json_is_string(value) ? json_string_value(value) : other ? other : "");
    }

    /* The address is given each time, since a journal that was restarted may have a new socket. */
    return fclose(out) == 0 &&
           sendto(fd, entry, size, 0, (const struct sockaddr *)&journal, sizeof(journal)) >= 0;
}
