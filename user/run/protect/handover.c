#include "run/protect/handover.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "util/macros.h"
#include "workers/ipc/channel.h"

#if defined(__x86_64__)
#define RESULT(r)    (r).rax
#define NUMBER(r)    (r).rax
#define ARGUMENTS(r) &(r).rdi, &(r).rsi, &(r).rdx, &(r).r10, &(r).r8, &(r).r9
#define REWIND(r)    ((r).rip -= 2)
#elif defined(__aarch64__)
#define RESULT(r)    (r).regs[0]
#define NUMBER(r)    (r).regs[8]
#define ARGUMENTS(r) (r).regs, (r).regs + 1, (r).regs + 2, (r).regs + 3, (r).regs + 4, (r).regs + 5
#define REWIND(r)    ((r).pc -= 4)
#endif

enum {
    MAX_ARGUMENTS = 6,
    MAX_STOPS = 16,
    AT_CALL = SIGTRAP | 0x80,
};

struct tracee {
    const struct caller *caller;
    struct user_regs_struct registers; /* as its own call left them */
};

/* What recvmsg() needs, as it lies in the caller's memory. */
struct letter {
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static long trace(int request, const struct tracee *tracee, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, tracee->caller->thread, address, data);
}

static bool move_registers(int request, const struct tracee *tracee,
                           struct user_regs_struct *registers)
{
    const struct iovec area = {registers, sizeof(*registers)};

    return trace(request, tracee, NT_PRSTATUS, (uintptr_t)&area) == 0;
}

/* The signal and the event, or -1 if it has ended. */
static int await_stop(const struct tracee *tracee)
{
    siginfo_t next = {0};
    int adopts = 0;
    int state;

    /* The end of a pinned workload's process is for run/protect/pinned/family.h to see. */
    if (prctl(PR_GET_CHILD_SUBREAPER, &adopts) == 0 && adopts &&
        (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)tracee->caller->thread, &next,
                                   WEXITED | WSTOPPED | WNOWAIT | __WALL)) < 0 ||
         next.si_code != CLD_TRAPPED))
        return -1;
    return TEMP_FAILURE_RETRY(waitpid(tracee->caller->thread, &state, __WALL)) > 0 &&
                   WIFSTOPPED(state)
               ? state >> 8
               : -1;
}

/* A SIGSTOP in between takes effect when we let go. */
static bool run_to_call(const struct tracee *tracee)
{
    int stop = 0;

    for (int i = 0; i < MAX_STOPS && stop != AT_CALL; i++)
        if (trace(PTRACE_SYSCALL, tracee, 0, stop == SIGSTOP ? SIGSTOP : 0) < 0 ||
            (stop = await_stop(tracee)) < 0)
            return false;
    return stop == AT_CALL;
}

/* Has it repeat its instruction with another call, which its filters judge like any. */
static long make_call(const struct tracee *tracee, long number, const long values[MAX_ARGUMENTS])
{
    struct user_regs_struct registers = tracee->registers;
    unsigned long long *const arguments[] = {ARGUMENTS(registers)};

    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        *arguments[i] = (unsigned long long)values[i];
    NUMBER(registers) = (unsigned long long)number;
    REWIND(registers);
    if (!move_registers(PTRACE_SETREGSET, tracee, &registers))
        return -ESRCH;
    for (int stops = 0; stops < 2; stops++) /* its entry and its exit */
        if (!run_to_call(tracee))
            return -ESRCH;
    return move_registers(PTRACE_GETREGSET, tracee, &registers) ? (long)RESULT(registers) : -ESRCH;
}

#define CALL(tracee, name, ...)                                                                    \
    make_call(tracee, SYS_##name, (const long[MAX_ARGUMENTS]){__VA_ARGS__})

/* NOLINTBEGIN(performance-no-int-to-ptr): these point into the caller. */
static int receive_at(const struct tracee *tracee, int socket, long address)
{
    struct letter letter = {
        .header = {.msg_control = (char *)address + offsetof(struct letter, control),
                   .msg_controllen = sizeof(letter.control)}};
    int fd;

    if (caller_write_traced(tracee->caller, (uint64_t)address, &letter, sizeof(letter)) < 0 ||
        CALL(tracee, recvmsg, socket, address, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) < 0 ||
        caller_read(tracee->caller, (uint64_t)address, &letter, sizeof(letter)) < 0)
        return -ENOSYS;
    if (letter.header.msg_controllen == 0)
        return -EMFILE;
    memcpy(&fd, letter.control + CMSG_LEN(0), sizeof(fd));
    return fd;
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* The descriptor takes the socket's number, which was the lowest that was free. */
static long receive(const struct tracee *tracee, int socket, bool closes_on_exec)
{
    const long size = sizeof(struct letter);
    const long address =
        CALL(tracee, mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int fd = address < 0 ? -ENOMEM : receive_at(tracee, socket, address);
    const long result =
        fd < 0 ? fd : CALL(tracee, dup3, fd, socket, closes_on_exec ? O_CLOEXEC : 0);

    if (address >= 0)
        CALL(tracee, munmap, address, size);
    if (fd >= 0)
        CALL(tracee, close, fd);
    if (result < 0)
        CALL(tracee, close, socket);
    return result;
}

static int post(const struct caller *caller, int fd)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();

    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const int status = channel_send(ours, "", 1, &(struct channel_fds){{fd}, 1});
    return status < 0 ? status : caller_add_fd(caller, theirs, true);
}

void handover_path(const struct caller *caller, int fd, bool closes_on_exec)
{
    struct tracee tracee = {.caller = caller};
    const uint64_t all = UINT64_MAX;
    uint64_t blocked;

    if (trace(PTRACE_SEIZE, &tracee, 0, PTRACE_O_TRACESYSGOOD) < 0) {
        caller_answer(caller, -ENOSYS);
        return;
    }

    /* It stops on its way out of the call. That the socket arrives shows that we hold the caller.
     */
    trace(PTRACE_INTERRUPT, &tracee, 0, 0);
    const int socket = post(caller, fd);
    caller_answer(caller, socket < 0 ? socket : -ENOSYS);
    if (await_stop(&tracee) >= 0 && socket >= 0 &&
        move_registers(PTRACE_GETREGSET, &tracee, &tracee.registers) &&
        trace(PTRACE_GETSIGMASK, &tracee, sizeof(blocked), (uintptr_t)&blocked) == 0 &&
        trace(PTRACE_SETSIGMASK, &tracee, sizeof(all), (uintptr_t)&all) == 0) {
        RESULT(tracee.registers) = (unsigned long long)receive(&tracee, socket, closes_on_exec);
        move_registers(PTRACE_SETREGSET, &tracee, &tracee.registers);
        trace(PTRACE_SETSIGMASK, &tracee, sizeof(blocked), (uintptr_t)&blocked);
    }
    /* One that was killed is its parent's only after we have seen its end. */
    if (trace(PTRACE_DETACH, &tracee, 0, 0) < 0)
        await_stop(&tracee);
}
