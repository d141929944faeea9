/* SPDX-License-Identifier: MIT */
/*
 * A name has series only once its cgroup has run. While there are slots to spare it gets one before that, so that its
 * first wait already counts under it. An eighth of the slots is kept free for newcomers, at the cost of names that have
 * never run or whose cgroup has gone. Beyond that, slot_contest.c decides who gives way.
 *
 * The kernel goes on using a slot for a while after its name has lost it, so a slot is freed in steps:
 *
 * 1. It is released: the kernel's map no longer leads to it.
 * 2. Once the tick has collected the last of its blame, its name keeps the totals, and the series end.
 * 3. It is scrubbed from each CPU's record of what ran, or a wait that is still going on would be blamed on its next
 *    holder. That touches much memory, so it is done for many slots at once, when they are wanted.
 */
#include "exporter/loader/cgroup_slots.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/slot_contest.h"
#include "metrics/buf.h"

#define HEADROOM_DIVISOR 8

/* Updates come every 0.5 s. These delays are 1, 3 and 2 updates, each less 0.25 s in case one is late. */
#define SCRUB_AFTER_NS (NS_PER_SECOND / 4)
#define CLOSE_AFTER_NS (5 * NS_PER_SECOND / 4)
#define SCRUB_SETTLES_NS (3 * NS_PER_SECOND / 4)

/*
 * A name whose series have ended is kept for scrapers, and so that it can continue its totals. Its series as a culprit
 * are kept for at most this long (base/ranking.c).
 */
#define ENDED_KEEP_NS (600 * NS_PER_SECOND)
#define ENDED_MAX(n_slots) ((n_slots) + 1024)

/* How long a dead name keeps its series while series are short. It is enough for a service to restart. */
#define SHORT_KEEP_NS (3 * NS_PER_SECOND)

_Static_assert(3 * NAMES_MAX + 16384 + 1024 < 1 << (32 - NAME_NUMBER_SHIFT),
               "a name's number fits in the kernel's map");

int cgroup_slots_open(struct cgroup_slots *slots, const struct options *options, struct health *health,
                      struct error *error)
{
    size_t n_slots = SLOT_FIRST_NAMED + options->cgroup_max;
    int r = cgroup_tree_open(&slots->tree, options, health, error);

    if (r < 0)
        return r;
    demand_reader_open(&slots->demand, &slots->tree);
    slots->slots = calloc(n_slots, sizeof(*slots->slots));
    if (!slots->slots || cgroup_names_init(&slots->names, slots->tree.table->capacity + ENDED_MAX(n_slots)) < 0)
        return error_no_memory(error);
    for (unsigned slot = SLOT_KERNEL; slot <= SLOT_OTHER; slot++) {
        struct cgroup_identity *identity =
            cgroup_identity_new((const char *[N_FIELDS]){slot == SLOT_KERNEL ? "kernel" : "other"});
        struct cgroup_name *name = identity ? cgroup_names_get(&slots->names, identity, 0) : NULL;

        if (!name)
            return error_no_memory(error);
        name->slot = slot;
        slots->slots[slot].name = name;
    }
    slots->n_slots = n_slots;
    slots->name_table = health_add_table(health, "cgroup_names", options->cgroup_max);
    slots->denied = health_loss(health, "names_full");
    slots->forgotten = health_loss(health, "ended_names_full");
    return 0;
}

void cgroup_slots_close(struct cgroup_slots *slots)
{
    demand_reader_close(&slots->demand);
    cgroup_names_free(&slots->names);
    free(slots->slots);
    cgroup_tree_close(&slots->tree);
    *slots = (struct cgroup_slots){0};
}

static size_t headroom(const struct cgroup_slots *slots)
{
    return slots->name_table->capacity / HEADROOM_DIVISOR;
}

static bool is_free(const struct cgroup_slot *slot)
{
    return !slot->name && slot->released_ns == 0;
}

static bool is_root(const struct cgroup_name *name)
{
    return streq(name->identity->fields[FIELD_CGROUP], "/");
}

