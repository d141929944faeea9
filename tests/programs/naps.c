/* SPDX-License-Identifier: MIT */
/*
 * Sleeps under known functions, once a line of input says how: "naps", "roam", "quick" or "maze". Built with
 * -DLIBRARY it is the shared library that holds one of them, and with -DLINKED the program that uses that library.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

/* Not libc's, which may have no frame pointer and would hide its caller. */
static inline __attribute__((always_inline)) void nap(long until_us)
{
    struct timespec time = {until_us / 1000000, until_us % 1000000 * 1000};

#if defined(__x86_64__)
    long number = SYS_clock_nanosleep;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(CLOCK_MONOTONIC), "S"(TIMER_ABSTIME), "d"(&time)
                     : "rcx", "r11", "memory");
#else
    register long number __asm__("x8") = SYS_clock_nanosleep, clock __asm__("x0") = CLOCK_MONOTONIC;
    register long flags __asm__("x1") = TIMER_ABSTIME, when __asm__("x2") = (long)&time;
    __asm__ volatile("svc 0" : "+r"(clock) : "r"(number), "r"(flags), "r"(when) : "memory");
#endif
}

void short_nap(long until_us);

#ifndef LINKED
FRAME void short_nap(long until_us)
{
    nap(until_us);
}
#endif

#ifndef LIBRARY
static long now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#ifdef MANGLED
static void long_nap(long until_us) __asm__("_ZN4shop4TillIiE4waitEl");
#endif

static FRAME void long_nap(long until_us)
{
    nap(until_us);
}

static FRAME void turn_left(unsigned path);
static FRAME void turn_right(unsigned path);

static FRAME void maze(unsigned path)
{
    if (path == 1)
        nap(now_us() + 100);
    else
        (path & 1 ? turn_left : turn_right)(path / 2);
}

static void turn_left(unsigned path)
{
    maze(path);
}

static void turn_right(unsigned path)
{
    maze(path);
}

static void move_to(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

int main(void)
{
    char how[16];

    if (!fgets(how, sizeof(how), stdin))
        return 1;

    /* Fixed instants, so that a late wakeup takes from the next sleep what it added to the last. */
    long start_us = now_us();
    for (unsigned round = 0;; round++) {
        if (strcmp(how, "maze\n") == 0) {
            maze(1U << 14 | round % (1U << 14));
        } else if (strcmp(how, "quick\n") == 0) {
            short_nap(now_us() + 300);
        } else {
            if (strcmp(how, "roam\n") == 0)
                move_to((int)(round / 4 % 2));
            long_nap(start_us + round * 50000L + 35000);
            short_nap(start_us + round * 50000L + 50000);
        }
    }
}
#endif
