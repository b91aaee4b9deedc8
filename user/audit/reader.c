#include "audit/reader.h"

#include <string.h>

#include "audit/ocsf.h"
#include "proto/json/value.h"
#include "util/file.h"
#include "util/text.h"

enum {
    LINE_SIZE = 32 * 1024
};

struct reader {
    const char *path;
    const char *wanted;
    event_sink *sink;
    void *context;
    char first[CONSUMER_SIZE];
    size_t line;
    size_t taken;
};

/* The length of the next line, which may hold a NUL, or -1 at the end. It stops at LINE_SIZE. */
static ssize_t read_line(FILE *log, char line[LINE_SIZE])
{
    ssize_t length = 0;
    int byte = 0;

    while (length < LINE_SIZE && (byte = getc_unlocked(log)) != EOF && byte != '\n')
        line[length++] = (char)byte;
    return byte == EOF && length == 0 ? -1 : length;
}

/* Logs that were joined may have a byte order mark on any line. */
static size_t count_padding(const char *line)
{
    const size_t mark = text_starts_with(line, "\ufeff") ? strlen("\ufeff") : 0;

    return mark + strspn(line + mark, " \t\r");
}

static int take_line(struct reader *reader, const char *line, size_t length, struct error *error)
{
    json_auto_t *object = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    struct audit_event event;
    const struct cause *cause = &event.cause;
    const char *bad_field = event_from_json(ocsf_unwrap(object), &event);

    if (!json_is_object(object))
        return error_set(error, -EINVAL, "%s:%zu: this line is no JSON object; mend or remove it",
                         reader->path, reader->line);
    if (bad_field)
        return error_set(error, -EINVAL,
                         "%s:%zu: this event has no valid \"%s\"; mend or remove the line",
                         reader->path, reader->line, bad_field);

    if (!reader->first[0])
        text_copy(reader->first, sizeof(reader->first), cause->consumer);
    if (strcmp(cause->consumer, reader->wanted ? reader->wanted : reader->first) != 0)
        return reader->wanted ? 0
                              : error_set(error, -EINVAL,
                                          "%s has events of %s and of %s; choose with --consumer",
                                          reader->path, reader->first, cause->consumer);
    reader->taken++;
    reader->sink(reader->context, &event);
    return 0;
}

int audit_log_read(const char *path, const char *consumer, event_sink *sink, void *context,
                   struct error *error)
{
    struct reader reader = {.path = path, .wanted = consumer, .sink = sink, .context = context};
    FILE *log = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    char line[LINE_SIZE + 1];
    int status = 0;

    if (!log)
        return error_system(error, last_error(), "cannot read %s", path);
    for (ssize_t length; status == 0 && (length = read_line(log, line)) >= 0;) {
        reader.line++;
        line[length] = '\0';

        const size_t start = count_padding(line);
        if (start < (size_t)length)
            status = take_line(&reader, line + start, (size_t)length - start, error);
    }
    if (status == 0 && ferror(log))
        status = error_system(error, last_error(), "cannot read %s", path);
    if (log != stdin)
        fclose(log);

    if (status == 0 && reader.taken == 0)
        return error_set(error, -EINVAL, "%s has no events%s%s", path, consumer ? " of " : "",
                         consumer ? consumer : "");
    return status;
}