static void open_series(struct cgroup_slots *slots, struct cgroup_name *name, uint64_t now_ns)
{
    if (lifetime_is_open(&name->life) || slots->operations->open(slots->context, name) < 0)
        return;
    lifetime_begin(&name->life, now_ns);
    slots->name_table->entries += name->slot >= SLOT_FIRST_NAMED;
}

static void give(struct cgroup_slots *slots, size_t slot, struct cgroup_name *name, uint64_t now_ns)
{
    slots->slots[slot] = (struct cgroup_slot){name};
    name->slot = (uint32_t)slot;
    name->is_denied = false;
    slots->operations->take(slots->context, name->slot);
    name->demand.total_ns = slots->operations->demand_ns(slots->context, name->slot);
    name->demand.read_ns = now_ns;
    if (name->ran_ns != 0)
        open_series(slots, name, now_ns);
    slots->has_changed = true;
}

static void release(struct cgroup_slots *slots, struct cgroup_name *name, struct cgroup_name *heir, uint64_t now_ns)
{
    slots->slots[name->slot] = (struct cgroup_slot){name, heir, now_ns};
    name->is_leaving = true;
    name->ran_in_slot_ns = name->ran_ns;
    name->ran_ns = 0;
    slots->has_changed = true;
}

static void close_slot(struct cgroup_slots *slots, struct cgroup_slot *slot, uint64_t now_ns)
{
    struct cgroup_name *name = slot->name;

    slots->operations->close(slots->context, name->slot, now_ns);
    if (lifetime_is_open(&name->life)) {
        name->life.ended_ns = now_ns;
        slots->name_table->entries--;
    }
    name->slot = SLOT_UNKNOWN;
    name->is_leaving = false;
    name->demand.read_ns = 0;
    slot->name = NULL;
}

static void deny(struct cgroup_slots *slots, struct cgroup_name *name)
{
    if (name->is_denied)
        return;
    if (slots->denied->count++ == 0)
        log_warn("more cgroups run than there are names, so the quietest count under their guest or pod, or as "
                 "\"other\"; raise --cgroup.max",
                 "example", name->identity->fields[FIELD_CGROUP]);
    name->is_denied = slots->has_changed = true;
}

static void advance_released(struct cgroup_slots *slots, uint64_t now_ns)
{
    for (size_t number = SLOT_FIRST_NAMED; number < slots->n_slots; number++) {
        struct cgroup_slot *slot = &slots->slots[number];
        struct cgroup_name *heir = slot->heir;

        if (slot->released_ns == 0 || now_ns - slot->released_ns < CLOSE_AFTER_NS)
            continue;
        if (slot->name)
            close_slot(slots, slot, now_ns);
        if (slot->scrubbed_ns == 0 || now_ns - slot->scrubbed_ns < SCRUB_SETTLES_NS)
            continue;
        *slot = (struct cgroup_slot){0};
        if (!heir)
            continue;
        heir->is_heir = false;
        if (heir->dead_since_ns == 0)
            give(slots, number, heir, now_ns);
        else
            deny(slots, heir);
    }
}

static void scrub_if_wanted(struct cgroup_slots *slots, uint64_t now_ns)
{
    bool by_slot[SLOT_FIRST_NAMED + NAMES_MAX] = {0}, any = false, has_heir = false;
    size_t n_free = 0;

    for (size_t number = SLOT_FIRST_NAMED; number < slots->n_slots; number++) {
        const struct cgroup_slot *slot = &slots->slots[number];

        by_slot[number] =
            slot->released_ns != 0 && slot->scrubbed_ns == 0 && now_ns - slot->released_ns >= SCRUB_AFTER_NS;
        any |= by_slot[number];
        has_heir |= by_slot[number] && slot->heir;
        n_free += is_free(slot);
    }
    if (!any || (!has_heir && n_free > headroom(slots)))
        return;
    slots->operations->scrub(slots->context, by_slot);
    for (size_t number = SLOT_FIRST_NAMED; number < slots->n_slots; number++)
        if (by_slot[number])
            slots->slots[number].scrubbed_ns = now_ns;
}

