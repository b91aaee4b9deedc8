#include "util/histogram.h"

uint64_t histogram_bound(size_t bucket)
{
    static const uint64_t microseconds[HISTOGRAM_BOUNDS] = {
        100,   250,    500,    1000,   2500,    5000,    10000,   25000,
        50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000};

    return microseconds[bucket] * 1000;
}

void histogram_count(struct histogram *histogram, uint64_t ns)
{
    size_t bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && ns > histogram_bound(bucket))
        bucket++;
    histogram->buckets[bucket]++;
    histogram->sum_ns += ns;
}

void histogram_add(struct histogram *sum, const struct histogram *part)
{
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        sum->buckets[i] += part->buckets[i];
    sum->sum_ns += part->sum_ns;
}
