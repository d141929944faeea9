/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/cgroups.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/occupant.h"

/*
 * Each slot's growth is added to its totals every so many ticks. Its buckets have 32 bits, so to lose a count would
 * take more than 2 million waits a second on each CPU, on up to 256 of them.
 */
#define UPDATE_TICKS(n_cpus) ((n_cpus) <= 64 ? 32U : 8U)

/* A main process may be replaced, most often early on. So its name is read at intervals that grow up to this. */
#define COMMAND_PERIOD_MAX_NS (256 * NS_PER_SECOND)

static void add_growth(struct cgroup_counters *counters, const struct slot_row *baseline, const struct slot_row *sums)
{
    for (size_t i = 0; i < ARRAY_SIZE(sums->time_words); i++)
        counters->time_words[i] += sums->time_words[i] - baseline->time_words[i];
    for (size_t i = 0; i < SLOT_BUCKETS; i++)
        counters->buckets[i] += (uint32_t)(sums->buckets[i] - baseline->buckets[i]);
}

static void move_baseline(const struct cgroups *cgroups, const struct cgroup_name *name)
{
    struct slot_row sums = slot_rows_sum(&cgroups->rows, name->slot);

    add_growth(&name->totals->counters, &cgroups->baselines[name->slot], &sums);
    cgroups->baselines[name->slot] = sums;
}

struct cgroup_counters cgroups_read(const struct cgroups *cgroups, const struct cgroup_name *name)
{
    /* What a scrape has shown is kept, so that no later wrap of the kernel's counters can make it fall. */
    if (name->slot != SLOT_UNKNOWN && lifetime_is_open(&name->life)) {
        move_baseline(cgroups, name);
        return name->totals->counters;
    }

    struct cgroup_counters counters = name->totals ? name->totals->counters : (struct cgroup_counters){0};
    if (name->slot != SLOT_UNKNOWN) {
        struct slot_row sums = slot_rows_sum(&cgroups->rows, name->slot);

        add_growth(&counters, &cgroups->baselines[name->slot], &sums);
    }
    return counters;
}

/* No program writes to a slot while it changes hands. */
void cgroups_take_slot(struct cgroups *cgroups, unsigned slot)
{
    struct pairs *pairs = &cgroups->culprits.pairs;

    slot_rows_drop_pending(&cgroups->rows, slot);
    cgroups->baselines[slot] = slot_rows_sum(&cgroups->rows, slot);
    /* Its name has no series yet, so whatever is left of the last holder's blame goes to nobody in particular. */
    pairs_gather_culprit(pairs, &cgroups->slots, slot);
}

int cgroups_open_name(struct cgroup_name *name)
{
    struct name_totals *totals = name->totals;

    name->command_due_ns = name->command_period_ns = 0;
    name->awaits_command = true;
    if (!totals) {
        name->totals = calloc(1, sizeof(*name->totals));
        return name->totals ? 0 : -ENOMEM;
    }
    totals->resumed = totals->resumed ?: malloc(sizeof(*totals->resumed));
    if (!totals->resumed)
        return -ENOMEM;
    totals->resumed->counters = totals->counters;
    for (enum culprit_kind kind = 0; kind < N_CULPRIT_KINDS; kind++)
        totals->resumed->rest_ns[kind] = totals->culprits[kind].rest_ns;
    return 0;
}

void cgroups_close_slot(struct cgroups *cgroups, unsigned slot, uint64_t now_ns)
{
    const struct cgroup_name *name = cgroups->slots.slots[slot].name;

    pairs_gather_victim(&cgroups->culprits.pairs, &cgroups->slots, slot);
    if (!lifetime_is_open(&name->life))
        return;
    move_baseline(cgroups, name);
    culprits_close(&cgroups->culprits, name, now_ns);
}

void cgroups_forget_name(struct cgroups *cgroups, struct cgroup_name *name)
{
    culprits_forget(&cgroups->culprits, name);
    free(name->totals->resumed);
    free(name->totals);
    name->totals = NULL;
}

uint64_t cgroups_demand_ns(const struct cgroups *cgroups, unsigned slot)
{
    struct slot_times times = slot_rows_sum(&cgroups->rows, slot).times;
    uint64_t ns = times.oncpu_ns + times.throttled_ns;

    for (size_t cause = 0; cause < N_CAUSES; cause++)
        ns += times.cause_ns[cause];
    return ns;
}

static void read_command(const void *context, struct name_read *read)
{
    const struct cgroup_tree *tree = context;
    AUTO_BUF directory = {0};

    buf_printf(&directory, "%s%s", tree->hierarchy.path, read->path);
    /* The processes below a slice belong to other names. */
    read->occupant = occupant_of(tree->options->procfs, buf_string(&directory), !read->has_children);
}

