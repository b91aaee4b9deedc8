/*
 * A hash table of a fixed capacity in a file in memory, for one writing process and any number of
 * readers. Nobody waits for anybody, a writer that is killed leaves it whole, and no content can
 * lead a reader out of its bounds. Memory is taken as it fills.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct shared_table {
    uint32_t key_size; /* both are multiples of 8 */
    uint32_t value_size;
    uint32_t capacity;
    struct shared_header *header; /* NULL unless it is mapped */
};

/* Each takes a table whose sizes are set. The first returns the file of an empty one. */
int shared_table_create(const struct shared_table *table);
int shared_table_map(struct shared_table *table, int fd);
void shared_table_unmap(struct shared_table *table);

/* The same in every process. */
uint32_t shared_table_hash(const struct shared_table *table, const void *key);

/* These return -ENOENT for a key that is not there, and -E2BIG if there is no room. */
int shared_table_get(const struct shared_table *table, const void *key, void *value);
int shared_table_put(const struct shared_table *table, const void *key, const void *value);
int shared_table_remove(const struct shared_table *table, const void *key);

/* Copies up to `count` elements, from a `position` of 0. Returns -ENOENT with the last. */
int shared_table_list(const struct shared_table *table, uint32_t *position, void *keys,
                      void *values, uint32_t *count);

/* A file in memory of zeros, whose size nobody can change. */
int shared_file_create(size_t size);

/* Maps it for as much as the descriptor allows, or returns NULL. */
void *shared_file_map(int fd, size_t size);

/* Another descriptor, through which it cannot be changed. */
int shared_file_reopen_to_read(int fd);
