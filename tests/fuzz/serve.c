/*
 * The input is what a user sends to `peergate serve`: for each message, a byte with the number of
 * its descriptors and with the change to its size, and then the request.
 */
#include <string.h>

#include "daemon/users/request.h"
#include "fuzz/support/fuzz.h"
#include "util/macros.h"

enum {
    MOST_DESCRIPTORS = 3
};

static void send_with(int connection, const void *message, size_t size, size_t descriptors)
{
    const int fds[MOST_DESCRIPTORS] = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(fds))];
    } control = {.header = {CMSG_LEN(descriptors * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size},
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = CMSG_SPACE(descriptors * sizeof(int))};

    memcpy(CMSG_DATA(&control.header), fds, sizeof(fds));
    REQUIRE(sendmsg(connection, &header, 0) == (ssize_t)size);
}

static void check_accepted(const struct remote_request *request, unsigned progress)
{
    struct datapath_maps maps = {0};

    REQUIRE((request->kind == REMOTE_HELLO) == (progress == 0));
    REQUIRE(request->kind <= REMOTE_CREATE || progress & PROGRESS_CREATED);
    REQUIRE(request->kind != REMOTE_ENTER || !(progress & PROGRESS_ENTERED));
    REQUIRE(request->kind <= REMOTE_TRACK || progress & PROGRESS_TRACKING);
    REQUIRE(request->kind != REMOTE_MAP ||
            remote_map_in(&maps, request->map.index) != &maps.sockets);
}

static int lowest_free_descriptor(void)
{
    AUTO_CLOSE int fd = dup(STDERR_FILENO);

    return fd;
}

void fuzz_one(struct input input)
{
    unsigned progress = 0;
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    REQUIRE(setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);

    const int free_before = lowest_free_descriptor();
    while (input.size > 0) {
        const uint8_t form = input_byte(&input);
        const size_t descriptors = form & MOST_DESCRIPTORS;
        const size_t size = sizeof(struct remote_request) + (form & 4 ? 1 : 0) - (form & 8 ? 8 : 0);
        const struct input bytes = input_take(&input, size);
        char message[sizeof(struct remote_request) + 1] = {0};
        struct remote_envelope envelope;
        struct remote_request request;

        memcpy(message, bytes.data, bytes.size);
        send_with(ends[0], message, size, descriptors);

        const int status = remote_receive(ends[1], &request, sizeof(request), &envelope);
        REQUIRE((status == 0) == (size == sizeof(request) && descriptors <= 1));
        REQUIRE(status < 0 || envelope.sender.pid == getpid());
        if (status == 0 && request_is_valid(&request, envelope.fd >= 0, progress)) {
            check_accepted(&request, progress);
            progress |= request_progress(&request);
        }
        release_fd(&envelope.fd);
        REQUIRE(lowest_free_descriptor() == free_before);
    }
    close(ends[0]);
    close(ends[1]);
}
