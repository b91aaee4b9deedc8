/* The trust records and the following of links, on real files. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "engine/identity/examine.h"
#include "engine/identity/path_walk.h"
#include "engine/identity/records.h"
#include "util/file.h"

static char folder[] = "/tmp/peergate-test-XXXXXX";
static int root;

static void make_folder(void)
{
    cr_assert_not_null(mkdtemp(folder));
    root = open(folder, O_RDONLY | O_DIRECTORY);
}

static void remove_folder(void)
{
    file_remove_directory(root, "bin");
    file_remove_directory(AT_FDCWD, folder);
}

TestSuite(identity, .init = make_folder, .fini = remove_folder);

Test(identity, links_are_followed_inside_the_root_and_never_out_of_it)
{
    struct path_walk walked;

    cr_assert(mkdirat(root, "bin", 0755) == 0 && file_replace(root, "tool", "", 0) == 0);
    cr_assert(symlinkat("../../../../tool", root, "bin/up") == 0 &&
              symlinkat("/bin", root, "sbin") == 0 && symlinkat("loop", root, "loop") == 0 &&
              symlinkat("/etc/passwd", root, "out") == 0);

    AUTO_CLOSE int end = path_walk_follow(root, "/sbin/./up", &walked);
    cr_assert_geq(end, 0);
    cr_expect_str_eq(walked.path, "/tool");
    cr_expect_gt(walked.newest_link, 0);
    cr_expect_eq(path_walk_follow(root, "/loop", &walked), -ELOOP);
    cr_expect_eq(path_walk_follow(root, "/out", &walked), -ENOENT);

    cr_expect(pattern_match_in(root, "/sbin/up", "/tool").matches);
    cr_expect_not(pattern_match_in(root, "/sbin/up", "/tool2").matches);
    cr_expect(pattern_match_in(root, "/sbin/g*", "/bin/git").matches);
    cr_expect_not(pattern_match_in(root, "/sbin/**", "/binary/git").matches);
}

static int put(struct records *records, const char *path)
{
    int status = 0;

    cr_assert_eq(records_put(records, "app", path, &(struct record){.digest = {{7}}}),
                 RECORD_PENDING);
    while (!records_are_idle(records)) {
        records_begin_write(records);
        status = records_end_write(records);
    }
    return status;
}

static bool is_stored(const char *path)
{
    CLEANUP(records_release) struct records records;

    records_open(&records, folder);
    cr_assert_str_empty(records.problem.text);
    return records_find(&records, "app", path, &(struct record){0});
}

static void store_one(const char *path)
{
    CLEANUP(records_release) struct records records;

    records_open(&records, folder);
    cr_assert_eq(put(&records, path), 0);
}

Test(identity, a_record_is_for_one_consumer_and_one_path_of_any_bytes)
{
    CLEANUP(records_release) struct records records;
    struct record record;

    store_one("/a\xff\n");
    records_open(&records, folder);
    cr_assert(records_find(&records, "app", "/a\xff\n", &record));
    cr_expect_eq(record.digest.bytes[0], 7);
    cr_expect_not(records_find(&records, "other", "/a\xff\n", &record));
    cr_expect_not(records_find(&records, "app", "/a\\xff\\x0a", &record));
}

Test(identity, no_cut_or_changed_byte_makes_a_record_vanish_unnoticed)
{
    CLEANUP(bytes_release) struct bytes whole = {0};

    store_one("/usr/bin/git");
    cr_assert_eq(file_read(root, RECORDS_FILE, 4096, &whole), 0);
    whole.size -= strlen("]}\n"); /* which only makes it JSON */
    for (size_t i = 0; i < 2 * whole.size; i++) {
        CLEANUP(records_release) struct records records;
        const bool cut = i >= whole.size;
        const size_t at = cut ? i - whole.size : i;

        whole.data[at] ^= 1;
        file_replace_until_reboot(root, RECORDS_FILE, whole.data, cut ? at : whole.size);
        whole.data[at] ^= 1;
        records_open(&records, folder);
        cr_expect_null(records.consumers, "byte %zu, cut %d", at, cut);
        cr_expect(strstr(records.problem.text, RECORDS_FILE));
        cr_expect_eq(records_put(&records, "app", "/b", &(struct record){0}), -EBADMSG);
    }
}

