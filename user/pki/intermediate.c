#include "pki/intermediate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "util/text.h"

/* Stands for the names below a wildcard, and below "invalid" for all names. */
#define ANY_LABEL "any-name"

enum {
    MIN_RSA_BITS = 2048,
    MIN_EC_BITS = 256,
};

static void release_certificates(STACK_OF(X509) * *certificates)
{
    sk_X509_pop_free(*certificates, X509_free);
}

static int refuse_passphrase(char *buffer, int size, int is_writing, void *was_asked)
{
    (void)is_writing;
    memset(buffer, 0, (size_t)size);
    if (was_asked)
        *(bool *)was_asked = true;
    return -1;
}

static int read_key(const char *path, const struct bytes *text, EVP_PKEY **key, struct error *error)
{
    BIO *in = BIO_new_mem_buf(text->data, (int)text->size);
    bool is_encrypted = false;

    *key = in ? PEM_read_bio_PrivateKey(in, NULL, refuse_passphrase, &is_encrypted) : NULL;
    BIO_free(in);
    if (is_encrypted)
        return error_set(error, -EINVAL, "%s is encrypted; decrypt it with `openssl pkey`", path);
    if (!*key)
        return error_set(error, -EINVAL, "%s holds no private key in PEM", path);
    if ((EVP_PKEY_is_a(*key, "RSA") && EVP_PKEY_get_bits(*key) >= MIN_RSA_BITS) ||
        (EVP_PKEY_is_a(*key, "EC") && EVP_PKEY_get_bits(*key) >= MIN_EC_BITS))
        return 0;
    return error_set(error, -EINVAL,
                     "%s is a key of the kind %s with %d bits; use RSA from %d bits, or EC from %d",
                     path, EVP_PKEY_get0_type_name(*key), EVP_PKEY_get_bits(*key), MIN_RSA_BITS,
                     MIN_EC_BITS);
}

static int read_certificates(const char *path, const struct bytes *text, STACK_OF(X509) * all,
                             struct error *error)
{
    BIO *in = BIO_new_mem_buf(text->data, (int)text->size);
    int read = 0;

    for (X509 *next; in && sk_X509_num(all) <= INTERMEDIATE_CHAIN_LIMIT &&
                     (next = PEM_read_bio_X509_AUX(in, NULL, refuse_passphrase, NULL));) {
        X509_add_cert(all, next, X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_NO_DUP);
        X509_free(next);
        read++;
    }
    BIO_free(in);
    if (sk_X509_num(all) > INTERMEDIATE_CHAIN_LIMIT)
        return error_set(error, -EINVAL,
                         "%s holds over %d certificates; keep the CA and its issuers", path,
                         INTERMEDIATE_CHAIN_LIMIT);

    /* OpenSSL passes over a block whose first line it does not recognise. */
    int marks = 0;
    for (const char *at = text->data; (at = strstr(at, "CERTIFICATE-----")); at++)
        marks++;
    if (marks != 2 * read)
        return error_set(error, -EINVAL,
                         "a certificate in %s is damaged; its BEGIN and END must each start a line",
                         path);
    return read > 0 ? 0 : error_set(error, -EINVAL, "%s holds no certificate in PEM", path);
}

static int find_issuer(STACK_OF(X509) * among, X509 *subject)
{
    for (int i = 0; i < sk_X509_num(among); i++)
        if (X509_NAME_cmp(X509_get_subject_name(sk_X509_value(among, i)),
                          X509_get_issuer_name(subject)) == 0)
            return i;
    return -1;
}

/* Moves the key's certificate into the chain, and then each one's issuer. */
static int order_chain(const struct policy *policy, STACK_OF(X509) * all, struct keyring *keyring,
                       struct error *error)
{
    struct authority *authority = &keyring->items[0];
    int next = sk_X509_num(all) - 1;

    while (next >= 0 && !X509_check_private_key(sk_X509_value(all, next), authority->key))
        next--;
    if (next < 0)
        return error_set(error, -EINVAL, "%s is not the key of any certificate in %s",
                         policy->ca.key, policy->ca.cert);
    authority->certificate = sk_X509_value(all, next);
    X509_up_ref(authority->certificate);
    while (next >= 0) {
        X509 *certificate = sk_X509_delete(all, next);

        sk_X509_push(keyring->chain, certificate); /* which has room */
        next = find_issuer(all, certificate);
    }
    if (sk_X509_num(all) > 0)
        return error_set(error, -EINVAL,
                         "%s holds a certificate that is neither the CA nor one of its issuers",
                         policy->ca.cert);
    if (X509_check_ca(authority->certificate) != 1)
        return error_set(error, -EINVAL, "%s is not a CA: it needs CA:TRUE, and keyCertSign",
                         policy->ca.cert);
    return 0;
}

