#include "run/protect/domains.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "util/file.h"
#include "util/macros.h"
#include "util/text.h"

enum {
    MAX_DOMAINS = 256
};

struct domain {
    rlim_t mark; /* 0 in a free slot */
    int ruleset;
    bool is_used;
    pthread_t thread;
    sem_t asked;
    sem_t done;
    int (*task)(void *context); /* NULL ends the thread */
    void *context;
    int result;
};

static struct domain domains[MAX_DOMAINS];
static rlim_t first_limit; /* which every process in no domain has */
static rlim_t last_mark;   /* marks go down, since lowering a limit takes no right; 0 before any */

static void *serve(void *context)
{
    struct domain *domain = context;

    while (TEMP_FAILURE_RETRY(sem_wait(&domain->asked)) == 0 && domain->task) {
        domain->result = domain->task(domain->context);
        sem_post(&domain->done);
    }
    return NULL;
}

int domain_run(struct domain *domain, int (*task)(void *context), void *context)
{
    if (!domain)
        return task(context);
    domain->task = task;
    domain->context = context;
    sem_post(&domain->asked);
    (void)TEMP_FAILURE_RETRY(sem_wait(&domain->done));
    return domain->result;
}

static void end_domain(struct domain *domain)
{
    domain->task = NULL;
    sem_post(&domain->asked);
    pthread_join(domain->thread, NULL);
    release_fd(&domain->ruleset);
    domain->mark = 0;
}

static struct domain *with_mark(rlim_t mark)
{
    for (size_t i = 0; i < MAX_DOMAINS; i++)
        if (domains[i].mark == mark)
            return &domains[i];
    return NULL;
}

int domains_find(const struct caller *caller, struct domain **domain)
{
    struct rlimit limit;

    *domain = NULL;
    if (last_mark == 0)
        return 0;
    if (prlimit(caller->thread, RLIMIT_LOCKS, NULL, &limit) < 0)
        return last_error();
    if (limit.rlim_max == first_limit)
        return 0;
    *domain = limit.rlim_max ? with_mark(limit.rlim_max) : NULL;
    return *domain ? 0 : -EACCES;
}

/* No mark is used twice, so a process that this misses can only lose its right to write. */
static void end_unused_domains(void)
{
    AUTO_CLOSEDIR DIR *processes = file_list(AT_FDCWD, "/proc");

    for (size_t i = 0; i < MAX_DOMAINS; i++)
        domains[i].is_used = !processes;
    for (const struct dirent *entry; processes && (entry = file_next(processes));) {
        struct rlimit limit;
        uint64_t pid;

        if (text_to_number(entry->d_name, INT32_MAX, &pid) &&
            prlimit((pid_t)pid, RLIMIT_LOCKS, NULL, &limit) == 0 && with_mark(limit.rlim_max))
            with_mark(limit.rlim_max)->is_used = true;
    }
    for (size_t i = 0; i < MAX_DOMAINS; i++)
        if (!domains[i].is_used)
            end_domain(&domains[i]);
}

static int start_thread(void *context)
{
    struct domain *domain = context;

    sem_init(&domain->asked, 0, 0);
    sem_init(&domain->done, 0, 0);
    return -pthread_create(&domain->thread, NULL, serve, domain);
}

static int restrict_thread(void *context)
{
    const struct domain *domain = context;

    return syscall(SYS_landlock_restrict_self, domain->ruleset, 0) < 0 ? last_error() : 0;
}

static int take_mark(const struct caller *caller, struct domain *domain)
{
    struct rlimit limit;

    if (last_mark == 0 && getrlimit(RLIMIT_LOCKS, &limit) == 0)
        last_mark = first_limit = limit.rlim_max;
    if (last_mark <= 1)
        return -ENOMEM;
    domain->mark = --last_mark;
    limit = (struct rlimit){domain->mark, domain->mark};
    return prlimit(caller->thread, RLIMIT_LOCKS, &limit, NULL) < 0 ? last_error() : 0;
}

int domains_add(const struct caller *caller, int ruleset)
{
    AUTO_CLOSE int copy = ruleset;
    struct domain *outer = NULL;
    int status = domains_find(caller, &outer);

    if (status < 0 || !caller_is_waiting(caller))
        return status < 0 ? status : -ESRCH;
    /* Each thread of a process applies the ruleset for itself, and they share one mark. */
    if (outer && syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, outer->ruleset, copy) == 0)
        return 0;
    if (!with_mark(0))
        end_unused_domains();

    struct domain *domain = with_mark(0);
    if (!domain || (outer && outer->mark == 0))
        return -ENOMEM;
    status = domain_run(outer, start_thread, domain);
    if (status < 0)
        return status;
    domain->ruleset = take_fd(&copy);
    status = domain_run(domain, restrict_thread, domain);
    if (status == 0)
        status = take_mark(caller, domain);
    if (status < 0)
        end_domain(domain);
    return status;
}
