#include "workload.h"

#include <err.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_BYTES ((size_t)128 * 1024)

static pthread_barrier_t everyone;

static void *park(void *unused)
{
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    return unused;
}

/* Returns once all are parked, so `routine` must begin with park. */
static pthread_t *start_threads(long count, void *(*routine)(void *))
{
    pthread_t *threads = calloc((size_t)count + 1, sizeof(*threads));
    pthread_attr_t attributes;

    if (!threads)
        err(1, "calloc");
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&everyone, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++) {
        if (pthread_create(&threads[i], &attributes, routine, NULL) != 0)
            errx(1, "cannot start thread %ld", i);
    }
    pthread_barrier_wait(&everyone);
    return threads;
}

static void hold_threads(long count, void *(*routine)(void *))
{
    pthread_t *threads = start_threads(count, routine);

    await_start();
    pthread_barrier_wait(&everyone);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

void run_threads(const struct options *options)
{
    hold_threads(options->count, park);
}

static void *exec_cat(void *unused)
{
    park(unused);
    MUST(execlp("cat", "cat", NULL));
    return unused;
}

void run_exec(const struct options *options)
{
    (void)options;
    hold_threads(1, exec_cat);
}

static const char *populated_folder(const struct options *options, long number)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), POPULATED_FOLDER, options->path, number);
    return access(path, F_OK) == 0 ? path : NULL;
}

void run_tenants(const struct options *options)
{
    long n_cgroups = 0;
    int started[2];
    char byte = 0;

    while (populated_folder(options, n_cgroups))
        n_cgroups++;
    MUST(pipe(started));
    for (long i = 0; i < n_cgroups; i++) {
        if (MUST(fork()) == 0) {
            join_cgroup(populated_folder(options, i));
            free(start_threads(options->count / n_cgroups - 1, park));
            MUST(write(started[1], &byte, 1));
            for (;;)
                usleep((useconds_t)(options->duration_ns / 1000));
        }
        MUST(read(started[0], &byte, 1));
    }
    await_start();
}
