/* SPDX-License-Identifier: MIT */
#include "exporter/commands/diagnosis.h"

#include <search.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "exporter/base/util.h"

#define TURN_PATIENCE_NS (10 * NS_PER_SECOND)

/*
 * On an overloaded node the settings take a while to read. After this long, the summary does without them.
 * It is less than the time that a report has after Ctrl-C.
 */
#define SETTINGS_PATIENCE_NS (2 * NS_PER_SECOND)

static void read_settings(void *job)
{
    struct diagnoser *diagnoser = job;

    settings_read(&diagnoser->settings, diagnoser->registry->options);
}

void diagnoser_open(struct diagnoser *diagnoser, struct registry *registry)
{
    *diagnoser = (struct diagnoser){registry, PTHREAD_MUTEX_INITIALIZER};
    source_open(&diagnoser->source, "cgroup_settings", read_settings, diagnoser);
}

void diagnoser_close(struct diagnoser *diagnoser)
{
    source_close(&diagnoser->source);
    settings_free(&diagnoser->settings);
}

/* Puts the cgroups' settings into a situation, or returns an error with which the diagnosis ends. */
typedef int settings_getter(struct diagnoser *diagnoser, struct situation *situation);

/* A reading that an earlier diagnosis gave up on is thrown away. */
static int wait_for_settings(struct diagnoser *diagnoser, struct situation *situation)
{
    static const struct settings unknown;

    situation->lacks_settings = true;
    source_finish(&diagnoser->source);
    if (source_is_free(&diagnoser->source)) {
        settings_free(&diagnoser->settings);
        summary_want_settings(situation, &diagnoser->settings);
        source_start(&diagnoser->source);
        situation->lacks_settings = !source_finish_within(&diagnoser->source, SETTINGS_PATIENCE_NS);
    }
    situation->settings = situation->lacks_settings ? &unknown : &diagnoser->settings;
    return 0;
}

/* Where no cgroup has lost enough for a finding, nothing is read. */
static int order_settings(struct diagnoser *diagnoser, struct situation *situation)
{
    settings_free(&diagnoser->settings);
    summary_want_settings(situation, &diagnoser->settings);
    situation->settings = &diagnoser->settings;
    if (diagnoser->settings.n == 0)
        return 0;
    source_start(&diagnoser->source);
    return -EINPROGRESS;
}

static int take_ordered_settings(struct diagnoser *diagnoser, struct situation *situation)
{
    situation->settings = &diagnoser->settings;
    return 0;
}

static const struct collector *find_collector(const struct registry *registry, const char *name)
{
    return &registry->collectors[collector_type_index(name)];
}

static enum measuring find_state(const struct registry *registry)
{
    const struct collector *sched = find_collector(registry, "sched");

    if (!sched->running)
        return sched->selected ? STATE_DOWN : STATE_OFF;
    if (registry_is_stale(registry))
        return STATE_STALE;
    return registry->paused ? STATE_PAUSED : STATE_MEASURING;
}

/* What is copied from the registry under its lock. */
struct evidence {
    struct window window;
    struct buf names; /* lines: the name and then the path of each cgroup that has series */
    enum measuring state;
};

static int gather(struct registry *registry, const struct question *question, struct evidence *ret, struct error *error)
{
    const struct history *history = &registry->history;
    const struct collector *sched = find_collector(registry, "sched");

    if (!registry_lock(registry))
        return error_set(error, -EBUSY, "the tick is stuck; try again");

    uint64_t to_ns = question->to_ns;
    if (to_ns == 0 || (to_ns > history->open_from_ns && to_ns <= clock_now_ns() + NS_PER_SECOND))
        to_ns = history->open_from_ns;

    int r = history_read(&registry->history, to_ns - MIN(question->length_ns, to_ns), to_ns, &ret->window);
    ret->state = find_state(registry);
    if (sched->running)
        sched->type->list_cgroups(sched, &ret->names);
    registry_unlock(registry);
    if (r == -ENOENT)
        return error_set(error, r,
                         "the history has nothing for that time; it begins when the exporter starts, and "
                         "reaches back %d minutes at most",
                         HISTORY_SECONDS / 60);
    return r < 0 || ret->names.error ? error_no_memory(error) : 0;
}

