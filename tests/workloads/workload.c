#include "workload.h"

#include <err.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static const struct workload {
    const char *name;
    void (*run)(const struct options *options);
    const char *help;
} workloads[] = {
    {"block", run_block, "block COUNT times for SECONDS in STATE, each time waking on another CPU"},
    {"bounce", run_bounce, "move the task whose id is PATH between CPUs 0 and 1, COUNT times, every SECONDS"},
    {"churn", run_churn, "make COUNT cgroups in PATH one by one, each removed after 2 ms"},
    {"crypt", run_crypt, "map the device PATH through dm-crypt from before the start, and then remove the mapping"},
    {"disk", run_disk, "read PATH COUNT times, past the page cache, each time after PAUSE"},
    {"echo", run_echo, "answer the start, and each later byte of input, with an empty line"},
    {"exec", run_exec, "hold a second thread from before the start, which then calls exec to become cat"},
    {"inherit", run_inherit, "hold a mutex that a FIFO thread on CPU PEER takes COUNT times, each time after PAUSE"},
    {"packets", run_packets, "send COUNT datagrams over loopback, each after PAUSE"},
    {"periodic", run_periodic, "yield COUNT periods of 50 ms as a deadline task"},
    {"pingpong", run_pingpong, "pass a byte COUNT times to a child, in the cgroup PATH and on CPU PEER, and back"},
    {"populate", run_populate, "make COUNT cgroups in PATH"},
    {"reader", run_reader, "for SECONDS, be woken every PAUSE by a child in the cgroup PATH and on CPU PEER"},
    {"relay", run_relay, "COUNT times spin 90% of SECONDS, then wake a child in the cgroup PATH for the rest"},
    {"serve", run_serve, "until killed, let COUNT threads sleep for PAUSE and work for BUSY, with totals in PATH"},
    {"sleep", run_sleep, "sleep COUNT times for SECONDS"},
    {"spin", run_spin, "keep COUNT threads runnable for SECONDS, or until SIGUSR1"},
    {"tenants", run_tenants, "spread COUNT threads over the populated PATH; one in each cgroup wakes every SECONDS"},
    {"threads", run_threads, "hold COUNT sleeping threads from before the start, and then end them"},
    {"ticker", run_ticker, "for SECONDS, let COUNT threads sleep for PAUSE and spin for BUSY in turn"},
    {"timeouts", run_timeouts, "COUNT times open a socket, let a read time out after PAUSE, and close it"},
};

static const struct policy {
    const char *name;
    int policy;
    int priority;
} policies[] = {
    {"other", SCHED_OTHER, 0}, {"batch", SCHED_BATCH, 0}, {"idle", SCHED_IDLE, 0},
    {"fifo", SCHED_FIFO, 1},   {"rr", SCHED_RR, 1},       {"fifo2", SCHED_FIFO, 2},
};

/* The kernel's own account of the main thread. */
struct account {
    uint64_t wall_ns;
    uint64_t run_delay_ns;
    struct rusage usage;
};

static struct account at_start;

long must(long result, const char *call)
{
    if (result < 0)
        err(1, "%s", call);
    return result;
}

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void take_pause(const struct options *options)
{
    if (options->pause_ns > 0)
        usleep((useconds_t)(options->pause_ns / 1000));
}

void pin_to_cpu(int pid, int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    MUST(sched_setaffinity(pid, sizeof(set), &set));
}

void report_count(const char *name, long count)
{
    printf("%s %ld\n", name, count);
}

void report_seconds(const char *name, uint64_t ns)
{
    printf("%s %.9f\n", name, (double)ns / NS_PER_S);
}

uint64_t run_delay_ns(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    char run_delay[32];

    if (!file || fscanf(file, "%*s %31s", run_delay) != 1)
        err(1, "read schedstat");
    fclose(file);
    return strtoull(run_delay, NULL, 10);
}

static struct account account_read(void)
{
    struct account account = {.wall_ns = now_ns(), .run_delay_ns = run_delay_ns()};

    MUST(getrusage(RUSAGE_THREAD, &account.usage));
    return account;
}

