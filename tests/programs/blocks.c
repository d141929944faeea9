/* SPDX-License-Identifier: MIT */
/* Each argument starts a thread of that name, which blocks again and again under one kind of stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define NAP_US 10000

static FRAME void nap(void)
{
    usleep(NAP_US);
}

static FRAME void first_caller(void)
{
    nap();
}

static FRAME void second_caller(void)
{
    nap();
}

static FRAME void twins(void)
{
    first_caller();
    second_caller();
}

static FRAME void handler(int number)
{
    nap();
}

static FRAME void interrupted(void)
{
    raise(SIGUSR1);
}

/* In a program that is not position-independent, the handler's stack lies below 4 GiB. */
static FRAME void signals(void)
{
    static char stack[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    interrupted();
}

static FRAME void use(volatile char *one, volatile char *other)
{
    *one = *other = 0;
}

/* An array of unknown size beside one that is strictly aligned makes gcc keep the CFA on the stack. */
static FRAME void realign(size_t size)
{
    char strict[64] __attribute__((aligned(64)));

    use(strict, __builtin_alloca(size));
    nap();
}

static FRAME void aligned(void)
{
    realign(100);
}

static FRAME void spawn(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): its stack is the subject */

    if (child == 0) {
        usleep(2 * NAP_US); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static FRAME void forks(void)
{
    spawn();
}

/* Code with a frame pointer that calls its argument, as a JIT compiler would make it. */
static void (*compile(void))(void (*)(void))
{
#if defined(__x86_64__)
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *memory = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    memcpy(memory, code, sizeof(code));
    __builtin___clear_cache(memory, memory + sizeof(code));
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *map = fopen(path, "we");
    if (!map)
        abort();
    fprintf(map, "%p %zx code that was thrown away\nno line\n%p %zx compiled code\n", memory, sizeof(code), memory,
            sizeof(code));
    fclose(map);
    return (void (*)(void (*)(void)))memory;
}

/* On arm64, only a caller's own frame record says where its frame is. Distributions keep those there. */
#if defined(__aarch64__)
__attribute__((noipa, optimize("no-optimize-sibling-calls", "no-omit-frame-pointer")))
#else
FRAME
#endif
static void
jit(void)
{
    static void (*compiled)(void (*)(void));

    compiled = compiled ?: compile();
    compiled(nap);
}

static FRAME void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        nap();
}

static FRAME void deep(void)
{
    recurse(100);
}

static FRAME void clocks(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Loads the library that a line of input names, and sleeps in it until the end. */
static FRAME void plugin(void)
{
    char path[256] = "";
    struct timespec now;

    if (!fgets(path, sizeof(path), stdin))
        exit(1);
    path[strcspn(path, "\n")] = '\0';
    for (void (*short_nap)(long) = dlsym(dlopen(path, RTLD_NOW), "short_nap");;) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        short_nap(now.tv_sec * 1000000 + now.tv_nsec / 1000 + NAP_US);
    }
}

/* Becomes the program that a line of input names. */
static FRAME void replace(void)
{
    char path[256] = "";

    if (!fgets(path, sizeof(path), stdin))
        exit(1);
    path[strcspn(path, "\n")] = '\0';
    execl(path, path, (char *)NULL);
}

#ifdef HOSTILE
/* Each remembered state has room for 100,000 registers. */
__asm__(".text\nhostile:\n.cfi_startproc\n.cfi_undefined 100000\n.rept 1000\n.cfi_remember_state\n.endr\n"
        "nop\nret\n.cfi_endproc");
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static FRAME void hold_mutex(void)
{
    pthread_mutex_lock(&mutex);
    nap();
    pthread_mutex_unlock(&mutex);
    usleep(NAP_US / 5);
}

static FRAME void take_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static FRAME void want_mutex(void)
{
    take_mutex();
    usleep(NAP_US / 3);
}

static FRAME void write_pipe(void)
{
    nap();
    if (write(ends[1], "", 1) != 1)
        abort();
}

static FRAME void read_pipe(void)
{
    char byte;

    if (read(ends[0], &byte, 1) != 1)
        abort();
}

static const struct thread {
    const char *argument, *name;
    void (*step)(void);
} threads[] = {
    {"twins", "twins", twins},
    {"signal", "signal", signals},
    {"aligned", "aligned", aligned},
    {"vfork", "vfork", forks},
    {"jit", "jit", jit},
    {"deep", "deep", deep},
    {"clock", "clock", clocks},
    {"plugin", "plugin", plugin},
    {"exec", "exec", replace},
    {"mutex", "holder", hold_mutex},
    {"mutex", "taker", want_mutex},
    {"pipe", "writer", write_pipe},
    {"pipe", "reader", read_pipe},
};

static pthread_barrier_t named;

static void *run(void *argument)
{
    const struct thread *thread = argument;

    pthread_setname_np(pthread_self(), thread->name);
    pthread_barrier_wait(&named);
    for (;;)
        thread->step();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t id;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    if (pipe(ends) < 0)
        return 1;
    pthread_barrier_init(&named, NULL, 2);
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof(threads) / sizeof(*threads); j++)
            if (strcmp(argv[i], threads[j].argument) == 0 && pthread_create(&id, NULL, run, (void *)&threads[j]) == 0)
                pthread_barrier_wait(&named);
    puts("ready");
    fflush(stdout);
    pause();
}
