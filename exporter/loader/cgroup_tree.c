/* SPDX-License-Identifier: MIT */
/*
 * Tracepoints count and log cgroups that are made or removed, and a change in that count starts a walk of the tree. It
 * goes straight to those cgroups, and to any whose name is not yet final. The walk gives each cgroup its name. The
 * kernel's map then holds, for each cgroup, the number of that name, with which the probes report that it has run, and
 * the slot under which its tasks count:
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

/* The whole tree is walked this often. */
#define WALK_PERIOD_NS (30 * NS_PER_SECOND)

/* With up to half a second until the next update, threads look up their cgroup again within 30 s. */
#define EPOCH_PERIOD_NS (29 * NS_PER_SECOND)

/* A new cgroup's event comes just before its directory appears, so the tree is walked for this long after each. */
#define AFTERMATH_NS NS_PER_SECOND

/* A new cgroup must be found by two walks before it gets a slot, unless it has already been this busy. */
#define RIPE_DEMAND_NS 50000000

struct walk {
    struct cgroup_tree *tree;
    struct cgroup_names *names;
    uint64_t now_ns;
    struct buf kept, added; /* struct known_cgroup */
};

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
    tree->options = options;
    kubelet_open(&tree->kubelet, options->rootfs);
    survey_open(&tree->survey, &(struct namer){options, &tree->hierarchy}, &tree->known);
    hybrid_open(&tree->hybrid, options, &tree->hierarchy);
    tree->table = health_add_table(health, "cgroups", 2 * options->cgroup_max + UNNAMED_MAX);
    tree->unlisted = health_loss(health, "cgroup_table_full");
    return 0;
}

void cgroup_tree_close(struct cgroup_tree *tree)
{
    survey_close(&tree->survey);
    hybrid_close(&tree->hybrid);
    kubelet_close(&tree->kubelet);
    free(tree->known.items);
}

static void reconsider(struct walk *walk, struct known_cgroup *known, struct found_cgroup *found)
{
    struct cgroup_tree *tree = walk->tree;
    struct cgroup_identity *identity = found->identity;

    tree->walk_again |= !found->is_identified || found->naming == NAMING_NOT_YET;
    if (!found->is_identified)
        return;
    found->identity = NULL;
    known->is_standby = identity && identity->is_standby;
    known->name = identity ? cgroup_names_get(walk->names, identity, known->id) : NULL;
    tree->unlisted->count += found->naming >= NAMING_PROVISIONAL && !known->name;
    known->is_settled = found->naming == NAMING_NEVER || (found->naming == NAMING_FINAL && known->name);
}

static void note_presence(struct walk *walk, const struct known_cgroup *known, struct buf *list)
{
    struct cgroup_name *name = known->name;
    uint64_t number = walk->tree->walks;

    buf_put(list, known, sizeof(*known));
    if (!name)
        return;
    if (name->seen_in_walk == 0 || name->dead_since_ns != 0)
        name->since_ns = number == 1 ? 0 : walk->now_ns;
    name->is_ripe |= number == 1 || (name->seen_in_walk != 0 && name->seen_in_walk != number);
    name->dead_since_ns = 0;
    name->seen_in_walk = number;
    if (!known->is_standby)
        name->regular_in_walk = number;
    walk->tree->walk_again |= !name->is_ripe;
}

/* The probes could not report what ran in a cgroup before it was found, so this asks the kernel. */
static void look_at_newborn(const struct walk *walk, struct cgroup_name *name, const struct found_cgroup *found)
{
    name->is_ripe = name->identity->is_merged || found->demand_ns >= RIPE_DEMAND_NS;
    /* The figure includes the cgroups below, which may have names of their own. */
    if (found->demand_ns > 0 && !found->folder.has_children)
        name->ran_ns = walk->now_ns;
}

static void take_found(struct walk *walk, struct found_cgroup *found)
{
    struct cgroup_tree *tree = walk->tree;
    const struct cgroup_directory *folder = &found->folder;
    struct known_cgroup *earlier = known_cgroups_find(&tree->known, folder->id);
    struct known_cgroup fresh = {folder->id, folder->parent_id, folder->fallback_id, walk->now_ns,
                                 .goes_last = folder->layout.is_best_effort};
    struct known_cgroup *known = earlier ?: &fresh;

    if (!known->is_settled)
        reconsider(walk, known, found);
    if (known->name && !known->name->is_ripe && tree->walks > 1)
        look_at_newborn(walk, known->name, found);
    if (!earlier)
        note_presence(walk, known, &walk->added);
}

