/* The daemon's CAs over the years, and on a disk that fails them. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "engine/secrets/keyrings.h"
#include "unit/support/fixtures.h"
#include "util/text.h"

#define INSPECTING(host) "consumer: app\n" ENDPOINT("host: " host ", port: 443, l7: {access: full}")
#define KEY_FILE         "ca/app.pem"
#define DAY              86400L

static char folder[] = "/tmp/peergate-keyrings-XXXXXX";
static struct keyrings keyrings;
static struct policy *policy;
static struct error error;
static unsigned superseded;

static void on_change(void *context, const char *consumer)
{
    (void)context;
    cr_assert_str_eq(consumer, "app");
}

static void on_superseded(const char *consumer)
{
    superseded += strcmp(consumer, "app") == 0;
}

static void restart(void)
{
    keyrings_release(&keyrings);
    keyrings =
        (struct keyrings){.state = folder, .on_change = on_change, .on_superseded = on_superseded};
}

static const struct keyring *cover(void)
{
    cr_assert_eq(keyrings_cover(&keyrings, policy, &error), 0, "%s", error.text);
    return keyrings_find(&keyrings, "app");
}

static void set_up(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    policy = policy_of(INSPECTING("a.example"));
    restart();
}

static void tear_down(void)
{
    keyrings_release(&keyrings);
    policy_free(policy);
    file_remove_directory(AT_FDCWD, "ca");
    rmdir(folder);
}

TestSuite(keyrings, .init = set_up, .fini = tear_down);

static const struct authority *signer(const char *name)
{
    struct host host;

    cr_assert_eq(host_parse(name, strlen(name), &host), SYNTAX_OK);
    return keyring_choose(cover(), &host);
}

static unsigned long name_of(const struct authority *authority)
{
    return X509_subject_name_hash(authority->certificate);
}

static void assert_problem(const char *words)
{
    const char *problem = keyrings_problem(&keyrings, "app");

    cr_assert(words ? problem && strstr(problem, words) : !problem, "%s",
              problem ? problem : "none");
}

Test(keyrings, a_successor_is_handed_out_a_year_before_it_signs)
{
    const unsigned long first = name_of(signer("a.example"));
    ASN1_TIME *expiry = X509_getm_notAfter(cover()->items[0].certificate);

    X509_gmtime_adj(expiry, 366 * DAY);
    cr_assert_eq(cover()->count, 1);
    X509_gmtime_adj(expiry, 364 * DAY);
    cr_assert_eq(cover()->count, 2);
    cr_assert_eq(name_of(signer("a.example")), first);
    X509_gmtime_adj(expiry, -1);
    cr_assert_eq(signer("a.example"), &cover()->items[0]);
}

Test(keyrings, a_new_host_leaves_the_others_their_signer)
{
    const unsigned long first = name_of(signer("a.example"));

    policy_free(policy);
    policy = policy_of(INSPECTING("'*.example.net'"));
    cover();
    restart();
    cr_assert_eq(name_of(signer("a.example")), first);
    cr_assert_neq(name_of(signer("b.example.net")), first);
    cr_assert_null(signer("c.example"));
}

Test(keyrings, a_file_that_cannot_be_trusted_is_neither_used_nor_replaced)
{
    const unsigned long first = name_of(signer("a.example"));
    CLEANUP(bytes_release) struct bytes text = {0};

    cr_assert_eq(file_read(AT_FDCWD, KEY_FILE, SIZE_MAX, &text), 0);
    cr_assert_eq(chmod(KEY_FILE, 0640), 0);
    restart();
    cr_assert_neq(name_of(signer("a.example")), first);
    assert_problem("mode 0600");
    cr_assert_eq(chmod(KEY_FILE, 0600), 0);
    cr_assert_eq(name_of(signer("a.example")), first);
    assert_problem(NULL);

    for (size_t size = text.size - 2; size < text.size; size -= 97) {
        struct stat file;

        cr_assert_eq(truncate(KEY_FILE, 0), 0);
        text.data[size] = '\0';
        cr_assert_eq(file_put(AT_FDCWD, KEY_FILE, text.data), 0);
        restart();
        cover();
        assert_problem("is damaged");
        cr_assert(stat(KEY_FILE, &file) == 0 && (size_t)file.st_size == size);
    }
    cr_assert_eq(file_put(AT_FDCWD, KEY_FILE, "peergate keyring 2 0\n"), 0);
    cover();
    assert_problem("later release");
    cr_assert_eq(keyrings_rotate(&keyrings, policy, (struct rotation){.adds = true}, &error), 0);
    restart();
    cover();
    assert_problem(NULL);
}

static void fill_disk(bool is_full)
{
    struct rlimit limit;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = is_full ? 100 : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

Test(keyrings, on_a_full_disk_a_retired_key_is_gone_and_the_new_one_is_stored_later)
{
    const unsigned long first = name_of(signer("a.example"));

    fill_disk(true);

    const int status = keyrings_rotate(&keyrings, policy, (struct rotation){true, true}, &error);
    fill_disk(false);
    cr_assert_lt(status, 0);
    cr_assert_neq(access(KEY_FILE, F_OK), 0);
    assert_problem("a restart would lose");

    const unsigned long second = name_of(signer("a.example"));
    cr_assert_neq(second, first);
    assert_problem(NULL);
    restart();
    cr_assert_eq(name_of(signer("a.example")), second);
}
