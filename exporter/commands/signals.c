/* SPDX-License-Identifier: MIT */
#include "exporter/commands/signals.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>

#include "exporter/base/clock.h"
#include "exporter/base/thread.h"
#include "exporter/base/util.h"
#include "exporter/loader/linger.h"

#define STOP_SECONDS 3
#define SIGNAL_TO_HOLD SIGRTMIN

static enum signals_mode mode;
static pthread_t thread;
static sem_t stop;
static int exit_status;
static bool is_holding, wants_reload;

static sigset_t watched(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGNAL_TO_HOLD);
    return signals;
}

static void *watch(void *unused)
{
    sigset_t signals = watched();

    for (int number; sigwait(&signals, &number) == 0;) {
        if (number == SIGNAL_TO_HOLD && __atomic_load_n(&is_holding, __ATOMIC_ACQUIRE))
            break;
        if (number == SIGHUP && mode != SIGNALS_REPORTING) {
            __atomic_store_n(&wants_reload, true, __ATOMIC_RELAXED);
        } else if (number != SIGNAL_TO_HOLD) {
            sem_post(&stop);
            sleep(mode == SIGNALS_STARTING ? 0 : STOP_SECONDS);
            linger_with_probes();
            linger_with_files();
            _exit(__atomic_load_n(&exit_status, __ATOMIC_RELAXED));
        }
    }
    return NULL;
}

int signals_watch(enum signals_mode new_mode)
{
    sigset_t signals = watched();

    mode = new_mode;
    /* A report that is ended before it is written has failed. */
    exit_status = mode == SIGNALS_REPORTING ? EXIT_FAILURE : EXIT_SUCCESS;
    is_holding = false;
    sem_init(&stop, 0, 0);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return thread_start(&thread, watch, NULL);
}

void signals_hold(void)
{
    __atomic_store_n(&is_holding, true, __ATOMIC_RELEASE);
    pthread_kill(thread, SIGNAL_TO_HOLD);
    pthread_join(thread, NULL);
}

bool signals_wait_until(uint64_t until_ns)
{
    struct timespec deadline = clock_deadline(until_ns);
    int r;

    while ((r = sem_clockwait(&stop, CLOCK_MONOTONIC, &deadline)) < 0 && errno == EINTR)
        ;
    return r < 0;
}

void signals_limit_stop(int status)
{
    __atomic_store_n(&exit_status, status, __ATOMIC_RELAXED);
    kill(getpid(), SIGTERM);
}

bool signals_take_reload(void)
{
    return __atomic_exchange_n(&wants_reload, false, __ATOMIC_RELAXED);
}