/* What a client that trusts the chain's last would say of a leaf, as an X509_V_ code. */
static int try_host(const struct keyring *keyring, const struct host *host, EVP_PKEY *key)
{
    X509 *leaf = authority_issue(&keyring->items[0], host, key);
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    int code = X509_V_ERR_OUT_OF_MEM;

    if (leaf && store && context &&
        X509_STORE_add_cert(store,
                            sk_X509_value(keyring->chain, sk_X509_num(keyring->chain) - 1)) &&
        X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN) &&
        X509_STORE_set_purpose(store, X509_PURPOSE_SSL_SERVER) &&
        X509_STORE_CTX_init(context, store, leaf, keyring->chain))
        code = X509_verify_cert(context) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(context);
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    X509_free(leaf);
    return code;
}

static int try_pattern(const struct keyring *keyring, const struct pattern *hosts, EVP_PKEY *key)
{
    struct host host = {.is_address = hosts->kind == PATTERN_PREFIX};
    char text[ADDRESS_TEXT_SIZE];

    if (!host.is_address) {
        snprintf(host.name, sizeof(host.name), "%s%s",
                 hosts->kind == PATTERN_NAME ? "" : ANY_LABEL ".",
                 hosts->kind == PATTERN_ANY ? "invalid" : pattern_domain(hosts));
        return try_host(keyring, &host, key);
    }

    struct address address = hosts->prefix.address;
    text_copy(host.name, sizeof(host.name), address_format(&address, text));

    const int first = try_host(keyring, &host, key);
    for (unsigned bit = hosts->prefix.length; bit < ADDRESS_BITS; bit++)
        address.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    text_copy(host.name, sizeof(host.name), address_format(&address, text));
    return first == X509_V_OK ? try_host(keyring, &host, key) : first;
}

static int check_hosts(const struct policy *policy, const struct keyring *keyring,
                       struct error *error)
{
    EVP_PKEY *key = authority_new_key();
    const struct pattern *hosts;
    bool is_constrained = false;
    size_t position = 0;
    int code = X509_V_OK;

    for (int i = 0; i < sk_X509_num(keyring->chain); i++)
        is_constrained |=
            X509_get_ext_by_NID(sk_X509_value(keyring->chain, i), NID_name_constraints, -1) >= 0;
    do {
        hosts = policy_next_certified(policy, &position);
        if (hosts)
            code = try_pattern(keyring, hosts, key);
    } while (hosts && is_constrained && code == X509_V_OK);
    EVP_PKEY_free(key);

    if (code == X509_V_ERR_PERMITTED_VIOLATION || code == X509_V_ERR_EXCLUDED_VIOLATION)
        return error_set(error, -EINVAL,
                         "the name constraints in %s exclude %s, which the policy inspects",
                         policy->ca.cert,
                         !hosts || hosts->kind == PATTERN_ANY ? "some of all names" : hosts->text);
    return code == X509_V_OK ? 0
                             : error_set(error, -EINVAL, "clients would refuse %s: %s",
                                         policy->ca.cert, X509_verify_cert_error_string(code));
}

int intermediate_check_certificates(const struct policy *policy, const struct bytes *certificates,
                                    struct error *error)
{
    CLEANUP(release_certificates) STACK_OF(X509) *all = sk_X509_new_null();
    const int status = all ? read_certificates(policy->ca.cert, certificates, all, error)
                           : error_system(error, -ENOMEM, "cannot read %s", policy->ca.cert);

    ERR_clear_error();
    return status;
}

int intermediate_parse(const struct policy *policy, const struct bytes *certificates,
                       const struct bytes *key, struct keyring *keyring, struct error *error)
{
    CLEANUP(release_certificates) STACK_OF(X509) *all = sk_X509_new_null();

    *keyring =
        (struct keyring){.count = 1, .chain = sk_X509_new_reserve(NULL, INTERMEDIATE_CHAIN_LIMIT)};
    if (!all || !keyring->chain)
        return error_system(error, -ENOMEM, "cannot read %s", policy->ca.cert);

    int status = read_certificates(policy->ca.cert, certificates, all, error);
    if (status == 0)
        status = read_key(policy->ca.key, key, &keyring->items[0].key, error);
    if (status == 0)
        status = order_chain(policy, all, keyring, error);
    if (status == 0)
        status = check_hosts(policy, keyring, error);
    ERR_clear_error();
    return status;
}
