#include "daemon/notify.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "util/macros.h"
#include "util/text.h"
#include "workers/ipc/channel.h"

enum {
    FIRST_KEPT_FD = 3
};

static void notify(const char *state, const struct channel_fds *fds)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!state || !path || !text_copy(address.sun_path, sizeof(address.sun_path), path))
        return;
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    if (connect(fd, (const struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path))) == 0)
        channel_send(fd, state, strlen(state), fds);
}

void notify_state(const char *state)
{
    notify(state, NULL);
}

void notify_drop(const char *name)
{
    AUTO_FREE char *remove = text_format("FDSTOREREMOVE=1\nFDNAME=%s", name);

    notify(remove, NULL);
}

static bool descriptors_are_ours(void)
{
    const char *owner = getenv("LISTEN_PID");
    uint64_t pid = 0;

    return owner && text_to_number(owner, INT32_MAX, &pid) && (pid_t)pid == getpid();
}

int notify_passed_socket(void)
{
    return descriptors_are_ours() ? FIRST_KEPT_FD : -1;
}

void notify_each_kept(void (*visit)(void *context, const char *name, const struct bytes *content),
                      void *context)
{
    const char *listed = getenv("LISTEN_FDNAMES");

    if (!listed || !descriptors_are_ours())
        return;

    AUTO_FREE char *names = strdup(listed);
    char *rest = names;
    int number = FIRST_KEPT_FD;
    for (const char *name; (name = strsep(&rest, ":")); number++) {
        CLEANUP(bytes_wipe) struct bytes content = {0};
        AUTO_CLOSE int fd = number;

        if (lseek(fd, 0, SEEK_SET) == 0 && channel_unpack(fd, &content) == 0)
            visit(context, name, &content);
    }
}
