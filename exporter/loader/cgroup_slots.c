/* SPDX-License-Identifier: MIT */
/*
 * Keeps the kernel's map from cgroup id to slot in step with the cgroup tree. A tracepoint counts cgroups that are made
 * or removed, and a change in that count starts a walk of the tree. Each cgroup that should have a name gets the slot
 * of that name, or a free one, or SLOT_OTHER when none is left. A name whose last cgroup has gone keeps its slot for
 * --cgroup.keep, so that its final values are scraped and a restarted service continues its series.
 */
#include "exporter/loader/cgroup_slots.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <search.h>
#include <sys/vfs.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "metrics/buf.h"

/* Room for the cgroups that have no name of their own: those in "other", pods, and pause containers. */
#define UNNAMED_MAX 15000

/* The tree is walked this often even without an event, since none reports a late link from kubelet, for example. */
#define WALK_PERIOD_NS (30 * NS_PER_SECOND)

/*
 * A new cgroup's event comes just before its directory appears, and kubelet makes its link later still. So the tree
 * is walked again for this long after each event.
 */
#define AFTERMATH_NS (2 * NS_PER_SECOND)

/* While a live cgroup is waiting for a slot, a dead one keeps its slot only for this fraction of the usual time. */
#define CROWDED_KEEP_DIVISOR 5

struct known_cgroup {
    uint64_t id;
    uint64_t since_ns;
    uint32_t slot;   /* as in the kernel's map, or SLOT_UNKNOWN if it has none */
    uint32_t entry;  /* its value in that map: the slot, with GOES_LAST; or 0 if it is not there */
    bool is_settled; /* its name will not change */
    bool is_present;
};

struct walk {
    struct cgroup_slots *slots;
    uint64_t now_ns;
    struct buf found; /* struct known_cgroup */
    bool map_changed;
};

static int compare_ids(const void *a, const void *b)
{
    uint64_t one = ((const struct known_cgroup *)a)->id, other = ((const struct known_cgroup *)b)->id;

    return (one > other) - (one < other);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct cgroup_slot *)a)->identity->fields[FIELD_CGROUP],
                  ((const struct cgroup_slot *)b)->identity->fields[FIELD_CGROUP]);
}

int cgroup_slots_open(struct cgroup_slots *slots, const struct options *options, struct health *health,
                      struct error *error)
{
    struct statfs filesystem;
    int r = hierarchy_find(options, &slots->hierarchy, error);

    if (r < 0)
        return r;
    if (slots->hierarchy.is_subtree)
        log_warn("only this container's own cgroups are visible, so all others count as \"other\"; mount the host's "
                 "/sys, and set --path.sysfs",
                 "path", slots->hierarchy.path);
    slots->has_no_events = statfs(slots->hierarchy.path, &filesystem) < 0 ||
                           (filesystem.f_type != CGROUP2_SUPER_MAGIC && filesystem.f_type != CGROUP_SUPER_MAGIC);
    slots->namer = (struct namer){options, &slots->hierarchy, {.rootfs = options->rootfs}};
    kubelet_open(&slots->namer.kubelet);

    slots->slots = calloc(SLOT_FIRST_NAMED + options->cgroup_max, sizeof(*slots->slots));
    if (!slots->slots)
        return error_no_memory(error);
    slots->n_slots = SLOT_FIRST_NAMED + options->cgroup_max;
    slots->max_known = (uint32_t)(2 * options->cgroup_max + UNNAMED_MAX);
    slots->slots[SLOT_KERNEL].identity = cgroup_identity_new((const char *[N_FIELDS]){"kernel"});
    slots->slots[SLOT_OTHER].identity = cgroup_identity_new((const char *[N_FIELDS]){"other"});
    slots->name_table = health_add_table(health, "cgroup_names", options->cgroup_max);
    slots->known_table = health_add_table(health, "cgroups", slots->max_known);
    slots->unlisted = health_loss(health, "cgroup_table_full");
    return 0;
}

void cgroup_slots_close(struct cgroup_slots *slots)
{
    tdestroy(slots->by_name, keep_node);
    for (size_t i = 0; i < slots->n_slots; i++)
        free(slots->slots[i].identity);
    free(slots->slots);
    free(slots->known);
    kubelet_close(&slots->namer.kubelet);
    *slots = (struct cgroup_slots){0};
}

