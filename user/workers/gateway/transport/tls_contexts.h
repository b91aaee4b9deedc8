/* TLS for the gateway's two sides, and the leaves that it shows to clients. */
#pragma once

#include <openssl/ssl.h>

#include "pki/keyring.h"
#include "util/cache.h"

struct tls_contexts {
    SSL_CTX *server;
    SSL_CTX *client;
    EVP_PKEY *leaf_key;
    struct bytes roots; /* until they are first needed */
};

/* A consumer's keyring, and the leaves that were made from it lately. */
struct leaves {
    struct keyring keyring;
    struct cache by_name;
};

/* It reads OpenSSL's configuration, so it comes before the worker is confined. */
/* OpenSSL's, while files can still be opened. The rest takes longer, and many runs need none of it.
 */
int tls_read_settings(void);

int tls_contexts_open(struct tls_contexts *contexts);
void tls_contexts_close(struct tls_contexts *contexts);

void leaves_init(struct leaves *leaves);
void leaves_clear(struct leaves *leaves);

/* Each returns NULL on failure. */
SSL *tls_contexts_accept(const struct tls_contexts *contexts, struct leaves *leaves,
                         const struct host *host);

/* The handshake fails unless the certificate is valid for the host. */
SSL *tls_contexts_connect(struct tls_contexts *contexts, const struct host *host, bool offer_http2);
