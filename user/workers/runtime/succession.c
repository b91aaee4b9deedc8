#include "workers/runtime/succession.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include "util/loop.h"
#include "workers/ipc/channel.h"

static void close_event(struct event **event)
{
    AUTO_CLOSE int fd = *event ? event_get_fd(*event) : -1;

    loop_cancel(event);
}

/* The greeting is one byte and the socket for reports, in every release. */
static void on_successor(int listener, short what, void *context)
{
    CLEANUP(channel_fds_release) struct channel_fds fds = {0};
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct succession *succession = context;

    (void)what;
    if (fd < 0 || channel_receive(fd, &(char){0}, 1, &fds) < 0 || fds.count != 1)
        return;
    close_event(&succession->messages);
    loop_cancel(&succession->patience);
    succession->is_let_go = false;
    reporter_move(succession->reporter, take_fd(&fds.items[0]));
    succession->messages = loop_on_readable(succession->loop, take_fd(&fd), succession->on_message,
                                            succession->context);
    if (!succession->messages)
        event_base_loopbreak(succession->loop);
}

int succession_listen(struct succession *succession, int listener)
{
    succession->successors = loop_on_readable(succession->loop, listener, on_successor, succession);
    if (!succession->successors)
        return -ENOMEM;
    return prctl(PR_SET_PDEATHSIG, 0) < 0 ? last_error() : 0;
}

static void on_patience_over(int fd, short what, void *loop)
{
    (void)fd, (void)what;
    event_base_loopbreak(loop);
}

bool succession_await(struct succession *succession)
{
    if (!succession->successors)
        return false;
    close_event(&succession->messages);
    succession->patience =
        loop_after(succession->loop, DRAIN_ALONE_NS, on_patience_over, succession->loop);
    return succession->patience != NULL;
}

bool succession_is_heard(const struct succession *succession)
{
    return succession->messages && !succession->is_let_go && reporter_is_idle(succession->reporter);
}

void succession_release(struct succession *succession)
{
    loop_cancel(&succession->messages);
    close_event(&succession->successors);
    loop_cancel(&succession->patience);
}
