#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "util/macros.h"
#include "util/shared_table.h"

enum {
    CAPACITY = 512,
    WORDS = 16,
    BATCH = 100,
};

struct value {
    uint64_t words[WORDS];
};

struct pair {
    struct shared_table writer;
    struct shared_table reader;
    int file;
};

static struct pair open_pair(void)
{
    const struct shared_table sizes = {sizeof(uint64_t), sizeof(struct value), CAPACITY, NULL};
    struct pair pair = {sizes, sizes, shared_table_create(&sizes)};
    AUTO_CLOSE int readable = shared_file_reopen_to_read(pair.file);

    cr_assert_eq(shared_table_map(&pair.writer, pair.file), 0);
    cr_assert_eq(shared_table_map(&pair.reader, readable), 0);
    return pair;
}

static int put(const struct shared_table *table, uint64_t key, uint64_t word)
{
    struct value value;

    for (size_t i = 0; i < WORDS; i++)
        value.words[i] = word;
    return shared_table_put(table, &key, &value);
}

static uint64_t sum_of_keys(const struct shared_table *table)
{
    uint64_t keys[BATCH];
    struct value values[BATCH];
    uint32_t position = 0;
    uint64_t sum = 0;

    for (int status = 0; status == 0;) {
        uint32_t count = BATCH;

        status = shared_table_list(table, &position, keys, values, &count);
        cr_assert(status == 0 || status == -ENOENT);
        for (uint32_t i = 0; i < count; i++)
            sum += keys[i];
    }
    return sum;
}

Test(shared_table, a_reader_finds_what_was_put_and_not_what_was_removed)
{
    const struct pair pair = open_pair();
    struct value value;

    cr_expect_eq(sum_of_keys(&pair.reader), 0);
    for (uint64_t round = 0; round < 10; round++)
        for (uint64_t key = 1; key <= CAPACITY; key++)
            cr_assert_eq(put(&pair.writer, key, key + round), 0);
    cr_expect_eq(shared_table_remove(&pair.writer, &(uint64_t){7}), 0);
    cr_expect_eq(shared_table_remove(&pair.writer, &(uint64_t){7}), -ENOENT);
    cr_expect_eq(shared_table_get(&pair.reader, &(uint64_t){7}, &value), -ENOENT);
    cr_expect_eq(shared_table_get(&pair.reader, &(uint64_t){8}, &value), 0);
    cr_expect_eq(value.words[WORDS - 1], 17);
    cr_expect_eq(sum_of_keys(&pair.reader), CAPACITY * (CAPACITY + 1) / 2 - 7);
}

Test(shared_table, it_is_bounded_and_a_reader_cannot_change_it)
{
    const struct pair pair = open_pair();
    uint64_t key = 0;

    while (key < UINT16_MAX && put(&pair.writer, key, 0) == 0)
        key++;
    cr_expect_geq(key, CAPACITY);
    cr_expect_eq(put(&pair.writer, key, 0), -E2BIG);
    cr_expect_eq(mprotect(pair.reader.header, 1, PROT_READ | PROT_WRITE), -1);
    cr_expect_eq(ftruncate(pair.file, 0), -1);
}

Test(shared_table, a_busy_or_killed_writer_shows_no_half_value_and_hides_no_key)
{
    const struct pair pair = open_pair();
    struct value value;

    for (uint64_t key = 0; key < CAPACITY; key++)
        cr_assert_eq(put(&pair.writer, key, key), 0);
    for (int writers = 0; writers < 10; writers++) {
        const pid_t writer = fork();

        if (writer == 0) {
            for (uint64_t word = 0; word < 1000000; word++)
                put(&pair.writer, word % CAPACITY, word);
            _exit(0);
        }

        size_t wrong = 0;
        for (uint64_t i = 0; i < 20000; i++) {
            const int status = shared_table_get(&pair.reader, &(uint64_t){i % CAPACITY}, &value);

            wrong += status == 0 ? value.words[0] != value.words[WORDS - 1] ||
                                       value.words[0] % CAPACITY != i % CAPACITY
                                 : status != -EAGAIN;
        }
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
        cr_assert_eq(wrong, 0);
        cr_assert_eq(sum_of_keys(&pair.reader), CAPACITY * (CAPACITY - 1) / 2);
    }
}

Test(shared_table, no_content_leads_a_reader_astray)
{
    const struct pair pair = open_pair();
    uint32_t *words = (uint32_t *)pair.writer.header;
    struct stat file;
    struct value value;

    cr_assert_eq(fstat(pair.file, &file), 0);
    /* With 1, every chain is a loop. */
    for (const uint32_t *word = (const uint32_t[]){1, UINT32_MAX, 3 * CAPACITY, 0}; *word; word++) {
        for (size_t i = 0; i < (size_t)file.st_size / sizeof(*words); i++)
            words[i] = *word;
        cr_expect_eq(shared_table_get(&pair.reader, &(uint64_t){7}, &value), -ENOENT);
        sum_of_keys(&pair.reader);
    }
}