static void forget(struct cgroup_slots *slots, struct cgroup_name *name)
{
    if (name->totals)
        slots->operations->forget(slots->context, name);
    slots->has_run[name->number] = 0;
    cgroup_names_remove(&slots->names, name);
}

/* Drops the totals of the name that ended longest ago. If its cgroup is still there, it goes on as one that is new. */
static void forget_oldest_totals(struct cgroup_slots *slots, uint64_t now_ns)
{
    struct cgroup_name *oldest = NULL;

    FOR_EACH_NAME (name, &slots->names)
        if (name->life.ended_ns != 0 && (!oldest || name->life.ended_ns < oldest->life.ended_ns))
            oldest = name;
    if (!oldest)
        return;
    slots->forgotten->count += now_ns - oldest->life.ended_ns < SCRAPED_WITHIN_NS;
    slots->operations->forget(slots->context, oldest);
    oldest->life = (struct lifetime){0};
    slots->has_changed = true;
}

/* Takes in the kernel's marks, begins the series of names that have run, and ends those of names long dead. */
static void review_names(struct cgroup_slots *slots, uint64_t now_ns)
{
    uint64_t keep_ns = slots->tree.options->cgroup_keep_ns;
    size_t n_ended = 0;

    if (slots->series_are_short)
        keep_ns = MIN(keep_ns, SHORT_KEEP_NS);
    FOR_EACH_NAME (name, &slots->names) {
        __u64 *mark = &slots->has_run[name->number];

        /* Of plain folders, nobody can tell whether they have run. */
        if ((*mark && __atomic_exchange_n(mark, 0, __ATOMIC_RELAXED)) || slots->tree.is_plain_folders ||
            name->seen_in_walk == 0)
            name->ran_ns = now_ns;
        if (name->slot != SLOT_UNKNOWN && name->ran_ns != 0)
            open_series(slots, name, now_ns);
        n_ended += name->life.ended_ns != 0;
        if (name->dead_since_ns == 0 || name->is_leaving || name->is_heir)
            continue;
        if (name->slot == SLOT_UNKNOWN) {
            if (name->life.ended_ns == 0 || now_ns - name->life.ended_ns >= ENDED_KEEP_NS)
                forget(slots, name);
        } else if (!lifetime_is_open(&name->life) || now_ns - name->dead_since_ns >= keep_ns) {
            release(slots, name, NULL, now_ns);
        }
    }
    for (; n_ended > ENDED_MAX(slots->n_slots); n_ended--)
        forget_oldest_totals(slots, now_ns);
}

/* For a real contest it lists all of them, and measures their demand. Otherwise it lists those that can be spared. */
static void list_incumbents(struct cgroup_slots *slots, bool is_contest, struct buf *list, struct contest *contest)
{
    for (size_t number = SLOT_FIRST_NAMED; number < slots->n_slots; number++) {
        const struct cgroup_slot *slot = &slots->slots[number];
        struct cgroup_name *name = slot->released_ns ? slot->heir : slot->name;

        if (!name || (!is_contest && (name->is_heir || !contest_can_spare(name))) || is_root(name))
            continue;
        if (is_contest && !name->is_heir && lifetime_is_open(&name->life))
            demand_update(&name->demand, slots->operations->demand_ns(slots->context, name->slot), contest->now_ns);
        buf_put(list, &name, sizeof(struct cgroup_name *));
    }
    contest->incumbents = (struct cgroup_name **)list->data;
    contest->n_incumbents = list->len / sizeof(struct cgroup_name *);
    contest_begin(contest);
}

/* Serves newcomers from the slots that are free, and then from those being freed. Returns how many it has served. */
static size_t serve_from_spare(struct cgroup_slots *slots, struct cgroup_name **newcomers, size_t n, uint64_t now_ns)
{
    size_t served = 0;

    for (size_t number = SLOT_FIRST_NAMED; number < slots->n_slots && served < n; number++)
        if (is_free(&slots->slots[number]))
            give(slots, number, newcomers[served++], now_ns);
    for (struct cgroup_slot *slot = slots->slots; slot < slots->slots + slots->n_slots && served < n; slot++) {
        if (slot->released_ns != 0 && !slot->heir) {
            slot->heir = newcomers[served++];
            slot->heir->is_heir = true;
        }
    }
    return served;
}

