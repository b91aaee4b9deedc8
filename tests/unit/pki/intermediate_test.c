/* The owner's own CA, made by the openssl program, and saved in the ways that people do. */
#include <string.h>

#include "pki/intermediate.h"
#include "unit/support/fixtures.h"
#include "util/text.h"

#define POLICY                                                                                     \
    "ca: {cert: /c, key: /k}\n" ENTRY(                                                             \
        "endpoints: [{host: '*.a.example', port: 443, l7: {access: full}},"                        \
        " {host: b.example, port: 443, l7: {access: full}}]")

/* `own` makes the files c and k, for a CA below the root r. */
#define PRELUDE                                                                                    \
    "set -e; exec 2>/dev/null; d=$(mktemp -d); trap 'rm -r $d' EXIT; cd $d\n"                      \
    "new() { openssl req -x509 -noenc -newkey ${kind:-ec -pkeyopt ec_paramgen_curve:P-384} "       \
    "\"$@\"; }\n"                                                                                  \
    "own() { new -subj /CN=own -CA r -CAkey rk -keyout k -out c \"$@\"; }\n"                       \
    "permit() { own -addext \"nameConstraints=critical,$1\"; }\n"                                  \
    "new -subj /CN=root -keyout rk -out r\n"

static void check(const char *script, const char *expected, int chain_size)
{
    AUTO_POLICY policy = policy_of(POLICY);
    AUTO_FREE char *whole = text_format(PRELUDE "%s\ncat c; printf @@@; cat k", script);
    CLEANUP(bytes_release) struct bytes text = {0};
    CLEANUP(bytes_release) struct bytes packed = {0};
    CLEANUP(keyring_release) struct keyring keyring = {0};
    CLEANUP(keyring_release) struct keyring copy = {0};
    struct error error = {""};
    FILE *made = popen(whole, "r"); /* NOLINT(cert-env33-c): a script of our own */

    cr_assert_eq(file_read_fd(fileno(made), SIZE_MAX, &text), 0);
    cr_assert_eq(pclose(made), 0, "%s", script);

    char *key = memmem(text.data, text.size, "@@@", 3);
    const struct bytes certificates = {text.data, (size_t)(key - text.data)};
    *key = '\0';

    const int status = intermediate_parse(
        policy, &certificates, &(struct bytes){key + 3, text.size - certificates.size - 3},
        &keyring, &error);
    cr_assert(expected ? status < 0 && strstr(error.text, expected) : status == 0, "%s: %s", script,
              error.text);
    if (expected)
        return;
    cr_assert_eq(keyring_pack(&keyring, true, &packed), 0);
    cr_assert_eq(keyring_unpack(&packed, &copy), 0);
    cr_assert_eq(sk_X509_num(copy.chain), chain_size, "%s", script);
    cr_assert_eq(X509_cmp(sk_X509_value(copy.chain, 0), copy.items[0].certificate), 0);
}

Test(intermediate, it_is_read_as_people_save_it)
{
    check("own", NULL, 1);
    check("cp r c; cp rk k", NULL, 1);
    check("own; cat r c r k >all; cp all c; cp all k", NULL, 2);
    check("own; cat r >>c; sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' c k", NULL, 2);
    check("own; openssl x509 -in c -text -trustout >t; printf %s \"$(cat r t)\" >c", NULL, 2);
    check("own; (openssl ecparam -name secp384r1; openssl ec -in k) >t; mv t k", NULL, 1);
    check("kind=rsa:2048 own; openssl rsa -traditional -in k >t; mv t k", NULL, 1);
    check("own; openssl pkcs12 -export -in c -inkey k -certfile r -passout pass: |"
          "openssl pkcs12 -noenc -passin pass: >t; cp t c; cp t k",
          NULL, 2);
    check("own -addext subjectKeyIdentifier=none", NULL, 1);
    check("permit 'permitted;DNS:.a.example,permitted;DNS:b.example'", NULL, 1);
}

Test(intermediate, what_clients_would_refuse_is_an_error)
{
    check("own; cp rk k", "/k is not the key of any certificate in /c", 0);
    check("own; openssl pkey -in k -aes128 -passout pass:word >t; mv t k", "/k is encrypted", 0);
    check("own; openssl ec -in k -aes128 -passout pass:word >t; mv t k", "/k is encrypted", 0);
    check("own; cp c k", "/k holds no private key in PEM", 0);
    check("own; openssl x509 -in c -outform DER >t; mv t c", "/c holds no certificate in PEM", 0);
    check("own; printf %s \"$(cat c)\" \"$(cat r)\" >t; mv t c", "in /c is damaged", 0);
    check("own; new -subj /CN=other -keyout t >>c", "neither the CA nor one of its issuers", 0);
    check("own; for i in $(seq 8); do new -subj /CN=$i -keyout t; done >>c", "over 8", 0);
    check("kind=rsa:1024 own", "RSA with 1024 bits", 0);
    check("kind=ed25519 own", "ED25519", 0);
    check("own -addext basicConstraints=CA:FALSE", "/c is not a CA", 0);
    check("own -addext keyUsage=digitalSignature", "/c is not a CA", 0);
    check("own -addext extendedKeyUsage=codeSigning", "purpose", 0);
    check("own; openssl x509 -in c -key k -days -1 >t; mv t c", "has expired", 0);
    check("permit 'permitted;DNS:a.example'", "exclude b.example", 0);
    check("permit 'permitted;DNS:www.a.example,permitted;DNS:b.example'", "exclude *.a.example", 0);
    check("permit 'excluded;DNS:b.example'", "exclude b.example", 0);
}
