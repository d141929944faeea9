/* SPDX-License-Identifier: MIT */
#include "exporter/commands/startup.h"

#include <sys/resource.h>

#include "exporter/base/log_queue.h"
#include "exporter/base/source.h"
#include "exporter/loader/privileges.h"

/* The most function targets, a profile's files and all connections together need more than the usual 1,024. */
#define OPEN_FILES_WANTED 4096

static int explain_threads(int code, struct error *error)
{
    return code < 0 ? error_set(error, code, "cannot start a thread: %s; raise the limit on tasks", strerror(-code))
                    : 0;
}

int startup_begin(struct error *error)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < OPEN_FILES_WANTED) {
        files.rlim_cur = files.rlim_max < OPEN_FILES_WANTED ? files.rlim_max : OPEN_FILES_WANTED;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return explain_threads(signals_watch(SIGNALS_STARTING), error);
}

int startup_end(const struct registry *registry, enum signals_mode mode, struct error *error)
{
    struct capability_list needs;
    struct account account;
    int r = privileges_find_account(registry->options->user, &account, error);

    if (r < 0)
        return r;
    selection_list_capabilities(registry->options, &needs);
    /* Each thread has its own capabilities, so only one may exist while they are dropped. */
    signals_hold();
    r = privileges_drop(&account, &needs, registry->filter.map_fd,
                        mode == SIGNALS_SERVING ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, error);
    if (r < 0)
        return r;
    sources_use_threads();
    return explain_threads(signals_watch(mode) ?: log_queue_start_thread(), error);
}
