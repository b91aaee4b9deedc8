#include "run/protect/calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "util/file.h"
#include "util/macros.h"

enum {
    X32_BIT = 0x40000000,
    MAX_ABIS = 3,
    /* These have one number in every ABI, and are newer than libseccomp's names. */
    NR_FCHMODAT2 = 452,
    NR_SETXATTRAT = 463,
    NR_REMOVEXATTRAT = 466,
    NR_LAST_KNOWN = 469,
    NR_FIRST_PRIVATE = 512, /* of x32 and ARM */
};

/*
 * A letter for each argument. d, p: a descriptor and a path; D, P: a second pair. f: flags.
 * m: a mode. u, g: ids; U, G: ids that have 16 bits in a 32-bit ABI. n: a number; l: a signed one;
 * L, H: its halves; _: padding that only ARM has. t, y, v: `text`, `type` and `data`.
 */
static const struct variant {
    const char *name;
    const char *arguments;
    enum operation operation;
    uint32_t flags;
} variants[] = {
    {"openat", "dpfm", OPERATION_OPEN, 0},
    {"open", "pfm", OPERATION_OPEN, 0},
    {"creat", "pm", OPERATION_OPEN, O_WRONLY | O_CREAT | O_TRUNC},
    {"openat2", "dpvn", OPERATION_OPENAT2, 0},
    {"truncate", "pl", OPERATION_TRUNCATE, 0},
    {"truncate64", "p_LH", OPERATION_TRUNCATE, 0},
    {"chmod", "pm", OPERATION_CHMOD, 0},
    {"fchmod", "dm", OPERATION_CHMOD, 0},
    {"fchmodat", "dpm", OPERATION_CHMOD, 0},
    {"chown", "pUG", OPERATION_CHOWN, 0},
    {"lchown", "pUG", OPERATION_CHOWN, AT_SYMLINK_NOFOLLOW},
    {"fchown", "dUG", OPERATION_CHOWN, 0},
    {"chown32", "pug", OPERATION_CHOWN, 0},
    {"lchown32", "pug", OPERATION_CHOWN, AT_SYMLINK_NOFOLLOW},
    {"fchown32", "dug", OPERATION_CHOWN, 0},
    {"fchownat", "dpugf", OPERATION_CHOWN, 0},
    {"setxattr", "ptvnm", OPERATION_SETXATTR, 0},
    {"lsetxattr", "ptvnm", OPERATION_SETXATTR, AT_SYMLINK_NOFOLLOW},
    {"fsetxattr", "dtvnm", OPERATION_SETXATTR, 0},
    {"removexattr", "pt", OPERATION_REMOVEXATTR, 0},
    {"lremovexattr", "pt", OPERATION_REMOVEXATTR, AT_SYMLINK_NOFOLLOW},
    {"fremovexattr", "dt", OPERATION_REMOVEXATTR, 0},
    {"mknod", "pmn", OPERATION_MKNOD, 0},
    {"mknodat", "dpmn", OPERATION_MKNOD, 0},
    {"mkdir", "pm", OPERATION_MKDIR, 0},
    {"mkdirat", "dpm", OPERATION_MKDIR, 0},
    {"symlink", "tp", OPERATION_SYMLINK, 0},
    {"symlinkat", "tdp", OPERATION_SYMLINK, 0},
    {"link", "pP", OPERATION_LINK, 0},
    {"linkat", "dpDPf", OPERATION_LINK, 0},
    {"unlink", "p", OPERATION_UNLINK, 0},
    {"rmdir", "p", OPERATION_UNLINK, AT_REMOVEDIR},
    {"unlinkat", "dpf", OPERATION_UNLINK, 0},
    {"rename", "pP", OPERATION_RENAME, 0},
    {"renameat", "dpDP", OPERATION_RENAME, 0},
    {"renameat2", "dpDPf", OPERATION_RENAME, 0},
    {"mount", "tpyfv", OPERATION_MOUNT, 0},
    {"landlock_restrict_self", "df", OPERATION_LANDLOCK, 0},
    {"socket", "fmn", OPERATION_SOCKET, 0},
    {"socketpair", "fmnv", OPERATION_SOCKETPAIR, 0},
    {"ioctl", "dfv", OPERATION_INTERFACE, 0},
    {"connect", "dvn", OPERATION_CONNECT, 0},
    {"bind", "dvn", OPERATION_BIND, 0},
    {"listen", "dn", OPERATION_LISTEN, 0},
    {"sendto", "dnnfvn", OPERATION_SENDTO, 0},
    {"sendmsg", "dvf", OPERATION_SENDMSG, 0},
    {"sendmmsg", "dvnf", OPERATION_SENDMSG, 0},
    {"landlock_create_ruleset", "vnf", OPERATION_RULESET, 0},
};

