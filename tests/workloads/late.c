/* Loads that measure how late they run. Each wakeup gives a pair of lines: when it was due, and when it ran. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define WAKEUPS_MAX 65536

static struct wakeup {
    uint64_t due_ns, ran_ns;
} wakeups[WAKEUPS_MAX];
static size_t n_wakeups;

static void note_wakeup(uint64_t due_ns)
{
    uint64_t ran_ns = now_ns();
    size_t at = __atomic_fetch_add(&n_wakeups, 1, __ATOMIC_RELAXED);

    if (at < WAKEUPS_MAX)
        wakeups[at] = (struct wakeup){due_ns, ran_ns};
}

static void report_wakeups(void)
{
    for (size_t i = 0; i < n_wakeups && i < WAKEUPS_MAX; i++) {
        report_seconds("due_seconds", wakeups[i].due_ns);
        report_seconds("ran_seconds", wakeups[i].ran_ns);
    }
}

static void sleep_until(uint64_t due_ns)
{
    struct timespec due = {(time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S)};

    MUST(-clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL));
}

struct tickers {
    const struct options *options;
    pthread_barrier_t start;
    uint64_t end_ns;
    uint64_t run_delay_ns;
};

static void tick(struct tickers *tickers)
{
    pthread_barrier_wait(&tickers->start);
    while (now_ns() < tickers->end_ns) {
        uint64_t due_ns = now_ns() + tickers->options->pause_ns;

        sleep_until(due_ns);
        note_wakeup(due_ns);
        spin_for(tickers->options->busy_ns);
    }
}

static void *tick_thread(void *shared)
{
    struct tickers *tickers = shared;
    uint64_t before_ns = run_delay_ns();

    tick(tickers);
    __atomic_fetch_add(&tickers->run_delay_ns, run_delay_ns() - before_ns, __ATOMIC_RELAXED);
    return NULL;
}

void run_ticker(const struct options *options)
{
    struct tickers tickers = {.options = options};
    pthread_t *threads = calloc((size_t)options->count, sizeof(*threads));

    MUST(prctl(PR_SET_TIMERSLACK, 1));
    pthread_barrier_init(&tickers.start, NULL, (unsigned)options->count);
    for (long i = 1; i < options->count; i++)
        MUST(-pthread_create(&threads[i], NULL, tick_thread, &tickers));
    await_start();
    tickers.end_ns = now_ns() + options->duration_ns;
    tick(&tickers);
    for (long i = 1; i < options->count; i++)
        pthread_join(threads[i], NULL);
    report_seconds("others_run_delay_seconds", tickers.run_delay_ns);
    report_wakeups();
    free(threads);
}

/* It leaves out a turn while the reader is behind, so that each write is a wakeup. */
static _Noreturn void write_stamps(const struct options *options, int fd, atomic_bool *is_reading)
{
    for (uint64_t end_ns = now_ns() + options->duration_ns; now_ns() < end_ns;) {
        sleep_until(now_ns() + options->pause_ns);
        if (atomic_exchange(is_reading, false)) {
            uint64_t due_ns = now_ns();

            MUST(write(fd, &due_ns, sizeof(due_ns)));
        }
    }
    _exit(0);
}

void run_reader(const struct options *options)
{
    atomic_bool *is_reading =
        mmap(NULL, sizeof(*is_reading), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t due_ns = 0;
    int stamps[2];
    int gate[2];
    char byte = 0;

    MUST(pipe(stamps));
    MUST(pipe(gate));
    if (MUST(fork()) == 0) {
        join_cgroup(options->path);
        pin_to_cpu(0, options->peer_cpu);
        MUST(write(stamps[1], &byte, 1));
        MUST(read(gate[0], &byte, 1));
        write_stamps(options, stamps[1], is_reading);
    }
    close(stamps[1]);
    MUST(read(stamps[0], &byte, 1));
    await_start();
    MUST(write(gate[1], &byte, 1));
    for (;;) {
        atomic_store(is_reading, true);
        if (MUST(read(stamps[0], &due_ns, sizeof(due_ns))) == 0)
            break;
        note_wakeup(due_ns);
    }
    /* Reporting takes longer than all the wakeups did, so the test may measure before it. */
    report_count("wakeups", (long)n_wakeups);
    fflush(stdout);
    getchar();
    report_wakeups();
    MUST(wait(NULL));
}

void run_echo(const struct options *options)
{
    char byte;

    await_start();
    do
        MUST(write(STDOUT_FILENO, "\n", 1));
    while (MUST(read(STDIN_FILENO, &byte, 1)) == 1);
}
