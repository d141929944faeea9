/* SPDX-License-Identifier: MIT */
/*
 * jumps HOW THEN: calls probed() at the first line of input, and prints "ready" once it has left it or hangs in it.
 * An idle one wakes at each further line.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define PROBED __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define STACK_BYTES (64 << 10)

static const char *how, *then;
static sigjmp_buf landing;
static ucontext_t scheduler, coroutine;

static int is(const char *word, const char *text)
{
    return strstr(text, word) != NULL;
}

PROBED static void stay(void)
{
    char line;

    if (write(STDOUT_FILENO, "ready\n", 6) < 0)
        abort();
    if (is("busy", then))
        for (;;)
            ;
    while (read(STDIN_FILENO, &line, 1) > 0)
        ;
    exit(0);
}

PROBED static void stay_deep(void)
{
    volatile char used[2048];

    for (size_t i = 0; i < sizeof(used); i++)
        used[i] = 0;
    stay();
}

PROBED void probed(void)
{
    if (is("hang_in_handler", how))
        raise(SIGUSR1);
    else if (is("hang_in_coroutine", how))
        swapcontext(&coroutine, &scheduler);
    else if (is("hang", how))
        stay_deep();
    else if (is("siglongjmp", how))
        siglongjmp(landing, 1);
    longjmp(landing, 1);
}

/* Puts the call so far down that stay() does not overwrite its frame. */
PROBED static void descend(void)
{
    volatile char unused[is("deep", then) ? 256 : 16384];

    unused[0] = 0;
    probed();
}

static void handle(int number)
{
    is("hang", how) ? stay() : descend();
}

int main(int argc, char **argv)
{
    static char low[STACK_BYTES], own[STACK_BYTES];
    char high[STACK_BYTES], line;

    how = argv[1];
    then = argv[2];
    sigaltstack(&(stack_t){.ss_sp = is("high", how) ? high : low, .ss_size = STACK_BYTES}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    if (read(STDIN_FILENO, &line, 1) < 1)
        return 1;
    if (is("coroutine", how)) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = own, .ss_size = STACK_BYTES};
        makecontext(&coroutine, probed, 0);
        swapcontext(&scheduler, &coroutine);
    } else if (sigsetjmp(landing, is("siglongjmp", how)) == 0) {
        is("from_handler", how) ? (void)raise(SIGUSR1) : descend();
    }
    is("deep", then) ? stay_deep() : stay();
}