/* The ABIs in which a program can call this kernel, followed by 0. */
static const uint32_t *list_abis(void)
{
    static uint32_t abis[MAX_ABIS + 1];

    abis[0] = seccomp_arch_native();
    if (abis[0] == SCMP_ARCH_X86_64) {
        abis[1] = SCMP_ARCH_X86;
        abis[2] = SCMP_ARCH_X32;
    } else if (abis[0] == SCMP_ARCH_AARCH64) {
        abis[1] = SCMP_ARCH_ARM;
    }
    return abis;
}

static int stop_when(scmp_filter_ctx filter, const struct variant *variant, uint32_t mask,
                     uint32_t flags)
{
    const unsigned position = (unsigned)strcspn(variant->arguments, "f");

    return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(variant->name), 1,
                            SCMP_CMP(position, SCMP_CMP_MASKED_EQ, mask, flags));
}

/* Of a pair, only a datagram socket can be given another peer. SOCK_RAW makes one too. */
static int stop_socket_call(scmp_filter_ctx filter, const struct variant *variant)
{
    _Static_assert((SOCK_DGRAM | 1) == SOCK_RAW, "one mask finds both");

    if (variant->operation == OPERATION_SOCKET)
        return stop_when(filter, variant, UINT32_MAX, AF_UNIX);
    if (variant->operation == OPERATION_SOCKETPAIR)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socketpair), 1,
                                SCMP_A1(SCMP_CMP_MASKED_EQ, 0xe, SOCK_DGRAM));
    if (variant->operation != OPERATION_INTERFACE)
        return 0;

    const int status = stop_when(filter, variant, UINT32_MAX, SIOCGIFINDEX);
    return status < 0 ? status : stop_when(filter, variant, UINT32_MAX, SIOCGIFNAME);
}

static int stop_pinned_call(scmp_filter_ctx filter, const struct variant *variant)
{
    const int number = seccomp_syscall_resolve_name(variant->name);

    if (variant->operation == OPERATION_SOCKETPAIR)
        return stop_socket_call(filter, variant);
    if (variant->operation == OPERATION_RULESET)
        return stop_when(filter, variant, UINT32_MAX, 0);
    if (variant->operation == OPERATION_SENDTO)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 1, SCMP_A4(SCMP_CMP_NE, 0));
    /* Only to report a datagram. That flag marks a stream's sender, as of this very listener. */
    if (variant->operation == OPERATION_SENDMSG)
        return stop_when(filter, variant, MSG_NOSIGNAL, 0);
    return variant->operation == OPERATION_INTERFACE
               ? 0
               : seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0);
}

static int stop_variant(scmp_filter_ctx filter, const struct variant *variant, bool reading)
{
    static const uint32_t writing[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    const uint32_t reusing = MS_REMOUNT | MS_BIND | MS_MOVE;
    const uint32_t sharing = MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE;
    int status = 0;

    if (variant->operation == OPERATION_OPEN && !variant->flags && reading)
        return stop_when(filter, variant, O_PATH, 0);
    if (variant->operation == OPERATION_OPEN && !variant->flags) {
        for (size_t i = 0; status == 0 && i < COUNT_OF(writing); i++)
            status = stop_when(filter, variant, writing[i] | O_PATH, writing[i]);
        return status;
    }
    /* Only a mount of a new file system. The old magic number voids the upper flags. */
    if (variant->operation == OPERATION_MOUNT) {
        status = stop_when(filter, variant, reusing | sharing, 0);
        return status < 0 ? status : stop_when(filter, variant, reusing | MS_MGC_MSK, MS_MGC_VAL);
    }
    return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(variant->name),
                            0);
}

static int refuse_ways_around(scmp_filter_ctx filter)
{
    const struct scmp_arg_cmp listens = SCMP_A1(
        SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    const uint32_t absent = SCMP_ACT_ERRNO(ENOSYS);

    /* A filter cannot read which file system this asks for, and its callers fall back on mount().
     */
    int status = seccomp_rule_add(filter, absent, SCMP_SYS(fsopen), 0);
    /* The kernel says the same while our listener is open. Later, theirs would replace it. */
    if (status == 0)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp), 1, listens);
    return status;
}

/* This limit marks a Landlock domain; see domains.h. su sets every limit, and must see no error. */
static int freeze_mark(scmp_filter_ctx filter)
{
    const struct scmp_arg_cmp is_mark = SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, RLIMIT_LOCKS);
    const struct scmp_arg_cmp sets = SCMP_A2(SCMP_CMP_NE, 0);
    int status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(setrlimit), 1,
                                  SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, RLIMIT_LOCKS));

    return status < 0
               ? status
               : seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(prlimit64), 2, is_mark, sets);
}

