#include "daemon/exposition.h"

#include <inttypes.h>
#include <stdarg.h>

#include "util/clock.h"
#include "util/text.h"

static void introduce(struct evbuffer *out, const char *name, const char *help, const char *type)
{
    evbuffer_add_printf(out, "# HELP peergate_%s %s\n# TYPE peergate_%s %s\n", name, help, name,
                        type);
}

void exposition_introduce(struct evbuffer *out, const char *name, const char *help)
{
    introduce(out, name, help, text_ends_with(name, "_total") ? "counter" : "gauge");
}

void exposition_put(struct evbuffer *out, const char *name, double value, const char *labels, ...)
{
    va_list arguments;

    evbuffer_add_printf(out, "peergate_%s{", name);
    va_start(arguments, labels);
    evbuffer_add_vprintf(out, labels, arguments);
    va_end(arguments);
    evbuffer_add_printf(out, "} %.15g\n", value);
}

void exposition_put_single(struct evbuffer *out, const char *name, const char *help, uint64_t value)
{
    exposition_introduce(out, name, help);
    evbuffer_add_printf(out, "peergate_%s %" PRIu64 "\n", name, value);
}

void exposition_put_histogram(struct evbuffer *out, const char *name, const char *help,
                              const struct histogram *histogram)
{
    uint64_t count = 0;

    introduce(out, name, help, "histogram");
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        char bound[16] = "+Inf";

        if (i < HISTOGRAM_BOUNDS)
            snprintf(bound, sizeof(bound), "%g", (double)histogram_bound(i) / NS_PER_SECOND);
        count += histogram->buckets[i];
        evbuffer_add_printf(out, "peergate_%s_bucket{le=\"%s\"} %" PRIu64 "\n", name, bound, count);
    }
    evbuffer_add_printf(out, "peergate_%s_sum %.6f\npeergate_%s_count %" PRIu64 "\n", name,
                        (double)histogram->sum_ns / NS_PER_SECOND, name, count);
}
