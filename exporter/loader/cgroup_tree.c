/* SPDX-License-Identifier: MIT */
/*
 * A tracepoint counts cgroups that are made or removed, and a change in that count starts a walk of the tree. The walk
 * gives each cgroup its name. The kernel's map then holds, for each cgroup, the number of that name, with which the
 * probes report that it has run, and the slot under which its tasks count:
 *
 * - its name's own slot, if that has one;
 * - or none while the cgroup is brand new, and then its tasks count under the nearest ancestor;
 * - or else the slot of its guest or pod, or SLOT_OTHER.
 */
#include "exporter/loader/cgroup_tree.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "metrics/buf.h"

/* Room for the cgroups that have no slot. */
#define UNNAMED_MAX 15000

/* The tree is walked this often even without an event. Threads also look up their cgroup again this often. */
#define WALK_PERIOD_NS (30 * NS_PER_SECOND)

/* A new cgroup's event comes just before its directory appears, so the tree is walked for this long after each. */
#define AFTERMATH_NS NS_PER_SECOND

/* A new cgroup must be found by two walks before it gets a slot, unless it has already been this busy. */
#define RIPE_DEMAND_NS 50000000

struct known_cgroup {
    uint64_t id, parent_id, fallback_id;
    uint64_t since_ns;
    struct cgroup_name *name; /* or NULL */
    uint32_t entry;           /* its value in the kernel's map, or 0 if it is not there */
    bool goes_last, is_standby;
    bool is_settled; /* its name will not change */
    bool is_present;
};

struct walk {
    struct cgroup_tree *tree;
    struct cgroup_names *names;
    uint64_t now_ns;
    struct buf found; /* struct known_cgroup */
    size_t n_new;
};

static int compare_ids(const void *a, const void *b)
{
    uint64_t one = ((const struct known_cgroup *)a)->id, other = ((const struct known_cgroup *)b)->id;

    return (one > other) - (one < other);
}

static struct known_cgroup *find_known(const struct cgroup_tree *tree, uint64_t id)
{
    return id != 0 && tree->known ? bsearch(&(struct known_cgroup){id}, tree->known, tree->table->entries,
                                            sizeof(*tree->known), compare_ids)
                                  : NULL;
}

int cgroup_tree_open(struct cgroup_tree *tree, const struct options *options, struct health *health,
                     struct error *error)
{
    struct statfs filesystem;
    int r = hierarchy_find(options, &tree->hierarchy, error);

    if (r < 0)
        return r;
    if (tree->hierarchy.is_subtree)
        log_warn("only this container's own cgroups are visible, so all others count as \"other\"; mount the host's "
                 "/sys, and set --path.sysfs",
                 "path", tree->hierarchy.path);
    tree->is_plain_folders = statfs(tree->hierarchy.path, &filesystem) < 0 ||
                             (filesystem.f_type != CGROUP2_SUPER_MAGIC && filesystem.f_type != CGROUP_SUPER_MAGIC);
    tree->namer = (struct namer){options, &tree->hierarchy, {.rootfs = options->rootfs}};
    hybrid_open(&tree->hybrid, options, &tree->hierarchy);
    tree->table = health_add_table(health, "cgroups", 2 * options->cgroup_max + UNNAMED_MAX);
    tree->unlisted = health_loss(health, "cgroup_table_full");
    return 0;
}

void cgroup_tree_close(struct cgroup_tree *tree)
{
    free(tree->known);
    kubelet_close(&tree->namer.kubelet);
}

static void reconsider(struct walk *walk, struct known_cgroup *known, const struct cgroup_folder *directory)
{
    struct cgroup_tree *tree = walk->tree;
    struct cgroup_identity *identity = NULL;
    enum naming naming = cgroup_identify(&tree->namer, directory, walk->now_ns - known->since_ns, &identity);

    known->is_standby = identity && identity->is_standby;
    known->name = identity ? cgroup_names_get(walk->names, identity, known->id) : NULL;
    tree->unlisted->count += naming >= NAMING_PROVISIONAL && !known->name;
    known->is_settled = naming == NAMING_NEVER || (naming == NAMING_FINAL && known->name);
    tree->walk_again |= naming == NAMING_NOT_YET;
}