Test(identity, a_file_of_format_1_opens)
{
    /* The checksum is sha256sum's, of `consumers` with sorted keys and no blanks. */
    static const char file[] =
        "{\"format\": 1, \"checksum\": "
        "\"4ea683e770bdf600aeaf9e8f8d85dff20bc3cd4a8d84429c8af20c45192cbc73\", \"consumers\": "
        "{\"app\": {\"/bin/git\": "
        "{\"sha256\": \"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\", "
        "\"was_new\": true, \"in_own_root\": false}}}}";
    CLEANUP(records_release) struct records records;
    struct record record;
    struct digest empty;

    cr_assert_eq(file_replace(root, RECORDS_FILE, file, strlen(file)), 0);
    records_open(&records, folder);
    cr_assert(records_find(&records, "app", "/bin/git", &record), "%s", records.problem.text);
    cr_assert_eq(digest_bytes("", 0, &empty), 0);
    cr_expect(digest_equal(&record.digest, &empty) && record.was_new && !record.in_own_root);
}

Test(identity, the_released_file_keeps_its_records_when_one_is_added)
{
    /* As commit 7399ae3 wrote it. */
    static const char file[] =
        "{\n"
        " \"format\": 1,\n"
        " \"checksum\": \"4c0294d31d0a8cd8db6efc5f2e5605e76625958cee3754452db1fa80e440e2db\",\n"
        " \"consumers\": {\n"
        "  \"app\": {\n"
        "   \"/run/lab/bin/probe\": {\n"
        "    \"sha256\": \"ee7777abf0ac6f7867f646d23e53ff168d4c7d1c5590430809b21fa3ea54a4d3\",\n"
        "    \"was_new\": false,\n"
        "    \"in_own_root\": false\n"
        "   }\n"
        "  }\n"
        " }\n"
        "}";

    cr_assert_eq(file_replace(root, RECORDS_FILE, file, strlen(file)), 0);
    store_one("/new");
    cr_expect(is_stored("/run/lab/bin/probe") && is_stored("/new"));
}

Test(identity, a_record_is_appended_and_a_crash_at_any_byte_of_it_loses_no_other)
{
    CLEANUP(bytes_release) struct bytes before = {0};
    CLEANUP(bytes_release) struct bytes after = {0};
    struct stat files[2];

    store_one("/first");
    cr_assert_eq(file_read(root, RECORDS_FILE, 4096, &before), 0);
    cr_assert_eq(fstatat(root, RECORDS_FILE, &files[0], 0), 0);
    store_one("/second");
    cr_assert_eq(file_read(root, RECORDS_FILE, 4096, &after), 0);
    cr_assert_eq(fstatat(root, RECORDS_FILE, &files[1], 0), 0);
    cr_expect_eq(files[0].st_ino, files[1].st_ino);

    memcpy(after.data, before.data, strcspn(before.data, "\n"));
    for (size_t size = before.size; size <= after.size; size++) {
        file_replace_until_reboot(root, RECORDS_FILE, after.data, size);
        cr_expect(is_stored("/first") && !is_stored("/second"), "%zu bytes", size);
    }
    store_one("/third");
    cr_expect(is_stored("/first") && is_stored("/third"));
}

Test(identity, a_record_that_does_not_fit_the_disk_is_not_found_and_spoils_nothing)
{
    CLEANUP(records_release) struct records records;
    struct rlimit limit;

    records_open(&records, folder);
    cr_assert_eq(put(&records, "/first"), 0);
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){records.mark.size + 20, limit.rlim_max});

    const int status = put(&records, "/second");
    setrlimit(RLIMIT_FSIZE, &limit);
    cr_expect_eq(status, -EFBIG);
    cr_expect_not(records_find(&records, "app", "/second", &(struct record){0}));
    cr_expect(is_stored("/first") && !is_stored("/second"));
}

Test(identity, a_file_that_was_removed_meanwhile_is_written_again_whole)
{
    CLEANUP(records_release) struct records records;

    records_open(&records, folder);
    cr_assert_eq(put(&records, "/first"), 0);
    cr_assert_eq(unlinkat(root, RECORDS_FILE, 0), 0);
    cr_assert_eq(put(&records, "/second"), 0);
    cr_expect(is_stored("/first") && is_stored("/second"));
}
