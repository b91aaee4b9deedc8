#include "engine/identity/record_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "proto/json/value.h"
#include "util/macros.h"
#include "util/text.h"

#define HEAD_START "{\"format\":2,\"size\":"
#define HEAD_MID   ",\"checksum\":\""
#define HEAD_END   "\",\"records\":[\n"
#define ENDING     "]}\n"

enum {
    SIZE_DIGITS = 20,
    /* It fits a disk's sector, which is written whole or not at all. */
    HEAD_SIZE = sizeof(HEAD_START HEAD_MID HEAD_END) - 1 + SIZE_DIGITS + DIGEST_TEXT_SIZE - 1,
};

static const char *head_of(const struct record_mark *mark, char head[HEAD_SIZE + 1])
{
    char hex[DIGEST_TEXT_SIZE];

    snprintf(head, HEAD_SIZE + 1, HEAD_START "%-*" PRIu64 HEAD_MID "%s" HEAD_END, SIZE_DIGITS,
             mark->size, digest_format(&mark->checksum, hex));
    return head;
}

/* Each line's checksum takes in that of the lines before. */
static int advance(struct record_mark *mark, const char *lines, size_t size)
{
    int status = 0;

    for (const char *end; status == 0 && (end = memchr(lines, '\n', size)); lines = end + 1) {
        const size_t length = (size_t)(end + 1 - lines);
        struct digest both[2] = {mark->checksum};

        status = digest_bytes(lines, length, &both[1]);
        if (status == 0)
            status = digest_bytes(both, sizeof(both), &mark->checksum);
        mark->size += length;
        size -= length;
    }
    return status;
}

int record_file_merge(json_t *consumers, json_t *more)
{
    const char *consumer;
    json_t *paths;

    json_object_foreach(more, consumer, paths) {
        if (!json_object_get(consumers, consumer))
            json_object_set_new(consumers, consumer, json_object());
        if (json_object_update(json_object_get(consumers, consumer), paths) < 0)
            return -ENOMEM;
    }
    return 0;
}

static json_t *parse_lines(const struct bytes *content, struct record_mark *mark)
{
    char head[HEAD_SIZE + 1];

    if (content->size < HEAD_SIZE)
        return NULL;

    const uint64_t size = strtoull(content->data + strlen(HEAD_START), NULL, 10);
    *mark = (struct record_mark){.size = HEAD_SIZE};
    if (size < HEAD_SIZE || size > content->size ||
        advance(mark, content->data + HEAD_SIZE, size - HEAD_SIZE) < 0 ||
        memcmp(head_of(mark, head), content->data, HEAD_SIZE) != 0)
        return NULL;

    AUTO_FREE char *text =
        text_format("[%.*s]", (int)(size - HEAD_SIZE), content->data + HEAD_SIZE);
    json_auto_t *lines = text ? json_loads(text, 0, NULL) : NULL;
    json_auto_t *consumers = lines ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (record_file_merge(consumers, json_array_get(lines, i)) < 0)
            return NULL;
    return json_incref(consumers);
}

/* Format 1 has `consumers`, and the checksum of that with sorted keys and no blanks. */
static bool is_of_format_1(const json_t *file)
{
    const json_t *consumers = json_object_get(file, "consumers");
    AUTO_FREE char *text = json_dumps(consumers, JSON_COMPACT | JSON_SORT_KEYS);
    char hex[DIGEST_TEXT_SIZE];
    struct digest digest;

    return json_integer_value(json_object_get(file, "format")) == 1 && json_is_object(consumers) &&
           text && digest_bytes(text, strlen(text), &digest) == 0 &&
           strcmp(digest_format(&digest, hex), json_member(file, "checksum")) == 0;
}

const char *record_file_parse(const struct bytes *content, json_t **consumers,
                              struct record_mark *mark)
{
    *consumers = parse_lines(content, mark);
    if (*consumers)
        return NULL;

    json_auto_t *file = json_loadb(content->data, content->size, JSON_REJECT_DUPLICATES, NULL);
    *mark = (struct record_mark){0};
    if (json_integer_value(json_object_get(file, "format")) > RECORDS_FORMAT)
        return "it has the format of a later release";
    if (!is_of_format_1(file))
        return "it is damaged";
    *consumers = json_incref(json_object_get(file, "consumers"));
    return NULL;
}

int record_file_prepare(struct record_write *write, json_t *consumers)
{
    FILE *out = open_memstream(&write->lines.data, &write->lines.size);
    bool is_first = write->from.size <= HEAD_SIZE;
    bool is_whole = true;
    const char *consumer;
    const char *path;
    json_t *paths;
    json_t *record;

    if (!out)
        return -ENOMEM;
    json_object_foreach(consumers, consumer, paths) {
        json_object_foreach(paths, path, record) {
            json_auto_t *line = json_pack("{s{sO}}", consumer, path, record);

            fputs(is_first ? "" : ",", out);
            is_whole &= json_dumpf(line, out, JSON_COMPACT) == 0;
            fputc('\n', out);
            is_first = false;
        }
    }
    if (file_close_memory(out) < 0 || !is_whole)
        return -ENOMEM;
    write->to = write->from.size ? write->from : (struct record_mark){.size = HEAD_SIZE};
    return advance(&write->to, write->lines.data, write->lines.size);
}

static int write_at(int fd, uint64_t offset, const char *text)
{
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? last_error()
                                                  : file_write_all(fd, text, strlen(text));
}

static int end_at(int fd, uint64_t size)
{
    const int status = write_at(fd, size, ENDING);

    return status == 0 && ftruncate(fd, (off_t)(size + strlen(ENDING))) < 0 ? last_error() : status;
}

static int append(int directory, const struct record_write *write)
{
    AUTO_CLOSE int fd = openat(directory, RECORDS_FILE, O_RDWR | O_CLOEXEC);
    char head[HEAD_SIZE + 1];
    char found[HEAD_SIZE];

    if (fd < 0)
        return errno == ENOENT ? -ESTALE : last_error();
    if (read(fd, found, HEAD_SIZE) != HEAD_SIZE ||
        memcmp(found, head_of(&write->from, head), HEAD_SIZE) != 0 ||
        lseek(fd, 0, SEEK_END) < (off_t)write->from.size)
        return -ESTALE;

    int status = write_at(fd, write->from.size, write->lines.data);
    if (status == 0)
        status = end_at(fd, write->to.size);
    if (status == 0 && fdatasync(fd) < 0)
        status = last_error();
    if (status < 0) {
        end_at(fd, write->from.size); /* so that it stays JSON for other readers */
        return status;
    }
    status = write_at(fd, 0, head_of(&write->to, head));
    return status == 0 && fdatasync(fd) < 0 ? last_error() : status;
}

int record_file_write(const char *directory, const struct record_write *write)
{
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char head[HEAD_SIZE + 1];

    if (fd < 0)
        return last_error();
    if (write->from.size > 0)
        return append(fd, write);

    AUTO_FREE char *text = text_format("%s%s" ENDING, head_of(&write->to, head), write->lines.data);
    return text ? file_replace(fd, RECORDS_FILE, text, strlen(text)) : -ENOMEM;
}
