#include "commands/select/select.h"

#include <signal.h>
#include <string.h>

#include "commands/select/apply.h"
#include "commands/select/check.h"
#include "commands/select/paths.h"
#include "control/selection.h"
#include "util/text.h"

enum {
    TIMEOUT_SECONDS = 300
};

static int run_step(const char *step, const char *slice, struct error *error)
{
    json_auto_t *selection = NULL;

    if (strcmp(step, "hold") == 0) {
        const int status = selection_read(&selection, error);

        return status < 0 ? status : paths_hold(selection, slice, error);
    }
    if (!text_is_among(step, (const char *const[]){"check", "apply", "new", NULL}) ||
        !(selection = json_loadf(stdin, 0, NULL)) || !json_is_array(selection))
        return error_set(error, -EINVAL, "select is only for the daemon; see applies_to");
    if (strcmp(step, "check") == 0)
        return check_selection(selection, error);
    return strcmp(step, "apply") == 0 ? apply_selection(selection, error)
                                      : paths_judge(selection, true, error);
}

int select_main(int argc, char **argv)
{
    struct error error;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    unsetenv("NOTIFY_SOCKET");
    alarm(TIMEOUT_SECONDS);
    if (run_step(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : NULL, &error) == 0)
        return EXIT_SUCCESS;
    text_print_line(stdout, "", error.text);
    return EXIT_FAILURE;
}