static bool is_full(const struct cgroup_slots *slots)
{
    return slots->name_table->entries == slots->name_table->capacity;
}

/* Takes over the identity. Returns SLOT_OTHER past the cap. */
static uint32_t add_name(struct cgroup_slots *slots, struct cgroup_identity *identity, uint64_t id)
{
    uint32_t slot = SLOT_FIRST_NAMED;

    if (is_full(slots)) {
        free(identity);
        return SLOT_OTHER;
    }
    while (slots->slots[slot].identity)
        slot++;
    slots->slots[slot] = (struct cgroup_slot){.identity = identity, .newest_id = id};
    tsearch(&slots->slots[slot], &slots->by_name, compare_names);
    slots->name_table->entries++;
    slots->on_change(slots->context, slot);
    return slot;
}

static void drop_dead_names(struct cgroup_slots *slots, uint64_t now_ns)
{
    uint64_t keep_ns = slots->namer.options->cgroup_keep_ns;

    /* Never less than a second, so that no thread still has the slot cached. */
    if (slots->some_want_a_slot && keep_ns / CROWDED_KEEP_DIVISOR >= NS_PER_SECOND)
        keep_ns /= CROWDED_KEEP_DIVISOR;
    for (unsigned i = SLOT_FIRST_NAMED; i < slots->n_slots; i++) {
        struct cgroup_slot *slot = &slots->slots[i];

        if (slot->dead_since_ns == 0 || now_ns - slot->dead_since_ns < keep_ns)
            continue;
        tdelete(slot, &slots->by_name, compare_names);
        free(slot->identity);
        *slot = (struct cgroup_slot){0};
        slots->name_table->entries--;
        slots->on_change(slots->context, i);
        slots->walk_again |= slots->some_want_a_slot;
    }
}

/* Takes over the identity. Returns SLOT_UNKNOWN for a new name unless `may_add` is set. */
static uint32_t find_slot(struct cgroup_slots *slots, struct cgroup_identity *identity, uint64_t id, bool may_add)
{
    struct cgroup_slot **found = tfind(&(struct cgroup_slot){.identity = identity}, &slots->by_name, compare_names);

    if (!found && may_add)
        return add_name(slots, identity, id);
    if (found && id > (*found)->newest_id) {
        struct cgroup_identity *older = (*found)->identity;

        (*found)->identity = identity;
        (*found)->newest_id = id;
        identity = older;
    }
    free(identity);
    return found ? (uint32_t)(*found - slots->slots) : SLOT_UNKNOWN;
}

static void reconsider(struct walk *walk, struct known_cgroup *known, const struct cgroup_folder *directory,
                       bool may_add)
{
    struct cgroup_slots *slots = walk->slots;
    struct cgroup_identity *identity = NULL;
    enum naming naming = cgroup_identify(&slots->namer, directory, walk->now_ns - known->since_ns, &identity);
    uint32_t slot = identity ? find_slot(slots, identity, known->id, may_add) : SLOT_UNKNOWN;
    uint32_t new_slot = slot != SLOT_UNKNOWN ? slot : known->slot;
    uint32_t entry = new_slot | (directory->layout.is_best_effort ? GOES_LAST : 0);

    if (entry != known->entry && bpf_map_update_elem(slots->map_fd, &known->id, &entry, BPF_ANY) == 0) {
        known->slot = new_slot;
        known->entry = entry;
        walk->map_changed = true;
    }
    known->is_settled =
        naming == NAMING_NEVER || (naming == NAMING_FINAL && known->slot == slot && slot >= SLOT_FIRST_NAMED);
    slots->walk_again |= naming == NAMING_NOT_YET || (naming >= NAMING_PROVISIONAL && known->slot == SLOT_UNKNOWN);
}

