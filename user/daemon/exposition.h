/* Prometheus's text format. Names get the prefix "peergate_". */
#pragma once

#include <event2/buffer.h>

#include "util/histogram.h"
#include "util/macros.h"

/* A counter if its name ends in "_total", and else a gauge. */
void exposition_introduce(struct evbuffer *out, const char *name, const char *help);

/* `labels` is a format, whose values must need no escaping. */
void exposition_put(struct evbuffer *out, const char *name, double value, const char *labels, ...)
    PRINTF_LIKE(4);

/* These two introduce themselves. */
void exposition_put_single(struct evbuffer *out, const char *name, const char *help,
                           uint64_t value);
void exposition_put_histogram(struct evbuffer *out, const char *name, const char *help,
                              const struct histogram *histogram);
