#include "run/protect/pinned/signing.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "proto/inet/address.h"
#include "util/macros.h"

/* For every peer of the family of `any`. */
static int add_key(int fd, int family, const struct address *any, const struct signing_key *key)
{
    struct tcp_md5sig setting = {.tcpm_addr.ss_family = (sa_family_t)family,
                                 .tcpm_flags = TCP_MD5SIG_FLAG_PREFIX,
                                 .tcpm_keylen = sizeof(key->bytes)};

    if (family == AF_INET6)
        memcpy((char *)&setting.tcpm_addr + offsetof(struct sockaddr_in6, sin6_addr), any->bytes,
               sizeof(any->bytes));
    memcpy(setting.tcpm_key, key->bytes, sizeof(key->bytes));
    return setsockopt(fd, IPPROTO_TCP, TCP_MD5SIG_EXT, &setting, sizeof(setting)) < 0 ? last_error()
                                                                                      : 0;
}

int signing_require(int fd, int family, const struct signing_key *key)
{
    const struct address any_ipv4 = address_from_ipv4((uint8_t[4]){0});
    const int status = add_key(fd, family, &any_ipv4, key);

    return status < 0 || family == AF_INET ? status
                                           : add_key(fd, family, &(struct address){0}, key);
}