static size_t count_spare(const struct cgroup_slots *slots, bool free_only)
{
    size_t n = 0;

    for (const struct cgroup_slot *slot = slots->slots + SLOT_FIRST_NAMED; slot < slots->slots + slots->n_slots; slot++)
        n += is_free(slot) || (!free_only && slot->released_ns != 0 && !slot->heir);
    return n;
}

static void serve_newcomers(struct cgroup_slots *slots, uint64_t now_ns)
{
    AUTO_BUF incumbents = {0};
    AUTO_BUF list = {0};

    FOR_EACH_NAME (name, &slots->names)
        if (name->slot == SLOT_UNKNOWN && !name->is_heir && contest_admits(name, now_ns))
            buf_put(&list, &name, sizeof(struct cgroup_name *));

    struct cgroup_name **newcomers = (struct cgroup_name **)list.data;
    size_t n = list.len / sizeof(struct cgroup_name *);
    if (n > count_spare(slots, true)) {
        demand_read_newcomers(&slots->demand, &slots->names, newcomers, n);
        now_ns = clock_now_ns(); /* a series must not seem older than a scrape that came meanwhile */
        contest_sort_newcomers(newcomers, n);
    }

    struct contest contest = {now_ns, slots->name_table->capacity};
    size_t served = serve_from_spare(slots, newcomers, n, now_ns);
    if (served < n)
        list_incumbents(slots, true, &incumbents, &contest);
    for (size_t i = served; i < n; i++) {
        struct cgroup_name *loser = contest_enter(&contest, newcomers[i]);

        if (loser)
            release(slots, loser, newcomers[i], now_ns);
        else
            deny(slots, newcomers[i]);
    }
}

/* Gives spare slots to names that have not run yet, or takes slots back if too few are spare. */
static void keep_headroom(struct cgroup_slots *slots, uint64_t now_ns)
{
    struct contest contest = {now_ns};
    size_t n_spare = count_spare(slots, false), n_free = count_spare(slots, true), number = SLOT_FIRST_NAMED;
    AUTO_BUF incumbents = {0};

    FOR_EACH_NAME (name, &slots->names) {
        if (name->slot != SLOT_UNKNOWN || name->is_heir || name->is_standby || !name->is_ripe ||
            name->dead_since_ns != 0 || n_free <= headroom(slots))
            continue;
        while (!is_free(&slots->slots[number]))
            number++;
        give(slots, number, name, now_ns);
        n_free--;
    }
    if (n_spare < headroom(slots))
        list_incumbents(slots, false, &incumbents, &contest);
    for (size_t i = 0; i < contest.n_incumbents && n_spare + i < headroom(slots); i++)
        release(slots, contest.incumbents[i], NULL, now_ns);
}

void cgroup_slots_update(struct cgroup_slots *slots)
{
    slots->has_changed |= cgroup_tree_follow(&slots->tree, &slots->names);

    uint64_t now_ns = clock_now_ns();
    review_names(slots, now_ns);
    advance_released(slots, now_ns);
    serve_newcomers(slots, now_ns);
    now_ns = clock_now_ns();
    keep_headroom(slots, now_ns);
    scrub_if_wanted(slots, now_ns);
    if (slots->has_changed)
        cgroup_tree_publish(&slots->tree, &slots->names);
    slots->has_changed = false;
    cgroup_tree_renew_epoch(&slots->tree, now_ns);
}

int cgroup_slots_find(const struct cgroup_slots *slots, const char *name_or_path)
{
    int by_path = -ENOENT;

    for (size_t slot = 0; *name_or_path && slot < slots->n_slots; slot++) {
        const struct cgroup_name *name = slots->slots[slot].name;

        if (name && streq(name->identity->fields[FIELD_CGROUP], name_or_path))
            return (int)slot;
        if (name && streq(name->identity->fields[FIELD_PATH], name_or_path))
            by_path = (int)slot;
    }
    return by_path;
}
