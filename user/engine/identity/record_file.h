/*
 * The file of trust records. It is JSON with a line for each record, and grows at its end. Its
 * first line gives the size and the checksum of all that counts, and is written once the rest is
 * on the disk. So a write that a crash cuts short is ignored, and any other cut is noticed.
 */
#pragma once

#include <jansson.h>

#include "util/digest.h"
#include "util/file.h"

#define RECORDS_FILE "trust.json"

enum {
    RECORDS_FORMAT = 2
};

/* What the first line says. A size of 0 is a file that cannot be added to. */
struct record_mark {
    uint64_t size;
    struct digest checksum;
};

/* Records are objects, by path, in objects by consumer. This adds `more` to `consumers`. */
int record_file_merge(json_t *consumers, json_t *more);

/* Reads any format. Returns what is wrong with it, or NULL. */
const char *record_file_parse(const struct bytes *content, json_t **consumers,
                              struct record_mark *mark);

struct record_write {
    struct record_mark from; /* with a size of 0, the file is replaced */
    struct record_mark to;
    struct bytes lines;
};

/* Fills in all but `from`. */
int record_file_prepare(struct record_write *write, json_t *consumers);

/* Waits for the disk, on any thread. A file that is not as `from` says is -ESTALE. */
int record_file_write(const char *directory, const struct record_write *write);
