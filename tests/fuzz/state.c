/* What is stored between runs. Input: a digit that picks the format, and the file. */
#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>

#include "daemon/store.h"
#include "engine/identity/records.h"
#include "fuzz/support/files.h"
#include "pki/intermediate.h"
#include "util/text.h"

int any_cgroup(const char *path, struct cgroup *cgroup, struct error *error)
    IN_PLACE_OF(cgroup_open);
int no_sync(int fd) IN_PLACE_OF(fsync);

int any_cgroup(const char *path, struct cgroup *cgroup, struct error *error)
{
    (void)error;
    *cgroup = (struct cgroup){.fd = -1, .id = 1, .path = strdup(path)};
    return 0;
}

int no_sync(int fd)
{
    (void)fd;
    return 0;
}

/* What was put is found by the next process, and a damaged file is not written over. */
static void check_put(struct records *records)
{
    const struct record record = {.in_own_root = true};
    CLEANUP(records_release) struct records next;
    struct record found;

    records_find(records, "a", "/bin/a", &found);

    int status = records_put(records, "a", "/bin/\xff", &record);
    while (!records_are_idle(records)) {
        records_begin_write(records);
        status = records_end_write(records);
    }
    records_open(&next, scratch_directory());
    REQUIRE(records->consumers || (status < 0 && !next.consumers));
    REQUIRE(status < 0 || (records_find(&next, "a", "/bin/\xff", &found) && found.in_own_root));
}

static void fuzz_trust_file(struct input input)
{
    CLEANUP(records_release) struct records records;

    free(scratch_write(RECORDS_FILE, input));
    records_open(&records, scratch_directory());
    REQUIRE(!records.consumers == (records.problem.text[0] != '\0'));
    check_put(&records);
}

/* No fuzzer gets the checksum right, so this one gives what lies behind that. */
static void fuzz_trust_records(struct input input)
{
    CLEANUP(records_release)
    struct records records = {
        .directory = scratch_directory(),
        .consumers = json_loadb((const char *)input.data, input.size, 0, NULL),
    };

    if (json_is_object(records.consumers))
        check_put(&records);
}

static struct store store_with(const char *name, struct input content)
{
    free(scratch_write(name, content));
    return (struct store){open(scratch_directory(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                          strdup("state")};
}

static void fuzz_policies(struct input input)
{
    CLEANUP(store_close) struct store store = store_with("policies.json", input);
    CLEANUP(consumer_list_release) struct consumer_list consumers = {0};
    CLEANUP(consumer_list_release) struct consumer_list again = {0};
    struct error error;

    if (store_load_policies(&store, &consumers, &error) < 0)
        return;
    REQUIRE(store_save_policies(&store, &consumers, &error) == 0);
    REQUIRE(store_load_policies(&store, &again, &error) == 0 && again.count == consumers.count);
    for (size_t i = 0; i < consumers.count; i++)
        REQUIRE(consumer_equal(consumers.items[i], again.items[i]));
}

static void fuzz_maps(struct input input)
{
    CLEANUP(store_close) struct store store = store_with("maps.json", input);
    json_auto_t *ids = NULL;
    struct error error;

    REQUIRE(store_load_maps(&store, &ids, &error) == 0 || !ids);
}

static void count_warning(void *count, const char *message)
{
    (void)message;
    ++*(size_t *)count;
}

/* A record is used or reported, and never just skipped. */
static void fuzz_attachment(struct input input)
{
    CLEANUP(store_close) struct store store = store_with("attachment-1.json", input);
    CLEANUP(attach_plan_release) struct attach_plan plan = ATTACH_PLAN_NONE;
    json_auto_t *records = NULL;
    size_t warnings = 0;
    uint64_t cgroup_id;
    struct error error;

    if (store_load_attachments(&store, &(struct warning_sink){count_warning, &warnings}, &records,
                               &error) < 0)
        return;
    REQUIRE(json_array_size(records) + warnings == 1);
    if (warnings == 0 && store_read_record(json_array_get(records, 0), &plan, &cgroup_id) == 0)
        REQUIRE(plan.names.files.resolv_conf.data && plan.names.files.hosts.data);
}

static EVP_PKEY *the_key(void)
{
    static EVP_PKEY *key;

    if (!key)
        key = authority_new_key();
    return key;
}

static void fuzz_keyring(struct input input)
{
    static const char *const names[] = {"a.example", "b.c.example", "192.0.2.1", "2001:db8::1"};
    CLEANUP(bytes_release) struct bytes text = input_bytes(input);
    CLEANUP(bytes_release) struct bytes packed = {0};
    CLEANUP(keyring_release) struct keyring keyring = {0};

    if (keyring_unpack(&text, &keyring) < 0)
        return;
    keyring_pack(&keyring, true, &packed);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct host host;

        host_parse(names[i], strlen(names[i]), &host);

        const struct authority *authority = keyring_choose(&keyring, &host);
        if (authority && i == 0)
            X509_free(authority_issue(authority, &host, the_key()));
    }
}

/* A keyring around a certificate in DER, which takes mutations better than PEM, and has no key. */
static void fuzz_certificate(struct input input)
{
    BIO *out = BIO_new(BIO_s_mem());
    uint8_t *text = NULL;

    BIO_puts(out, "peergate keyring 1 0\n");
    PEM_write_bio(out, PEM_STRING_X509, "", input.data, (long)input.size);
    PEM_write_bio_PrivateKey(out, the_key(), NULL, NULL, 0, NULL, NULL);

    const size_t size = (size_t)BIO_get_mem_data(out, &text);
    fuzz_keyring((struct input){text, size});
    BIO_free(out);
}

/* A policy's `ca`, with its certificates and its key in one file. */
static void fuzz_intermediate(struct input input)
{
    static const struct endpoint inspected = {
        .host = {.kind = PATTERN_WILDCARD, .text = "*.a.example"}, .is_certified = true};
    static const struct policy policy = {
        .endpoints = &inspected, .endpoint_count = 1, .ca = {.cert = "/ca.pem", .key = "/ca.pem"}};
    CLEANUP(bytes_release) struct bytes text = input_bytes(input);
    CLEANUP(bytes_release) struct bytes packed = {0};
    CLEANUP(keyring_release) struct keyring keyring = {0};
    CLEANUP(keyring_release) struct keyring copy = {0};

    if (intermediate_parse(&policy, &text, &text, &keyring, &(struct error){""}) == 0)
        REQUIRE(keyring_pack(&keyring, true, &packed) == 0 && keyring_unpack(&packed, &copy) == 0);
}

void fuzz_one(struct input input)
{
    static void (*const readers[])(struct input) = {
        fuzz_trust_file, fuzz_trust_records, fuzz_policies,    fuzz_maps,
        fuzz_attachment, fuzz_keyring,       fuzz_certificate, fuzz_intermediate};
    const size_t choice = input_choice(&input, COUNT_OF(readers));

    readers[choice](input);
}
