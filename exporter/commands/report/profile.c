/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/profile.h"

#include <sys/socket.h>

#include "exporter/base/thread.h"
#include "exporter/base/util.h"
#include "exporter/commands/report/output.h"
#include "exporter/commands/ticker.h"

#define POLL_NS (NS_PER_SECOND / 50)

struct job {
    struct registry *registry;
    struct request request;
    struct response response;
    bool is_done;
};

static void *take(void *argument)
{
    struct job *job = argument;

    registry_route(job->registry, &job->request, &job->response);
    __atomic_store_n(&job->is_done, true, __ATOMIC_RELEASE);
    return NULL;
}

/* The route ends a profile when its client hangs up, so a pair of sockets stands for a client. */
int report_profile(struct registry *registry, struct error *error)
{
    const char *format = registry->options->report_format == REPORT_FOLDED ? "folded" : "pprof";
    struct job job = {
        registry, {"GET", "/debug/pprof/offcpu", .is_report = true, .n_params = 1, {{"format", format}}}, {200}};
    struct ticker ticker;
    pthread_t thread;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -EIO, "cannot make a socket: %s", strerror(errno));

    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    job.request.socket = theirs;
    if (thread_start(&thread, take, &job) < 0)
        return error_set(error, -EAGAIN, "cannot start a thread; raise the limit on tasks");
    ticker_start(&ticker, POLL_NS);
    while (!__atomic_load_n(&job.is_done, __ATOMIC_ACQUIRE) && ticker_wait(&ticker))
        ;
    shutdown(ours, SHUT_RDWR);
    pthread_join(thread, NULL);

    AUTO_BUF body = job.response.body;
    if (job.response.status != 200 || body.error)
        return error_set(error, -EIO, "no profile: %.*s", (int)strcspn(buf_string(&body), "\n"), buf_string(&body));
    return report_output(&body, "profile", error);
}