static bool is_called(const char *name, const char *path, const char *wanted)
{
    return streq(name, wanted) || (path && *path && streq(path, wanted));
}

/* Lists the cgroups that did nothing, and finds the one that was asked for. */
static int choose_cgroups(const struct evidence *evidence, const char *wanted, struct situation *situation,
                          struct buf *idle, struct error *error)
{
    static const struct activity none;
    const char *name = NULL;
    void *active = NULL;

    FOR_EACH_ACTIVITY (one, &evidence->window, SUBJECT_CGROUP) {
        if (!activity_has_time(one))
            continue;
        if (!tsearch(one->name, &active, compare_text))
            idle->error = -ENOMEM;
        if (wanted && is_called(one->name, one->path, wanted) && (!situation->only || streq(one->name, wanted)))
            situation->only = one;
    }
    FOR_EACH_LINE (line, &evidence->names) {
        if (!name) {
            name = line;
            continue;
        }
        if (!situation->only && (!wanted || is_called(name, line, wanted)) && !tfind(name, &active, compare_text))
            buf_put(idle, name, strlen(name) + 1);
        name = NULL;
    }
    tdestroy(active, keep_node);
    if (wanted && !situation->only && idle->len == 0)
        return error_set(error, -ESRCH,
                         "no cgroup '%.300s'; give its cgroup or path label, as sched_cgroup_info has it", wanted);
    if (wanted && !situation->only)
        situation->only = &none;
    return 0;
}

static int conclude(struct diagnoser *diagnoser, const struct question *question, const struct evidence *evidence,
                    settings_getter *get_settings, summary_user *use, void *context, struct error *error)
{
    AUTO_SUMMARY summary = {0};
    AUTO_BUF idle = {0};
    struct utsname system = {0};
    struct situation situation = {
        .window = &evidence->window,
        .options = diagnoser->registry->options,
        .host = system.nodename,
        .state = evidence->state,
        .is_past = question->to_ns != 0,
        .has_cgroups = evidence->names.len > 0,
        .has_profiles = find_collector(diagnoser->registry, "stacks")->running,
        .asked_ns = question->length_ns,
        .wall_offset_ns = clock_wall_offset_ns(),
        .idle_cgroups = &idle,
    };
    int r = choose_cgroups(evidence, question->cgroup, &situation, &idle, error);

    if (r == 0)
        r = get_settings(diagnoser, &situation);
    if (r < 0)
        return r;
    uname(&system);
    summary_make(&situation, &summary);
    if (summary.error || idle.error)
        return error_no_memory(error);
    use(context, &summary);
    return 0;
}

static int diagnose(struct diagnoser *diagnoser, const struct question *question, settings_getter *get_settings,
                    summary_user *use, void *context, struct error *error)
{
    struct evidence evidence = {0};
    int r = gather(diagnoser->registry, question, &evidence, error);

    if (r == 0)
        r = conclude(diagnoser, question, &evidence, get_settings, use, context, error);
    history_release(&diagnoser->registry->history, &evidence.window);
    buf_free(&evidence.names);
    return r;
}

int diagnoser_answer(struct diagnoser *diagnoser, const struct question *question, summary_user *use, void *context,
                     struct error *error)
{
    struct timespec deadline = clock_deadline(clock_now_ns() + TURN_PATIENCE_NS);

    if (pthread_mutex_clocklock(&diagnoser->turn, CLOCK_MONOTONIC, &deadline) != 0)
        return error_set(error, -EBUSY, "too many summaries are being made; try again");

    int r = diagnose(diagnoser, question, wait_for_settings, use, context, error);
    pthread_mutex_unlock(&diagnoser->turn);
    return r;
}

int diagnoser_try(struct diagnoser *diagnoser, const struct question *question, summary_user *use, void *context,
                  struct error *error)
{
    if (source_is_free(&diagnoser->source))
        return diagnose(diagnoser, question, order_settings, use, context, error);
    if (!source_finish_within(&diagnoser->source, 0))
        return -EINPROGRESS;
    return diagnose(diagnoser, question, take_ordered_settings, use, context, error);
}
