/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/resolver.h"

#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/symbols/demangle.h"
#include "exporter/symbols/kallsyms.h"
#include "exporter/symbols/perf_map.h"

/* kallsyms gives no sizes. An address further than this from any symbol is in code that has been unloaded. */
#define KERNEL_FUNCTION_MAX (128 << 10)
#define NAME_MAX_BYTES 1024

struct entry {
    uint64_t address;
    uint64_t start; /* of the nearest function at or below it so far */
    char *name;
};

static struct entry *entries_of(const struct resolver *resolver, size_t *ret_n)
{
    *ret_n = resolver->entries.len / sizeof(struct entry);
    return (struct entry *)resolver->entries.data;
}

void resolver_free(struct resolver *resolver)
{
    size_t n;
    struct entry *entries = entries_of(resolver, &n);

    for (size_t i = 0; i < n; i++)
        free(entries[i].name);
    buf_free(&resolver->entries);
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t one = ((const struct entry *)a)->address, other = ((const struct entry *)b)->address;

    return (one > other) - (one < other);
}

static void sort(struct resolver *resolver)
{
    size_t n, kept = 0;
    struct entry *entries = entries_of(resolver, &n);

    if (n == 0)
        return;
    qsort(entries, n, sizeof(*entries), compare_entries);
    for (size_t i = 0; i < n; i++)
        if (kept == 0 || entries[i].address != entries[kept - 1].address)
            entries[kept++] = entries[i];
    resolver->entries.len = kept * sizeof(*entries);
}

void resolver_add(struct resolver *resolver, uint64_t address)
{
    /* Most addresses are added many times. Removing the duplicates whenever the buffer is full keeps it small. */
    if (resolver->entries.capacity - resolver->entries.len <= sizeof(struct entry)) {
        sort(resolver);
        buf_reserve(&resolver->entries, resolver->entries.len);
    }
    buf_put(&resolver->entries, &(struct entry){.address = address}, sizeof(struct entry));
}

/* The position of the first entry at or above an address. */
static size_t first_from(const struct resolver *resolver, uint64_t address)
{
    size_t low = 0, high;
    const struct entry *entries = entries_of(resolver, &high);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entries[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of two names for one function, the one with fewer leading underscores is the one that people know. */
static void offer(struct resolver *resolver, uint64_t start, uint64_t size, const char *name, const char *module)
{
    size_t n;
    struct entry *entries = entries_of(resolver, &n);

    for (size_t i = first_from(resolver, start); i < n && entries[i].address - start < size; i++) {
        struct entry *entry = &entries[i];

        if (entry->name &&
            (start < entry->start || (start == entry->start && strspn(name, "_") >= strspn(entry->name, "_"))))
            continue;
        free(entry->name);
        entry->start = start;
        if (asprintf(&entry->name, module ? "%.*s [%s]" : "%.*s", NAME_MAX_BYTES, name, module) < 0)
            entry->name = NULL;
    }
}

struct kernel_pass {
    struct resolver *resolver;
    uint64_t held_start;
    char held_name[512], held_module[64];
};

/*
 * kallsyms gives no sizes, so each symbol is held back until the next one shows where it ends. Modules are not in
 * address order, so an implausible size is replaced by the maximum.
 */
static void offer_held(struct kernel_pass *pass, uint64_t next_start)
{
    uint64_t size = next_start - pass->held_start;

    if (pass->held_start != 0)
        offer(pass->resolver, pass->held_start, size == 0 || size > KERNEL_FUNCTION_MAX ? KERNEL_FUNCTION_MAX : size,
              pass->held_name, pass->held_module[0] ? pass->held_module : NULL);
}

static void offer_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_pass *pass = context;

    offer_held(pass, symbol->address);
    /* These mark where a section starts, at the address of its first function. */
    pass->held_start = has_suffix(symbol->name, "_text_start") ? 0 : symbol->address;
    memccpy(pass->held_name, symbol->name, '\0', sizeof(pass->held_name) - 1);
    memccpy(pass->held_module, symbol->module ? symbol->module : "", '\0', sizeof(pass->held_module) - 1);
}

void resolver_read_kernel(struct resolver *resolver, FILE *kallsyms)
{
    struct kernel_pass pass = {.resolver = resolver};

    sort(resolver);
    kallsyms_visit_stream(kallsyms, offer_kernel_symbol, &pass);
    offer_held(&pass, 0);
}

static void offer_elf_function(void *context, const struct elf_function *function)
{
    offer(context, function->offset, function->size, function->name, NULL);
}

static void demangle_entries(struct resolver *resolver)
{
    size_t n;
    struct entry *entries = entries_of(resolver, &n);
    char **names = n > 0 ? calloc(n, sizeof(*names)) : NULL;

    if (!names)
        return;
    for (size_t i = 0; i < n; i++)
        names[i] = entries[i].name;
    demangle_names(names, n);
    for (size_t i = 0; i < n; i++)
        entries[i].name = names[i];
    free(names);
}

void resolver_read_elf(struct resolver *resolver, int fd, const struct file_origin *origin)
{
    struct elf_file file;

    sort(resolver);
    if (resolver->entries.len == 0 || fd < 0 || elf_file_open(fd, &file) < 0)
        return;
    debug_file_attach(&file, origin);
    elf_file_visit(&file, offer_elf_function, resolver);
    elf_file_close(&file);
    demangle_entries(resolver);
}

/* A runtime reuses the memory of code that it has thrown away, so the latest name for an address counts. */
static void offer_compiled_code(void *context, uint64_t start, uint64_t size, const char *name)
{
    size_t n;
    struct entry *entries = entries_of(context, &n);

    for (size_t i = first_from(context, start); i < n && entries[i].address - start < size; i++) {
        free(entries[i].name);
        entries[i].name = strndup(name, NAME_MAX_BYTES);
    }
}

void resolver_read_perf_map(struct resolver *resolver, int fd)
{
    sort(resolver);

    FILE *map = resolver->entries.len > 0 && fd >= 0 ? fopen(file_link_of(fd).path, "re") : NULL;
    if (!map)
        return;
    perf_map_visit(map, offer_compiled_code, resolver);
    fclose(map);
}

const char *resolver_name(const struct resolver *resolver, uint64_t address)
{
    size_t n, at = first_from(resolver, address);
    const struct entry *entries = entries_of(resolver, &n);

    return at < n && entries[at].address == address ? entries[at].name : NULL;
}