static void account_report(void)
{
    struct account now = account_read();

    report_seconds("start_seconds", at_start.wall_ns);
    report_seconds("wall_seconds", now.wall_ns - at_start.wall_ns);
    report_seconds("run_delay_seconds", now.run_delay_ns - at_start.run_delay_ns);
    report_count("voluntary_switches", now.usage.ru_nvcsw - at_start.usage.ru_nvcsw);
    report_count("involuntary_switches", now.usage.ru_nivcsw - at_start.usage.ru_nivcsw);
}

void await_start(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() != '\n' && !feof(stdin) && !ferror(stdin))
        ;
    at_start = account_read();
}

static double parse_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);

    if (end == text || *end != '\0')
        errx(2, "'%s' is not a number", text);
    return number;
}

static void set_policy(const char *name)
{
    for (size_t i = 0; i < LENGTH(policies); i++) {
        if (strcmp(name, policies[i].name) == 0) {
            MUST(sched_setscheduler(0, policies[i].policy, &(struct sched_param){policies[i].priority}));
            return;
        }
    }
    errx(2, "unknown policy '%s'", name);
}

static _Noreturn void usage(void)
{
    fputs("Usage: workload NAME [--count N] [--seconds S] [--path PATH] [--state sleep|stopped|uninterruptible]\n"
          "                     [--cpu N] [--nice N] [--policy other|batch|idle|fifo|fifo2|rr] [--cgroup FOLDER]\n"
          "                     [--peer CPU] [--pause S] [--busy S] [--bytes N] [--comm NAME]\n",
          stderr);
    for (size_t i = 0; i < LENGTH(workloads); i++)
        fprintf(stderr, "  %-10s %s\n", workloads[i].name, workloads[i].help);
    exit(2);
}

/* The scheduling flags take effect here, so that every thread and child inherits them. */
static struct options apply_flags(int argc, char **argv)
{
    static const struct option flags[] = {
        {"count", required_argument, NULL, 'n'},  {"seconds", required_argument, NULL, 't'},
        {"state", required_argument, NULL, 's'},  {"path", required_argument, NULL, 'f'},
        {"cpu", required_argument, NULL, 'c'},    {"nice", required_argument, NULL, 'i'},
        {"policy", required_argument, NULL, 'p'}, {"peer", required_argument, NULL, 'e'},
        {"cgroup", required_argument, NULL, 'g'}, {"pause", required_argument, NULL, 'a'},
        {"busy", required_argument, NULL, 'b'},   {"bytes", required_argument, NULL, 'y'},
        {"comm", required_argument, NULL, 'm'},   {0},
    };
    struct options options = {.count = 1, .duration_ns = NS_PER_S, .state = "sleep", .path = "", .peer_cpu = -1};

    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'n')
            options.count = (long)parse_number(optarg);
        else if (flag == 't')
            options.duration_ns = (uint64_t)(parse_number(optarg) * NS_PER_S);
        else if (flag == 'a')
            options.pause_ns = (uint64_t)(parse_number(optarg) * NS_PER_S);
        else if (flag == 'b')
            options.busy_ns = (uint64_t)(parse_number(optarg) * NS_PER_S);
        else if (flag == 'y')
            options.bytes = (size_t)parse_number(optarg);
        else if (flag == 'm')
            MUST(prctl(PR_SET_NAME, optarg));
        else if (flag == 's')
            options.state = optarg;
        else if (flag == 'f')
            options.path = optarg;
        else if (flag == 'c')
            pin_to_cpu(0, (int)parse_number(optarg));
        else if (flag == 'i')
            MUST(setpriority(PRIO_PROCESS, 0, (int)parse_number(optarg)));
        else if (flag == 'e')
            options.peer_cpu = (int)parse_number(optarg);
        else if (flag == 'g')
            join_cgroup(optarg);
        else if (flag == 'p')
            set_policy(optarg);
        else
            usage();
    }
    return options;
}

int main(int argc, char **argv)
{
    static char output[1 << 16];
    struct options options = apply_flags(argc, argv);

    /* Reporting must not add switches to the load that it describes. */
    setvbuf(stdout, output, _IOFBF, sizeof(output));
    for (size_t i = 0; optind == argc - 1 && i < LENGTH(workloads); i++) {
        if (strcmp(argv[optind], workloads[i].name) == 0) {
            workloads[i].run(&options);
            account_report();
            return 0;
        }
    }
    usage();
}