static int write_rules(int program, struct interception wanted)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) : -ENOMEM;

    for (const uint32_t *abi = list_abis() + 1; status == 0 && *abi; abi++)
        status = seccomp_arch_add(filter, *abi);
    for (size_t i = 0; status == 0 && i < COUNT_OF(variants); i++)
        if (variants[i].operation < OPERATION_SOCKET)
            status = stop_variant(filter, &variants[i], wanted.reading);
        else if (wanted.pinned)
            status = stop_pinned_call(filter, &variants[i]);
        else if (wanted.unix_sockets)
            status = stop_socket_call(filter, &variants[i]);
    if (status == 0)
        status = refuse_ways_around(filter);
    if (status == 0)
        status = freeze_mark(filter);
    if (status == 0)
        status = seccomp_export_bpf(filter, program);
    seccomp_release(filter);
    return status;
}

/* libseccomp 2.5 can neither name the newest calls nor ask for a wait that signals do not end. */
int calls_intercept(struct interception wanted)
{
    static const struct sock_filter refuse_newer_calls[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~(uint32_t)X32_BIT),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, NR_FIRST_PRIVATE, 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, NR_LAST_KNOWN, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NR_FCHMODAT2, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NR_SETXATTRAT, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NR_REMOVEXATTRAT, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    CLEANUP(bytes_release) struct bytes code = {0};
    AUTO_CLOSE int program = memfd_create("filter", MFD_CLOEXEC);
    int status = program < 0
                     ? last_error()
                     : file_write_all(program, refuse_newer_calls, sizeof(refuse_newer_calls));

    if (status == 0)
        status = write_rules(program, wanted);
    if (status == 0)
        status = lseek(program, 0, SEEK_SET) < 0
                     ? last_error()
                     : file_read_fd(program, BPF_MAXINSNS * sizeof(struct sock_filter), &code);
    if (status < 0)
        return status;

    const struct sock_fprog filter = {(unsigned short)(code.size / sizeof(struct sock_filter)),
                                      (struct sock_filter *)(void *)code.data};
    const long listener =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &filter);
    return listener < 0 ? last_error() : (int)listener;
}

static const struct variant *find_variant(const struct seccomp_data *data)
{
    static int numbers[MAX_ABIS][COUNT_OF(variants)];
    static bool is_listed[MAX_ABIS];
    const bool is_x32 = data->arch == SCMP_ARCH_X86_64 && (data->nr & X32_BIT);
    const uint32_t *abis = list_abis();
    size_t abi = 0;

    while (abis[abi] && abis[abi] != (is_x32 ? SCMP_ARCH_X32 : data->arch))
        abi++;
    if (!abis[abi])
        return NULL;
    for (size_t i = 0; !is_listed[abi] && i < COUNT_OF(variants); i++)
        numbers[abi][i] = seccomp_syscall_resolve_name_arch(abis[abi], variants[i].name);
    is_listed[abi] = true;
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (numbers[abi][i] == data->nr)
            return &variants[i];
    return NULL;
}

static uint32_t widen_id(uint64_t id)
{
    return (uint16_t)id == UINT16_MAX ? UINT32_MAX : (uint16_t)id;
}

static void read_argument(char letter, uint64_t value, bool is_narrow, struct call *call)
{
    switch (letter) {
    case 'd':
    case 'D':
        call->paths[letter == 'D'].fd = (int)value;
        break;
    case 'p':
    case 'P':
        call->paths[letter == 'P'].has_text = true;
        call->paths[letter == 'P'].text = value;
        break;
    case 'f':
        call->flags = (uint32_t)value;
        break;
    case 'm':
        call->mode = (uint32_t)value;
        break;
    case 'u':
    case 'g':
        call->ids[letter == 'g'] = (uint32_t)value;
        break;
    case 'U':
    case 'G':
        call->ids[letter == 'G'] = is_narrow ? widen_id(value) : (uint32_t)value;
        break;
    case 'l':
        call->number = is_narrow ? (uint64_t)(int32_t)value : value;
        break;
    case 'H':
        call->number |= value << 32;
        break;
    case 't':
        call->text = value;
        break;
    case 'y':
        call->type = value;
        break;
    case 'v':
        call->data = value;
        break;
    default:
        call->number = value;
    }
}

bool calls_decode(const struct seccomp_data *data, struct call *call)
{
    const struct variant *variant = find_variant(data);
    const bool is_narrow = !(data->arch & __AUDIT_ARCH_64BIT);
    size_t position = 0;

    if (!variant)
        return false;
    *call = (struct call){.operation = variant->operation,
                          .paths = {{.fd = AT_FDCWD}, {.fd = AT_FDCWD}},
                          .flags = variant->flags,
                          .is_native = data->arch == list_abis()[0] && !(data->nr & X32_BIT)};
    for (const char *letter = variant->arguments; *letter; letter++) {
        const uint64_t value = data->args[position];

        if (*letter != '_')
            read_argument(*letter, is_narrow ? (uint32_t)value : value, is_narrow, call);
        if (*letter != '_' || data->arch == SCMP_ARCH_ARM)
            position++;
    }
    return true;
}
