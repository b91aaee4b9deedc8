#include "run/card.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "control/runs.h"
#include "util/text.h"

enum {
    MAX_WORDS = 64,
    WORD_SIZE = 1024,
};

static json_t *list_words(char *const *command)
{
    json_t *words = json_array();
    char word[WORD_SIZE];

    for (size_t i = 0; i < MAX_WORDS && command[i]; i++) {
        text_copy(word, sizeof(word), command[i]);
        json_array_append_new(words, json_text(word));
    }
    return words;
}

/* The device numbers of the terminals that the command gets. */
static json_t *list_terminals(void)
{
    AUTO_CLOSE int controlling = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    const int streams[] = {controlling, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    json_t *devices = json_array();
    unsigned device;

    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (isatty(streams[i]) && ioctl(streams[i], TIOCGDEV, &device) == 0)
            json_array_append_new(devices, json_integer(device));
    return devices;
}

/* Its file, or else the options that it was made of. */
static json_t *name_policy(const struct run *run)
{
    const struct run_options *options = &run->options;
    char text[WORD_SIZE] = "";

    if (run->consumer.policy->has_file || options->preset_count + options->allow_count == 0)
        return json_text(run->consumer.policy->source);
    for (size_t i = 0; i < options->preset_count; i++)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), " --preset %s",
                 options->presets[i]);
    for (size_t i = 0; i < options->allow_count; i++)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), " --allow %s",
                 options->allows[i]);
    return json_text(text + 1);
}

int run_publish_card(const struct run *run, struct error *error)
{
    const struct policy *policy = run->consumer.policy;
    const char *user = run->invoker.name;

    return runs_publish(run->instance, run->invoker.uid,
                        json_pack("{si ss ss? so? ss so sb so so so}", "pid", getpid(), "backend",
                                  run->backend->name, "name", run->options.name, "user",
                                  user ? json_text(user) : NULL, "consumer", policy->consumer,
                                  "policy", name_policy(run), "asks", policy->asks, "started",
                                  event_date(time(NULL)), "command",
                                  list_words(run->options.command), "terminals", list_terminals()),
                        error);
}
