#include "e2e/support/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sys/ioctl.h>

static void take_terminal(void *context)
{
    const int slave = MUST(open(context, O_RDWR | O_NOCTTY | O_CLOEXEC));

    MUST(setsid());
    MUST(ioctl(slave, TIOCSCTTY, 0));
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        MUST(dup2(slave, fd));
}

void terminal_resize(const struct terminal *terminal, unsigned short rows, unsigned short columns)
{
    MUST(ioctl(terminal->master, TIOCSWINSZ, &(struct winsize){rows, columns, 0, 0}));
}

struct terminal *terminal_open(const char *user, const char *const *argv)
{
    struct terminal *terminal = allocate(sizeof(*terminal));

    terminal->master = MUST(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    MUST(unlockpt(terminal->master));
    MUST(chown(ptsname(terminal->master), user ? getpwnam(user)->pw_uid : 0, 0));
    terminal_resize(terminal, 24, 200);
    terminal->process = process_start((struct command){.argv = argv,
                                                       .env = LIST("PS1=ready> ", "TERM=dumb"),
                                                       .user = user,
                                                       .prepare = take_terminal,
                                                       .context = ptsname(terminal->master)});
    return terminal;
}

void terminal_type(const struct terminal *terminal, const char *keys)
{
    MUST(write(terminal->master, keys, strlen(keys)));
}

void terminal_expect(struct terminal *terminal, const char *text)
{
    const int64_t deadline = now_ms() + TIMEOUT_MS;
    const char *found;

    while (!(found = strstr(terminal->screen + terminal->seen, text))) {
        if (now_ms() > deadline)
            fail("expected \"%s\" on this screen:\n%s", text, terminal->screen);
        if (poll(&(struct pollfd){.fd = terminal->master, .events = POLLIN}, 1, 100) <= 0)
            continue;

        const ssize_t got = read(terminal->master, terminal->screen + terminal->size,
                                 sizeof(terminal->screen) - terminal->size - 1);
        terminal->size += got > 0 ? (size_t)got : 0;
    }
    terminal->seen = (size_t)(found - terminal->screen) + strlen(text);
}