static void note_presence(struct walk *walk, const struct known_cgroup *known)
{
    struct cgroup_name *name = known->name;
    uint64_t number = walk->tree->walks;

    buf_put(&walk->found, known, sizeof(*known));
    if (!name)
        return;
    if (name->seen_in_walk == 0 || name->dead_since_ns != 0)
        name->since_ns = number == 1 ? 0 : walk->now_ns;
    name->is_ripe |= number == 1 || (name->seen_in_walk != 0 && name->seen_in_walk != number);
    name->dead_since_ns = 0;
    name->seen_in_walk = number;
    if (!known->is_standby)
        name->regular_in_walk = number;
}

/* The probes could not report what ran in a cgroup before it was found, so this asks the kernel. */
static void look_at_newborn(const struct walk *walk, struct cgroup_name *name, const struct cgroup_folder *directory)
{
    uint64_t demand_ns = hierarchy_demand_ns(&walk->tree->hierarchy, directory->path);

    name->is_ripe = name->identity->is_merged || demand_ns >= RIPE_DEMAND_NS;
    /* The figure includes the cgroups below, which may have names of their own. */
    if (demand_ns > 0 && !directory->has_children)
        name->ran_ns = walk->now_ns;
}

static void visit(void *context, const struct cgroup_folder *directory)
{
    struct walk *walk = context;
    struct cgroup_tree *tree = walk->tree;
    struct known_cgroup *earlier = find_known(tree, directory->id);
    struct known_cgroup known = {directory->id, directory->parent_id, directory->fallback_id, walk->now_ns,
                                 .goes_last = directory->layout.is_best_effort};

    /* A cgroup that is known keeps its place, however many new ones there are. */
    if (earlier) {
        known = *earlier;
        earlier->is_present = true;
    } else if (tree->table->entries + walk->n_new++ >= tree->table->capacity) {
        tree->unlisted->count++;
        return;
    }
    if (!known.is_settled)
        reconsider(walk, &known, directory);
    if (known.name && !known.name->is_ripe && tree->walks > 1)
        look_at_newborn(walk, known.name, directory);
    note_presence(walk, &known);
    tree->walk_again |= known.name && !known.name->is_ripe;
}

static void forget_absent(struct walk *walk, bool walk_was_whole)
{
    struct cgroup_tree *tree = walk->tree;

    for (size_t i = 0; i < tree->table->entries; i++) {
        const struct known_cgroup *known = &tree->known[i];

        if (known->is_present)
            continue;
        if (!walk_was_whole) {
            note_presence(walk, known);
        } else if (known->entry != 0) {
            bpf_map_delete_elem(tree->map_fd, &known->id);
            tree->epoch_ns = 0;
        }
    }
    FOR_EACH_NAME (name, walk->names) {
        if (name->seen_in_walk != 0 && name->seen_in_walk != tree->walks && name->dead_since_ns == 0)
            name->dead_since_ns = walk->now_ns;
        name->is_standby = name->regular_in_walk != name->seen_in_walk;
    }
}

static void walk_hierarchy(struct cgroup_tree *tree, struct cgroup_names *names, uint64_t now_ns)
{
    struct walk walk = {.tree = tree, .names = names, .now_ns = now_ns};

    tree->walks++;
    tree->walked_ns = now_ns;
    int r = cgroup_walk(tree->hierarchy.path, tree->namer.options, visit, &walk);
    if (r < 0 && r != tree->walk_error)
        log_warn("cannot list every cgroup, and those below such a one count under it", "path", tree->hierarchy.path,
                 "err", strerror(-r));
    tree->walk_error = r;
    /*
     * Absent cgroups are forgotten only after a whole walk. A forbidden directory is no reason to wait, as it stays
     * forbidden.
     */
    forget_absent(&walk, r == 0 || r == -EACCES);

    free(tree->known);
    tree->known = (struct known_cgroup *)walk.found.data;
    tree->table->entries = walk.found.len / sizeof(*tree->known);
    if (tree->known)
        qsort(tree->known, tree->table->entries, sizeof(*tree->known), compare_ids);
}