static void forget_absent(struct walk *walk, bool walk_was_whole)
{
    struct cgroup_tree *tree = walk->tree;

    for (size_t i = 0; i < tree->known.n; i++) {
        const struct known_cgroup *known = &tree->known.items[i];

        if (known->is_present || !walk_was_whole) {
            note_presence(walk, known, &walk->kept);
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

/* A host that has neither pods nor kubelet's directory looks for that only when a whole walk falls due. */
static void notice_first_pod(struct cgroup_tree *tree)
{
    for (const struct found_cgroup *one = tree->survey.all_found; one && !tree->has_pods; one = one->next) {
        tree->has_pods = one->folder.layout.pod_uid[0] != '\0';
        if (tree->has_pods && !tree->kubelet.links.has_directory)
            kubelet_follow(&tree->kubelet);
    }
}

static void take_walk(struct cgroup_tree *tree, struct cgroup_names *names)
{
    struct survey *survey = &tree->survey;

    notice_first_pod(tree);
    survey_identify(survey, &tree->kubelet.links);

    struct walk walk = {.tree = tree, .names = names, .now_ns = clock_now_ns()};
    tree->walks++;
    for (struct found_cgroup *found = survey->all_found; found; found = found->next)
        take_found(&walk, found);
    survey_free_found(survey);
    tree->unlisted->count += survey->n_unlisted;
    if (survey->error < 0 && survey->error != tree->walk_error)
        log_warn("cannot list every cgroup, and those below such a one count under it", "path", tree->hierarchy.path,
                 "err", strerror(-survey->error));
    tree->walk_error = survey->error;
    /*
     * Absent cgroups are forgotten only after a whole walk. A forbidden directory is no reason to wait, as it stays
     * forbidden.
     */
    bool was_whole = survey->error == 0 || survey->error == -EACCES;
    forget_absent(&walk, was_whole);
    tree->walk_again |= !was_whole;

    buf_put(&walk.kept, walk.added.data, walk.added.len);
    buf_free(&walk.added);
    free(tree->known.items);
    tree->known =
        (struct known_cgroups){(struct known_cgroup *)walk.kept.data, walk.kept.len / sizeof(struct known_cgroup)};
    tree->table->entries = tree->known.n;
    known_cgroups_sort(&tree->known);
}

/* The index of the first change since an instant. Check it with log_still_has after reading the entries. */
static uint64_t first_change_since(const volatile struct sched_policy *policy, uint64_t end, uint64_t since_ns)
{
    uint64_t first = end;

    while (first > 0 && end - first < CHANGES_LOGGED && policy->changes[(first - 1) % CHANGES_LOGGED].at_ns >= since_ns)
        first--;
    return first;
}

/* The probes write a change's entry before they count it. */
static bool log_still_has(const volatile struct sched_policy *policy, uint64_t first)
{
    return policy->n_changes + 1 - first < CHANGES_LOGGED;
}

/* Adds the changes since an instant to the next walk's route. Returns false if the log does not have them all. */
static bool route_changes(struct cgroup_tree *tree, uint64_t since_ns)
{
    uint64_t end = tree->policy->n_changes, first = first_change_since(tree->policy, end, since_ns);

    for (uint64_t i = first; i < end; i++) {
        struct cgroup_change change = tree->policy->changes[i % CHANGES_LOGGED];

        if (change.path[0] != '/' || strnlen(change.path, sizeof(change.path)) >= sizeof(change.path) - 1)
            return false;

        const char *path = change.path;
        for (uint64_t level = 0; level < change.n_outer && *path; level++)
            path = strchrnul(path + 1, '/');
        survey_add_to_route(&tree->survey, change.id, path);
    }
    return log_still_has(tree->policy, first);
}

static bool can_rely_on_log(const struct cgroup_tree *tree, uint64_t now_ns)
{
    return !tree->hierarchy.v1 && !tree->is_plain_folders && now_ns < tree->whole_walk_due_ns &&
           tree->walk_error == 0 && tree->survey.n_unlisted == 0;
}

/* Whether the walks have found every change that was logged since an instant. */
static bool knows_changes(const struct cgroup_tree *tree, uint64_t since_ns)
{
    uint64_t end = tree->policy->n_changes, first = first_change_since(tree->policy, end, since_ns);

    for (uint64_t i = first; i < end; i++) {
        const volatile struct cgroup_change *change = &tree->policy->changes[i % CHANGES_LOGGED];

        if (change->is_removal != !known_cgroups_find(&tree->known, change->id))
            return false;
    }
    return log_still_has(tree->policy, first);
}

/* Whether another walk could only find that every known cgroup is still there. */
static bool has_nothing_to_find(const struct cgroup_tree *tree, uint64_t now_ns)
{
    if (tree->event_ns > tree->walked_ns || !can_rely_on_log(tree, now_ns) ||
        !knows_changes(tree, tree->walked_ns - AFTERMATH_NS))
        return false;
    for (const struct known_cgroup *one = tree->known.items; one < tree->known.items + tree->known.n; one++)
        if (!one->is_settled || (one->name && !one->name->is_ripe && one->name->ran_ns == 0))
            return false;
    return true;
}

/* It counts as a walk, so the new cgroups among them are now ripe. */
static void confirm_known(struct cgroup_tree *tree, struct cgroup_names *names)
{
    for (size_t i = 0; i < tree->known.n; i++)
        tree->known.items[i].is_present = true;
    tree->walk_again = false;
    tree->event_ns = 0;
    take_walk(tree, names);
}

static void start_walk(struct cgroup_tree *tree, const struct cgroup_names *names, uint64_t now_ns)
{
    survey_plan_walk(&tree->survey,
                     can_rely_on_log(tree, now_ns) && route_changes(tree, tree->walked_ns - AFTERMATH_NS));
    if (!tree->survey.is_partial)
        tree->whole_walk_due_ns = now_ns + WALK_PERIOD_NS;
    for (size_t i = 0; i < tree->known.n; i++) {
        struct known_cgroup *known = &tree->known.items[i];

        known->wants_demand = known->name ? !known->name->is_ripe : !known->is_settled;
        known->wants_folder = !known->is_settled || known->wants_demand;
        known->is_present = !survey_will_enter(&tree->survey, known->id);
    }
    tree->survey.room = tree->table->capacity - tree->known.n;
    tree->survey.reserve = tree->options->cgroup_max;
    FOR_EACH_NAME (name, names)
        if (name->slot >= SLOT_FIRST_NAMED &&
            (!tree->survey.is_partial || tree->survey.room < tree->survey.reserve + CHANGES_LOGGED))
            survey_expect_successor(&tree->survey, name->identity);
    tree->survey.reads_newborns = tree->walks > 0;
    tree->walk_again = false;
    tree->walked_ns = now_ns;
    source_start(&tree->survey.tree_source);
}

bool cgroup_tree_follow(struct cgroup_tree *tree, struct cgroup_names *names)
{
    uint64_t events = tree->policy->cgroup_events;
    bool has_changed = events != tree->events || tree->is_plain_folders;

    tree->events = events;
    tree->kubelet.is_due |= clock_now_ns() >= tree->whole_walk_due_ns;
    hybrid_check(&tree->hybrid, has_changed);
    if (tree->kubelet.is_due || tree->kubelet.links.has_directory || tree->has_pods ||
        !source_is_free(&tree->kubelet.source))
        has_changed |= kubelet_follow(&tree->kubelet);

    uint64_t now_ns = clock_now_ns();
    if (has_changed)
        tree->event_ns = now_ns;
    tree->walk_again |= tree->walks == 0 || now_ns - tree->event_ns < AFTERMATH_NS;
    if (source_is_free(&tree->survey.tree_source) && (tree->walk_again || now_ns >= tree->whole_walk_due_ns)) {
        if (has_nothing_to_find(tree, now_ns)) {
            confirm_known(tree, names);
            return true;
        }
        start_walk(tree, names, now_ns);
    }
    if (!source_finish(&tree->survey.tree_source))
        return false;
    take_walk(tree, names);
    return true;
}

void cgroup_tree_reload(struct cgroup_tree *tree)
{
    tree->whole_walk_due_ns = 0;
}

/* NULL if that cgroup has no name of its own. */
static struct cgroup_name *name_of(const struct cgroup_tree *tree, uint64_t id)
{
    const struct known_cgroup *known = known_cgroups_find(&tree->known, id);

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

    struct cgroup_name *fallback = name_of(tree, known->fallback_id);
    if (!fallback)
        return SLOT_OTHER;
    /* The probes mark only the nearest named cgroup as having run, so pass that on to its pod or guest. */
    fallback->ran_ns = MAX(fallback->ran_ns, name->ran_ns ?: name->ran_in_slot_ns);
    /* One that has had series and lost its slot is as good as denied. */
    fallback->is_needed |= name->is_denied || name->life.born_ns != 0;
    return own_slot(fallback) ?: SLOT_OTHER;
}

void cgroup_tree_publish(struct cgroup_tree *tree, const struct cgroup_names *names)
{
    FOR_EACH_NAME (name, names) {
        name->has_children = false;
        name->is_needed = name->identity->is_merged;
    }
    for (size_t i = 0; i < tree->known.n; i++) {
        struct known_cgroup *known = &tree->known.items[i];
        struct cgroup_name *parent = name_of(tree, known->parent_id);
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
}

/* Looking a cgroup up again reports that it has run, and notices cpu.idle, which can change with no event. */
void cgroup_tree_renew_epoch(struct cgroup_tree *tree, uint64_t now_ns)
{
    if (tree->epoch_ns == 0 || now_ns - tree->epoch_ns >= EPOCH_PERIOD_NS) {
        __atomic_fetch_add(&tree->policy->epoch, EPOCH_STEP, __ATOMIC_SEQ_CST);
        tree->epoch_ns = now_ns;
    }
}
