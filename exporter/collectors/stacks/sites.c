/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/stacks/sites.h"

#include <bpf/bpf.h>

#include "bpf/abi/sched.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"

#define NO_NAME SIZE_MAX
#define NAME_TO_COME (SIZE_MAX - 1)
#define NAME_ASKED_FOR (SIZE_MAX - 2)

static const struct metric blocked = {METRIC_COUNTER, "sched_blocked_seconds_total",
                                      "Time off the CPU in I/O wait or state D, by the kernel function that blocked."};
static const struct ranking_rules rules = {.max_named = 50, .heavy_ns = 10000000};

struct known_site {
    struct site site;
    uint64_t total_ns, grown_ns;
    size_t name;
};

struct site_name {
    char text[120];
    uint64_t grown_ns;
};

static void read_kallsyms(void *job)
{
    struct sites *sites = job;

    if (sites->kallsyms)
        resolver_read_kernel(&sites->resolver, sites->kallsyms);
}

int sites_start(struct sites *sites, int map_fd, FILE *kallsyms, struct health *health)
{
    *sites = (struct sites){map_fd, .kallsyms = kallsyms, .table = health_add_table(health, "sites", SITES_MAX)};
    source_open(&sites->source, "kernel_symbols", read_kallsyms, sites);
    return bpf_map_update_elem(map_fd, &(struct site){0}, &(__u64){0}, BPF_ANY);
}

void sites_free(struct sites *sites)
{
    source_close(&sites->source);
    resolver_free(&sites->resolver);
    if (sites->kallsyms)
        fclose(sites->kallsyms);
    buf_free(&sites->known);
    buf_free(&sites->names);
    ranking_free(&sites->ranking);
}

static int compare_sites(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct site));
}

static void read_map(struct sites *sites)
{
    size_t n_before = sites->known.len / sizeof(struct known_site);
    struct known_site read = {.name = NAME_TO_COME};

    for (const void *after = NULL; bpf_map_get_next_key(sites->map_fd, after, &read.site) == 0; after = &read.site) {
        struct known_site *known =
            n_before > 0 ? bsearch(&read, sites->known.data, n_before, sizeof(read), compare_sites) : NULL;

        if (bpf_map_lookup_elem(sites->map_fd, &read.site, &read.total_ns) < 0)
            continue;
        read.grown_ns = read.total_ns;
        if (known) {
            known->grown_ns += read.total_ns - known->total_ns;
            known->total_ns = read.total_ns;
        } else {
            buf_put(&sites->known, &read, sizeof(read));
        }
    }
    sites->table->entries = sites->known.len / sizeof(read);
    if (sites->table->entries > n_before)
        qsort(sites->known.data, sites->table->entries, sizeof(read), compare_sites);
}

static bool is_in_scheduler(const char *name)
{
    return skip_prefix(name, "__switch_to") || skip_prefix(name, "__schedule") || streq(name, "schedule") ||
           skip_prefix(name, "io_schedule");
}

static size_t find_name(struct sites *sites, const struct resolver *resolver, const struct site *site)
{
    const char *text = NULL;
    struct site_name name = {0};
    size_t at = 0, n = sites->names.len / sizeof(name);

    for (size_t i = 0; i < SITE_FRAMES && (!text || is_in_scheduler(text)); i++)
        text = resolver_name(resolver, site->frames[i] - 1);
    if (!text)
        return NO_NAME;

    /* Without a compiler's suffix or a module's name, a site is the same on every kernel of a fleet. */
    snprintf(name.text, sizeof(name.text), "%.*s", (int)strcspn(text, ". "), text);
    while (at < n && !streq(((const struct site_name *)sites->names.data)[at].text, name.text))
        at++;
    if (at == n)
        buf_put(&sites->names, &name, sizeof(name));
    return sites->names.error ? NO_NAME : at;
}

static void name_new_sites(struct sites *sites)
{
    struct known_site *all = (struct known_site *)sites->known.data, *end = all + sites->table->entries;
    bool asks = source_is_free(&sites->source), has_new = false;

    for (struct known_site *known = all; asks && known < end; known++) {
        if (known->name != NAME_TO_COME)
            continue;
        for (size_t i = 0; i < SITE_FRAMES && known->site.frames[i]; i++)
            resolver_add(&sites->resolver, known->site.frames[i] - 1);
        known->name = known->site.frames[0] ? NAME_ASKED_FOR : NO_NAME;
        has_new |= known->name == NAME_ASKED_FOR;
    }
    if (has_new)
        source_start(&sites->source);
    if (!source_finish(&sites->source))
        return;
    for (struct known_site *known = all; known < end; known++)
        if (known->name == NAME_ASKED_FOR)
            known->name = find_name(sites, &sites->resolver, &known->site);
    resolver_free(&sites->resolver);
    sites->resolver = (struct resolver){0};
}

static int heaviest_first(const void *a, const void *b)
{
    uint64_t one = (*(struct site_name *const *)a)->grown_ns, other = (*(struct site_name *const *)b)->grown_ns;

    return (one < other) - (one > other);
}

/* If there is no memory for the list, a name keeps its time until the next tick. */
static void rank_names(struct sites *sites, uint64_t now_ns)
{
    struct site_name *names = (struct site_name *)sites->names.data;
    AUTO_BUF list = {0};

    ranking_age(&sites->ranking, now_ns);
    for (size_t i = 0; i < sites->names.len / sizeof(*names); i++) {
        struct site_name *name = &names[i];

        if (name->grown_ns == 0 || ranking_add_named(&sites->ranking, &rules, i, name->grown_ns, now_ns))
            name->grown_ns = 0;
        else
            buf_put(&list, &name, sizeof(struct site_name *));
    }

    struct site_name **unnamed = (struct site_name **)list.data;
    size_t n = list.len / sizeof(struct site_name *);
    if (n > 0)
        qsort(unnamed, n, sizeof(struct site_name *), heaviest_first);
    for (size_t i = 0; i < n; i++) {
        ranking_offer(&sites->ranking, &rules, (size_t)(unnamed[i] - names), unnamed[i]->grown_ns, now_ns);
        unnamed[i]->grown_ns = 0;
    }
}

void sites_tick(struct sites *sites)
{
    read_map(sites);
    name_new_sites(sites);

    struct known_site *known = (struct known_site *)sites->known.data;
    struct site_name *names = (struct site_name *)sites->names.data;
    for (size_t i = 0; i < sites->table->entries; i++) {
        /* A site keeps its time until its name has come. */
        if (known[i].name == NAME_TO_COME || known[i].name == NAME_ASKED_FOR)
            continue;
        if (known[i].name == NO_NAME)
            sites->ranking.rest_ns += known[i].grown_ns;
        else
            names[known[i].name].grown_ns += known[i].grown_ns;
        known[i].grown_ns = 0;
    }

    rank_names(sites, clock_now_ns());
}

void sites_collect(const struct sites *sites, struct snapshot *snapshot)
{
    const struct site_name *names = (const struct site_name *)sites->names.data;

    for (size_t i = 0; i < sites->ranking.n_entries; i++) {
        const struct ranked *entry = &sites->ranking.entries[i];
        wide_t ns;

        if (ranked_show(entry, &snapshot->viewer, &ns))
            snapshot_add(snapshot, &blocked, snapshot_label(snapshot, NULL, "site", names[entry->key].text), ns);
    }
    snapshot_add(snapshot, &blocked, snapshot_label(snapshot, NULL, "site", "rest"), sites->ranking.rest_ns);
}