int cgroups_prepare(struct cgroups *cgroups, struct collector *collector, const struct kernel *kernel)
{
    if (collector->options->cgroup_max == 0)
        return 0;

    int r = cgroup_slots_open(&cgroups->slots, collector->options, &collector->health, &collector->error);
    if (r == -ENOENT) {
        log_warn("measuring without cgroups", "err", collector->error.text);
        return 0;
    }
    if (r == 0)
        r = aliases_open(&cgroups->aliases, collector->options->cgroup_aliases, &collector->error);
    if (r < 0) {
        collector->required = true; /* a flag asks for what cannot be had */
        return r;
    }

    cgroups->collector = collector;
    name_reads_open(&cgroups->commands, "commands", read_command, &cgroups->slots.tree);
    cgroups->baselines = calloc(cgroups->slots.n_slots, sizeof(*cgroups->baselines));
    cgroups->blamed = calloc(cgroups->slots.n_slots, sizeof(*cgroups->blamed));
    culprits_init(&cgroups->culprits, &cgroups->slots, &collector->health);
    r = slot_rows_init(&cgroups->rows, &collector->object, kernel, cgroups->slots.n_slots);
    return r == 0 && cgroups->baselines && cgroups->blamed ? 0 : error_no_memory(&collector->error);
}

/*
 * A victim's row in the table is long, so it is read only if the causes that go with it have grown. A probe adds to
 * those first, so the row is also read at the tick after.
 */
void cgroups_gather_blame(struct cgroups *cgroups)
{
    for (size_t slot = 0; slot < cgroups->slots.n_slots; slot++) {
        const struct cgroup_name *name = cgroups->slots.slots[slot].name;
        struct blame_marks *marks = &cgroups->blamed[slot];

        if (!name || !lifetime_is_open(&name->life))
            continue;

        uint64_t ns = slot_rows_blamed_ns(&cgroups->rows, slot);
        if (ns != marks->earlier_ns)
            pairs_gather_victim(&cgroups->culprits.pairs, &cgroups->slots, slot);
        *marks = (struct blame_marks){ns, marks->latest_ns};
    }
}

void cgroups_tick(struct cgroups *cgroups, uint64_t now_ns)
{
    if (!cgroups->collector)
        return;

    size_t step = UPDATE_TICKS(cgroups->collector->object.n_cpus);
    for (size_t slot = cgroups->ticks++ % step; slot < cgroups->slots.n_slots; slot += step) {
        const struct cgroup_name *name = cgroups->slots.slots[slot].name;

        if (name && lifetime_is_open(&name->life))
            move_baseline(cgroups, name);
    }
    culprits_tick(&cgroups->culprits, now_ns);
    cgroups->slots.series_are_short = culprits_need_room(&cgroups->culprits);
}

/* A name keeps its last command when its processes have gone. */
static void take_command(struct cgroup_name *name, const struct name_read *read)
{
    name->was_empty = read->occupant.kind == OCCUPANT_UNSEEN;
    if (!name->was_empty)
        memcpy(name->command, read->occupant.command, sizeof(name->command));
}

static void ask_for_commands(struct cgroups *cgroups)
{
    uint64_t now_ns = clock_now_ns();

    FOR_EACH_NAME (name, &cgroups->slots.names) {
        if (!lifetime_is_open(&name->life) || name->dead_since_ns != 0 || now_ns < name->command_due_ns)
            continue;

        /* The probes report a process that runs in a cgroup that was empty, but not one that is moved there asleep. */
        uint64_t read_ns = name->command_due_ns - name->command_period_ns;
        if (name->was_empty && name->ran_ns < read_ns && now_ns - read_ns < COMMAND_PERIOD_MAX_NS)
            continue;
        name->command_period_ns *= name->command_period_ns < 2 * NS_PER_SECOND ? 2 : 8;
        name->command_period_ns = MIN(MAX(name->command_period_ns, NS_PER_SECOND / 4), COMMAND_PERIOD_MAX_NS);
        name->command_due_ns = now_ns + name->command_period_ns;
        if (!name->identity->is_merged && strlen(name->identity->fields[FIELD_PATH]) > 1)
            name_reads_add(&cgroups->commands, name);
    }
}

void cgroups_follow(struct cgroups *cgroups)
{
    if (!cgroups->collector)
        return;
    pairs_gather_far(&cgroups->culprits.pairs, &cgroups->slots);
    slot_rows_take_back(&cgroups->rows, &cgroups->culprits.pairs, &cgroups->slots);
    cgroup_slots_update(&cgroups->slots);
    if (source_is_free(&cgroups->commands.source))
        ask_for_commands(cgroups);
    name_reads_run(&cgroups->commands, &cgroups->slots.names, take_command);
    FOR_EACH_NAME (name, &cgroups->slots.names)
        name->awaits_command = false;
    aliases_follow(&cgroups->aliases);
}

void cgroups_reload(struct cgroups *cgroups)
{
    cgroups->aliases.is_due = true;
    cgroup_tree_reload(&cgroups->slots.tree);
}

void cgroups_free(struct cgroups *cgroups)
{
    name_reads_close(&cgroups->commands);
    FOR_EACH_NAME (name, &cgroups->slots.names) {
        for (enum culprit_kind kind = 0; name->totals && kind < N_CULPRIT_KINDS; kind++)
            ranking_free(&name->totals->culprits[kind]);
        free(name->totals ? name->totals->resumed : NULL);
        free(name->totals);
    }
    culprits_free(&cgroups->culprits);
    cgroup_slots_close(&cgroups->slots);
    aliases_close(&cgroups->aliases);
    slot_rows_free(&cgroups->rows);
    free(cgroups->baselines);
    free(cgroups->blamed);
    *cgroups = (struct cgroups){0};
}
