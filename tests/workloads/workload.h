/*
 * Loads with a known effect on the scheduler, which measure themselves so that tests have a truth to compare with.
 *
 * A workload prepares, prints "ready", waits for a line on its input, runs, and prints "NAME VALUE" lines.
 * A new one is a file, a declaration here and a row in the table in workload.c.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NS_PER_S 1000000000ULL
#define POPULATED_FOLDER "%s/run-%ld.scope"

struct options {
    long count;
    uint64_t duration_ns;
    uint64_t pause_ns;
    uint64_t busy_ns;
    size_t bytes;
    const char *state;
    const char *path;
    int peer_cpu; /* or -1 */
};

/* Ends the program if a call returned less than 0, since a test can do nothing with half a load. */
#define MUST(call) must((long)(call), #call)
long must(long result, const char *call);

uint64_t now_ns(void);
uint64_t run_delay_ns(void); /* of the calling thread, from schedstat */
void spin_for(uint64_t duration_ns);
void take_pause(const struct options *options);
void pin_to_cpu(int pid, int cpu);
void join_cgroup(const char *folder);

/* Says "ready" and returns once the test has answered. Each workload calls it once, from its main thread. */
void await_start(void);

void report_count(const char *name, long count);
void report_seconds(const char *name, uint64_t ns);

void run_block(const struct options *options);
void run_bounce(const struct options *options);
void run_churn(const struct options *options);
void run_crypt(const struct options *options);
void run_disk(const struct options *options);
void run_echo(const struct options *options);
void run_exec(const struct options *options);
void run_inherit(const struct options *options);
void run_packets(const struct options *options);
void run_periodic(const struct options *options);
void run_pingpong(const struct options *options);
void run_populate(const struct options *options);
void run_reader(const struct options *options);
void run_relay(const struct options *options);
void run_serve(const struct options *options);
void run_sleep(const struct options *options);
void run_spin(const struct options *options);
void run_tenants(const struct options *options);
void run_threads(const struct options *options);
void run_ticker(const struct options *options);
void run_timeouts(const struct options *options);
