#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

void spin_for(uint64_t duration_ns)
{
    for (uint64_t end_ns = now_ns() + duration_ns; now_ns() < end_ns;)
        ;
}

struct spinners {
    pthread_barrier_t start;
    uint64_t end_ns;
    uint64_t run_delay_ns;
};

static volatile sig_atomic_t is_told_to_end;

static void tell_to_end(int number)
{
    is_told_to_end = 1;
}

static void spin_with(struct spinners *spinners)
{
    pthread_barrier_wait(&spinners->start);
    while (!is_told_to_end && now_ns() < spinners->end_ns)
        ;
}

static void *spin_thread(void *shared)
{
    struct spinners *spinners = shared;
    uint64_t before_ns = run_delay_ns();

    spin_with(spinners);
    __atomic_fetch_add(&spinners->run_delay_ns, run_delay_ns() - before_ns, __ATOMIC_RELAXED);
    return NULL;
}

void run_spin(const struct options *options)
{
    struct spinners spinners = {0};
    pthread_t *threads = calloc((size_t)options->count, sizeof(*threads));

    signal(SIGUSR1, tell_to_end);
    pthread_barrier_init(&spinners.start, NULL, (unsigned)options->count);
    for (long i = 1; i < options->count; i++)
        MUST(-pthread_create(&threads[i], NULL, spin_thread, &spinners));

    /* Under overload, the waits to be started and to join are a good part of the whole. */
    uint64_t before_ns = run_delay_ns();
    await_start();
    spinners.end_ns = now_ns() + options->duration_ns;
    spin_with(&spinners);
    for (long i = 1; i < options->count; i++)
        pthread_join(threads[i], NULL);
    report_seconds("all_run_delay_seconds", spinners.run_delay_ns + run_delay_ns() - before_ns);
    free(threads);
}

void run_relay(const struct options *options)
{
    int baton[2];
    char byte = 0;

    MUST(pipe(baton));
    if (MUST(fork()) == 0) {
        close(baton[1]);
        join_cgroup(options->path);
        while (MUST(read(baton[0], &byte, 1)) == 1)
            spin_for(options->duration_ns / 10);
        _exit(0);
    }
    await_start();
    for (long i = 0; i < options->count; i++) {
        spin_for(options->duration_ns / 10 * 9);
        MUST(write(baton[1], &byte, 1));
        usleep((useconds_t)(options->duration_ns / 1000));
    }
}

void run_bounce(const struct options *options)
{
    int pid = (int)strtol(options->path, NULL, 10);

    await_start();
    for (long i = 0; i < options->count; i++) {
        usleep((useconds_t)(options->duration_ns / 1000));
        pin_to_cpu(pid, (int)(i % 2));
    }
}
