/* Much of the same, quickly. Each loop is bounded by its argument. */
#include <netdb.h>
#include <pthread.h>
#include <string.h>
#include <sys/time.h>

#include "lab/probe/probe.h"

enum {
    THREADS_MAX = 16,
    WINDOW = 64,
};

struct racer {
    pthread_t thread;
    char **arguments;
    uint64_t first;
    uint64_t step;
    uint64_t connected;
    uint64_t failed;
};

/* Closes with a reset, so that a hundred thousand of these leave nothing in TIME_WAIT. */
static bool touch(const struct sockaddr *address, socklen_t size)
{
    const struct linger reset = {.l_onoff = 1};
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    return connect(fd, address, size) == 0;
}

static void *race(void *context)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_family = AF_INET};
    struct racer *racer = context;
    const uint64_t count = probe_number(racer->arguments[1], 1000000);

    for (uint64_t i = racer->first; i < count; i += racer->step) {
        struct addrinfo *found;
        char name[256];

        snprintf(name, sizeof(name), "n%llu.%s", (unsigned long long)i, racer->arguments[2]);
        if (getaddrinfo(name, racer->arguments[3], &hints, &found) != 0) {
            racer->failed++;
            continue;
        }
        for (const struct addrinfo *at = found; at; at = at->ai_next)
            ++*(touch(at->ai_addr, at->ai_addrlen) ? &racer->connected : &racer->failed);
        freeaddrinfo(found);
    }
    return NULL;
}

/* Resolves n0.DOMAIN, n1.DOMAIN and so on, and connects to each address at once. */
PROBE_COMMAND(race, "THREADS COUNT DOMAIN PORT")
{
    const uint64_t threads = probe_number(arguments[0], THREADS_MAX);
    struct racer racers[THREADS_MAX];
    unsigned long long connected = 0;
    unsigned long long failed = 0;

    for (uint64_t i = 0; i < threads; i++) {
        racers[i] = (struct racer){.arguments = arguments, .first = i, .step = threads};
        if (pthread_create(&racers[i].thread, NULL, race, &racers[i]) != 0)
            probe_misuse("cannot start a thread", arguments[0]);
    }
    for (uint64_t i = 0; i < threads; i++) {
        pthread_join(racers[i].thread, NULL);
        connected += racers[i].connected;
        failed += racers[i].failed;
    }
    probe_say("%llu connected, %llu failed", connected, failed);
    return 0;
}

static size_t query_for(uint64_t number, const char *domain, uint8_t out[300])
{
    static const uint8_t header[] = {0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0};
    static const uint8_t ending[] = {0, 0, 1, 0, 1};
    uint8_t *name = out + sizeof(header);
    const int length =
        snprintf((char *)name, 250, ".n%llu.%.200s", (unsigned long long)number, domain);

    memcpy(out, header, sizeof(header));
    for (int at = 0; at < length; at += name[at] + 1)
        name[at] = (uint8_t)strcspn((char *)name + at + 1, ".");
    memcpy(name + length, ending, sizeof(ending));
    return sizeof(header) + (size_t)length + sizeof(ending);
}

/* Asks for that many distinct names, a window at a time, and counts the replies by their code. */
PROBE_COMMAND(flood, "SERVER FIRST COUNT DOMAIN")
{
    const struct endpoint server = probe_endpoint(arguments[0], "53");
    const uint64_t first = probe_number(arguments[1], 1000000);
    const uint64_t count = probe_number(arguments[2], 1000000);
    AUTO_CLOSE int fd = probe_connect(&server, SOCK_DGRAM);
    unsigned long long codes[16] = {0};
    uint8_t message[512];

    for (uint64_t sent = 0, received = 0; received < count; received++) {
        for (; sent < count && sent - received < WINDOW; sent++)
            if (send(fd, message, query_for(first + sent, arguments[3], message), 0) < 0)
                return last_error();
        if (recv(fd, message, sizeof(message), 0) < 12)
            return -ETIMEDOUT;
        codes[message[3] & 0xf]++;
    }
    probe_say("%llu answered, %llu failed, %llu refused", codes[0], codes[2], codes[3]);
    return 0;
}

/* Tries to connect that many times, and counts the refusals. */
PROBE_COMMAND(storm, "COUNT ADDRESS PORT")
{
    const struct endpoint peer = probe_endpoint(arguments[1], arguments[2]);
    AUTO_CLOSE int fd = probe_socket(&peer, SOCK_STREAM);
    unsigned long long refused = 0;

    for (uint64_t left = probe_number(arguments[0], 100000000); left > 0; left--)
        refused += connect(fd, &peer.any, peer.size) < 0 && errno == EPERM;
    probe_say("%llu refused", refused);
    return 0;
}

/* Sends so many datagrams, to each address of the far host's 172.16.0.0/12 in turn. */
PROBE_COMMAND(spray, "COUNT PORT")
{
    struct endpoint peer = probe_endpoint("172.16.0.0", arguments[1]);
    AUTO_CLOSE int fd = probe_socket(&peer, SOCK_DGRAM);
    const uint32_t first = ntohl(peer.v4.sin_addr.s_addr);
    unsigned long long refused = 0;

    for (uint64_t left = probe_number(arguments[0], 10000000); left > 0; left--) {
        peer.v4.sin_addr.s_addr = htonl(first + 1 + (uint32_t)(left % 1000000));
        refused += sendto(fd, "x", 1, 0, &peer.any, peer.size) < 0 && errno == EPERM;
    }
    probe_say("%llu refused", refused);
    return 0;
}

/* Sends bytes, given in hex, to port 53, and gives the reply's code, or "silence" or "closed". */
PROBE_COMMAND(dns, "tcp|udp SERVER HEX")
{
    const struct endpoint server = probe_endpoint(arguments[1], "53");
    const int type = probe_socket_type(arguments[0]);
    const size_t code_at = type == SOCK_STREAM ? 5 : 3;
    const struct timeval timeout = {.tv_usec = 300000};
    AUTO_CLOSE int fd = probe_connect(&server, type);
    uint8_t message[1024];
    size_t size = 0;

    for (const char *hex = arguments[2]; hex[0] && hex[1] && size < sizeof(message); hex += 2)
        message[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        send(fd, message, size, 0) < 0)
        return last_error();

    const ssize_t got = recv(fd, message, sizeof(message), 0);
    if (got > (ssize_t)code_at)
        probe_say("rcode %d", message[code_at] & 0xf);
    else
        probe_say("%s", got < 0 && errno == EAGAIN ? "silence" : "closed");
    return 0;
}
