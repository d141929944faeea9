/*
 * A service that measures its own delay, whatever the reason. A request's delay is the time from when it was due until
 * it was done, less the CPU time that it took. The totals are kept in a mapped file, so that a test can read them at
 * any time without running anything in the service's cgroup.
 */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

/* Each request gives back this part of the service's memory, and faults it in again. */
#define MEMORY_PARTS 64

struct totals {
    uint64_t requests;
    uint64_t delay_ns;
};

struct service {
    const struct options *options;
    struct totals *totals;
    char *memory;
    pthread_barrier_t start;
};

static uint64_t cpu_time_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void *map(size_t bytes, int flags, int fd)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

    MUST(memory == MAP_FAILED ? -1 : 0);
    return memory;
}

static void work(const struct service *service)
{
    uint64_t end_ns = cpu_time_ns() + service->options->busy_ns;

    if (service->memory) {
        MUST(madvise(service->memory, service->options->bytes / MEMORY_PARTS, MADV_DONTNEED));
        memset(service->memory, 1, service->options->bytes / MEMORY_PARTS);
    }
    for (uint64_t used_ns; (used_ns = cpu_time_ns()) < end_ns;)
        spin_for(end_ns - used_ns);
}

static _Noreturn void *serve(void *shared)
{
    struct service *service = shared;
    uint64_t pause_ns = service->options->pause_ns;

    pthread_barrier_wait(&service->start);
    /* The wall time less the CPU time, which stands still for as long as the thread runs. */
    for (uint64_t before_ns = now_ns() - cpu_time_ns();;) {
        take_pause(service->options);
        work(service);

        uint64_t used_ns = cpu_time_ns();
        uint64_t after_ns = now_ns() - used_ns;

        if (after_ns > before_ns + pause_ns)
            __atomic_fetch_add(&service->totals->delay_ns, after_ns - before_ns - pause_ns, __ATOMIC_RELAXED);
        __atomic_fetch_add(&service->totals->requests, 1, __ATOMIC_RELAXED);
        before_ns = after_ns;
    }
}

void run_serve(const struct options *options)
{
    struct service service = {.options = options};
    int fd = (int)MUST(open(options->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    pthread_t thread;

    MUST(ftruncate(fd, sizeof(*service.totals)));
    service.totals = map(sizeof(*service.totals), MAP_SHARED | MAP_POPULATE, fd);
    if (options->bytes > 0)
        service.memory = map(options->bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
    MUST(prctl(PR_SET_TIMERSLACK, 1));
    pthread_barrier_init(&service.start, NULL, (unsigned)options->count);
    for (long i = 1; i < options->count; i++)
        MUST(-pthread_create(&thread, NULL, serve, &service));
    await_start();
    serve(&service);
}
