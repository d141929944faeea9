/* SPDX-License-Identifier: MIT */
/*
 * Usage: mix MILLISECONDS DEVICE TASK...
 *
 * Runs a process for each TASK, all at once, and ends when they have. A TASK is the fields of struct task up to `seed`,
 * with commas between them. scenes.py writes them. Each process is born in its cgroup, so none ever changes cgroup.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_TASKS 512
#define MUST(call) must((long)(call), #call)

struct task {
    const char *cgroup;
    const char *work;
    long policy;
    long nice;
    long cpu_mask;
    long run_us;   /* the mean length of a burst of work */
    long sleep_us; /* the mean sleep after it, or 0 */
    long peer;     /* the task to wake after each burst, or -1 */
    long seed;
    pid_t pid;
    uint32_t futex;
};

static struct shared {
    long end_us;
    struct task tasks[MAX_TASKS];
} * shared;

static const char *device;
static _Alignas(4096) char buffer[1 << 18];

static long must(long result, const char *call)
{
    if (result < 0)
        err(1, "%s", call);
    return result;
}

static long now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long around(long mean)
{
    return lrand48() % (2 * mean + 1);
}

static int set_cpus(pid_t pid, long mask)
{
    return (int)syscall(SYS_sched_setaffinity, pid, sizeof(mask), &mask);
}

/* The kernel cuts each datagram into many and delivers them in one softirq. Most find the socket full. */
static void send_packets(void)
{
    static int fd = -1;

    if (fd < 0) {
        struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t len = sizeof(self);

        fd = (int)MUST(socket(AF_INET, SOCK_DGRAM, 0));
        MUST(bind(fd, (struct sockaddr *)&self, len));
        MUST(getsockname(fd, (struct sockaddr *)&self, &len));
        MUST(connect(fd, (struct sockaddr *)&self, len));
        MUST(setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){100}, sizeof(int)));
    }
    MUST(send(fd, buffer, 6000, 0));
}

/* A kernel thread does the copying for a loop device. */
static void read_device(void)
{
    static int fd = -1;

    if (fd < 0)
        fd = (int)MUST(open(device, O_RDONLY | O_DIRECT));
    MUST(pread(fd, buffer, sizeof(buffer), 0));
}

static void work_once(const struct task *task)
{
    if (strcmp(task->work, "packets") == 0)
        send_packets();
    else if (strcmp(task->work, "disk") == 0)
        read_device();
}

static void end_burst(const struct task *task)
{
    if (strcmp(task->work, "yield") == 0)
        sched_yield();
    if (task->peer < 0)
        return;

    struct task *peer = &shared->tasks[task->peer];

    /* It fails once the peer has ended. */
    if (strcmp(task->work, "move") == 0)
        set_cpus(peer->pid, 1 + lrand48() % 3);
    MUST(syscall(SYS_futex, &peer->futex, FUTEX_WAKE, 1));
}

static void run(struct task *task, int start_fd)
{
    srand48(task->seed);
    MUST(set_cpus(0, task->cpu_mask));
    MUST(setpriority(PRIO_PROCESS, 0, (int)task->nice));
    MUST(sched_setscheduler(0, (int)task->policy, &(struct sched_param){task->policy == SCHED_FIFO}));
    MUST(read(start_fd, buffer, 1));
    while (now_us() < shared->end_us) {
        long until_us = now_us() + around(task->run_us);
        long sleep_us = around(task->sleep_us);

        do
            work_once(task);
        while (now_us() < until_us);
        end_burst(task);
        if (sleep_us)
            syscall(SYS_futex, &task->futex, FUTEX_WAIT, 0,
                    &(struct timespec){sleep_us / 1000000, sleep_us % 1000000 * 1000});
    }
}

static void parse(struct task *task, char *text)
{
    long *numbers[] = {&task->policy,   &task->nice, &task->cpu_mask, &task->run_us,
                       &task->sleep_us, &task->peer, &task->seed};

    task->cgroup = strsep(&text, ",");
    task->work = strsep(&text, ",");
    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        if (!text)
            errx(2, "a task in %s has too few fields", task->cgroup);
        *numbers[i] = strtol(strsep(&text, ","), NULL, 10);
    }
}

static void spawn(struct task *task, const int start[2])
{
    int cgroup_fd = (int)MUST(open(task->cgroup, O_RDONLY | O_DIRECTORY));
    struct clone_args args = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (__u64)cgroup_fd};
    pid_t pid = (pid_t)MUST(syscall(SYS_clone3, &args, sizeof(args)));

    if (pid == 0) {
        close(start[1]);
        run(task, start[0]);
        _exit(0);
    }
    task->pid = pid;
    close(cgroup_fd);
}

int main(int argc, char **argv)
{
    int start[2];

    if (argc < 4 || argc - 3 > MAX_TASKS)
        errx(2, "usage: mix MILLISECONDS DEVICE TASK...");
    device = argv[2];
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        err(1, "mmap");
    MUST(pipe(start));
    for (int i = 0; i < argc - 3; i++) {
        parse(&shared->tasks[i], argv[i + 3]);
        spawn(&shared->tasks[i], start);
    }
    shared->end_us = now_us() + 1000 * strtol(argv[1], NULL, 10);
    close(start[1]);
    for (int status; wait(&status) > 0;)
        if (status != 0)
            errx(1, "a task ended with status %#x", status);
    return 0;
}