static void visit(void *context, const struct cgroup_folder *directory)
{
    struct walk *walk = context;
    struct cgroup_slots *slots = walk->slots;
    struct known_cgroup known = {.id = directory->id, .since_ns = walk->now_ns};
    struct known_cgroup *earlier =
        slots->n_known ? bsearch(&known, slots->known, slots->n_known, sizeof(known), compare_ids) : NULL;

    if (walk->found.len / sizeof(known) == slots->max_known || !buf_reserve(&walk->found, sizeof(known))) {
        slots->unlisted->count++;
        return;
    }
    if (earlier) {
        known = *earlier;
        earlier->is_present = true;
    }
    if (!known.is_settled && !(known.slot == SLOT_OTHER && is_full(slots)))
        reconsider(walk, &known, directory, earlier || slots->walks == 1);
    slots->some_want_a_slot |= known.slot == SLOT_OTHER;
    slots->slots[known.slot].seen_in_walk = slots->walks;
    buf_put(&walk->found, &known, sizeof(known));
}

static void forget_absent(struct walk *walk, bool walk_was_whole)
{
    struct cgroup_slots *slots = walk->slots;

    for (size_t i = 0; i < slots->n_known; i++) {
        const struct known_cgroup *known = &slots->known[i];

        if (known->is_present)
            continue;
        if (!walk_was_whole) {
            slots->slots[known->slot].seen_in_walk = slots->walks;
            buf_put(&walk->found, known, sizeof(*known));
        } else if (known->entry != 0) {
            bpf_map_delete_elem(slots->map_fd, &known->id);
            walk->map_changed = true;
        }
    }
    for (struct cgroup_slot *slot = slots->slots + SLOT_FIRST_NAMED; slot < slots->slots + slots->n_slots; slot++) {
        if (slot->seen_in_walk == slots->walks)
            slot->dead_since_ns = 0;
        else if (slot->identity && slot->dead_since_ns == 0)
            slot->dead_since_ns = walk->now_ns;
    }
}

static void walk_hierarchy(struct cgroup_slots *slots, uint64_t now_ns)
{
    struct walk walk = {.slots = slots, .now_ns = now_ns};

    slots->walks++;
    slots->walked_ns = now_ns;
    slots->some_want_a_slot = false;
    slots->namer.kubelet.is_stale = true;
    int r = cgroup_walk(slots->hierarchy.path, (unsigned)slots->namer.options->cgroup_depth, visit, &walk);
    if (r < 0 && r != slots->walk_error)
        log_warn("cannot list every cgroup, and those below such a one count under it", "path", slots->hierarchy.path,
                 "err", strerror(-r));
    slots->walk_error = r;
    /*
     * Absent cgroups are forgotten only after a whole walk. A forbidden directory is no reason to wait, as it stays
     * forbidden.
     */
    forget_absent(&walk, r == 0 || r == -EACCES);

    free(slots->known);
    slots->known = (struct known_cgroup *)walk.found.data;
    slots->known_table->entries = slots->n_known = walk.found.len / sizeof(*slots->known);
    if (slots->known)
        qsort(slots->known, slots->n_known, sizeof(*slots->known), compare_ids);
    /* Threads also cache cpu.idle, which can change with no event. */
    if (walk.map_changed || now_ns - slots->epoch_ns >= WALK_PERIOD_NS) {
        __atomic_fetch_add(&slots->policy->epoch, EPOCH_STEP, __ATOMIC_SEQ_CST);
        slots->epoch_ns = now_ns;
    }
}

void cgroup_slots_update(struct cgroup_slots *slots, uint64_t now_ns)
{
    uint64_t events = slots->policy->cgroup_events;

    if (events != slots->events)
        slots->event_ns = now_ns;
    slots->events = events;
    drop_dead_names(slots, now_ns);
    if (slots->walk_again || slots->has_no_events || slots->walks == 0 || now_ns - slots->event_ns < AFTERMATH_NS ||
        now_ns - slots->walked_ns >= WALK_PERIOD_NS) {
        slots->walk_again = false;
        walk_hierarchy(slots, now_ns);
    }
}

int cgroup_slots_find(const struct cgroup_slots *slots, const char *name_or_path)
{
    int by_path = -ENOENT;

    for (size_t slot = 0; *name_or_path && slot < slots->n_slots; slot++) {
        const struct cgroup_identity *identity = slots->slots[slot].identity;

        if (identity && streq(identity->fields[FIELD_CGROUP], name_or_path))
            return (int)slot;
        if (identity && streq(identity->fields[FIELD_PATH], name_or_path))
            by_path = (int)slot;
    }
    return by_path;
}
