/* How long things took, in fixed buckets from 100 microseconds to 10 seconds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HISTOGRAM_BOUNDS = 16
};

struct histogram {
    uint64_t buckets[HISTOGRAM_BOUNDS + 1]; /* the last has no bound */
    uint64_t sum_ns;
};

/* The longest time, in nanoseconds, that a bucket takes. */
uint64_t histogram_bound(size_t bucket);

void histogram_count(struct histogram *histogram, uint64_t ns);
void histogram_add(struct histogram *sum, const struct histogram *part);
