/*
 * The main thread holds a priority-inheritance mutex nearly always. A real-time thread wants it now and then. With a
 * negative --nice, that thread is at nice -20 instead.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <time.h>

#include "workload.h"

#define HOLD_NS 1000000

struct contest {
    const struct options *options;
    pthread_mutex_t mutex;
    pthread_barrier_t start;
    long n_boosts;
    bool is_over;
};

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void *lock_now_and_then(void *shared)
{
    struct contest *contest = shared;

    pin_to_cpu(0, contest->options->peer_cpu);
    if (getpriority(PRIO_PROCESS, 0) < 0)
        MUST(setpriority(PRIO_PROCESS, 0, -20));
    else
        MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}));
    pthread_barrier_wait(&contest->start);
    pthread_barrier_wait(&contest->start);
    for (long i = 0; i < contest->options->count; i++) {
        take_pause(contest->options);
        if (pthread_mutex_trylock(&contest->mutex) != 0) {
            contest->n_boosts++;
            MUST(-pthread_mutex_lock(&contest->mutex));
        }
        MUST(-pthread_mutex_unlock(&contest->mutex));
    }
    __atomic_store_n(&contest->is_over, true, __ATOMIC_RELAXED);
    return NULL;
}

void run_inherit(const struct options *options)
{
    struct contest contest = {.options = options};
    pthread_mutexattr_t attributes;
    pthread_t locker;

    pthread_mutexattr_init(&attributes);
    MUST(-pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
    MUST(-pthread_mutex_init(&contest.mutex, &attributes));
    pthread_barrier_init(&contest.start, NULL, 2);
    MUST(-pthread_create(&locker, NULL, lock_now_and_then, &contest));
    pthread_barrier_wait(&contest.start);
    await_start();
    pthread_barrier_wait(&contest.start);

    uint64_t began_ns = now_ns(), used_ns = thread_cpu_ns();
    while (!__atomic_load_n(&contest.is_over, __ATOMIC_RELAXED)) {
        MUST(-pthread_mutex_lock(&contest.mutex));
        spin_for(HOLD_NS);
        MUST(-pthread_mutex_unlock(&contest.mutex));
    }
    used_ns = thread_cpu_ns() - used_ns;
    report_seconds("off_cpu_seconds", now_ns() - began_ns - used_ns);
    pthread_join(locker, NULL);
    report_count("boosts", contest.n_boosts);
}