bool cgroup_tree_follow(struct cgroup_tree *tree, struct cgroup_names *names, uint64_t now_ns)
{
    uint64_t events = tree->policy->cgroup_events;
    bool has_changed = events != tree->events || tree->is_plain_folders;
    bool links_changed = kubelet_follow(&tree->namer.kubelet);

    tree->events = events;
    if (has_changed || links_changed)
        tree->event_ns = now_ns;
    hybrid_check(&tree->hybrid, tree->namer.options, &tree->hierarchy, has_changed, now_ns);
    if (!tree->walk_again && tree->walks > 0 && now_ns - tree->event_ns >= AFTERMATH_NS &&
        now_ns - tree->walked_ns < WALK_PERIOD_NS)
        return false;
    tree->walk_again = false;
    tree->namer.kubelet.is_stale = true;
    walk_hierarchy(tree, names, now_ns);
    return true;
}

struct cgroup_name *cgroup_tree_name(const struct cgroup_tree *tree, uint64_t id)
{
    const struct known_cgroup *known = find_known(tree, id);

    return known ? known->name : NULL;
}

static uint32_t own_slot(const struct cgroup_name *name)
{
    return name->is_leaving ? SLOT_UNKNOWN : name->slot;
}

/* Also marks a guest or pod as needed, if it has to stand in. */
static uint32_t slot_for(const struct cgroup_tree *tree, const struct known_cgroup *known)
{
    struct cgroup_name *name = known->name;

    if (own_slot(name) != SLOT_UNKNOWN || known->is_standby || !name->is_ripe)
        return own_slot(name);

    struct cgroup_name *fallback = cgroup_tree_name(tree, known->fallback_id);
    if (!fallback)
        return SLOT_OTHER;
    fallback->ran_ns = MAX(fallback->ran_ns, name->ran_ns); /* the probes' search ends before it gets that far up */
    /* One that has had series and lost its slot is as good as denied. */
    fallback->is_needed |= name->is_denied || name->life.born_ns != 0;
    return own_slot(fallback) ?: SLOT_OTHER;
}

void cgroup_tree_publish(struct cgroup_tree *tree, const struct cgroup_names *names, uint64_t now_ns)
{
    FOR_EACH_NAME (name, names) {
        name->has_children = false;
        name->is_needed = name->identity->is_merged;
    }
    for (size_t i = 0; i < tree->table->entries; i++) {
        struct known_cgroup *known = &tree->known[i];
        struct cgroup_name *parent = cgroup_tree_name(tree, known->parent_id);
        uint32_t entry = known->goes_last ? GOES_LAST : 0;

        if (known->name) {
            known->name->has_fallback = known->fallback_id != 0;
            entry |= known->name->number << NAME_NUMBER_SHIFT | slot_for(tree, known);
        }
        if (known->name && parent)
            parent->has_children = true;
        if (entry == known->entry || (entry ? bpf_map_update_elem(tree->map_fd, &known->id, &entry, BPF_ANY)
                                            : bpf_map_delete_elem(tree->map_fd, &known->id)) < 0)
            continue;
        known->entry = entry;
        tree->epoch_ns = 0;
    }
    /* Looking a cgroup up again reports that it has run, and notices cpu.idle, which can change with no event. */
    if (tree->epoch_ns == 0 || now_ns - tree->epoch_ns >= WALK_PERIOD_NS) {
        __atomic_fetch_add(&tree->policy->epoch, EPOCH_STEP, __ATOMIC_SEQ_CST);
        tree->epoch_ns = now_ns;
    }
}
