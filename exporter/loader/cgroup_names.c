/* SPDX-License-Identifier: MIT */
#include "exporter/loader/cgroup_names.h"

#include <search.h>
#include <sys/param.h>

#include "exporter/base/util.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct cgroup_name *)a)->identity->fields[FIELD_CGROUP],
                  ((const struct cgroup_name *)b)->identity->fields[FIELD_CGROUP]);
}

static void free_name(void *name)
{
    free(((struct cgroup_name *)name)->identity);
    free(name);
}

int cgroup_names_init(struct cgroup_names *names, size_t capacity)
{
    /* The number 0 stands for no name in the kernel's map. */
    *names =
        (struct cgroup_names){calloc(capacity, sizeof(struct cgroup_name *)), .capacity = capacity, .first_free = 1};
    return names->by_number ? 0 : -ENOMEM;
}

void cgroup_names_free(struct cgroup_names *names)
{
    tdestroy(names->by_name, free_name);
    free(names->by_number);
    *names = (struct cgroup_names){0};
}

static struct cgroup_name *add_name(struct cgroup_names *names, struct cgroup_identity *identity, uint64_t id)
{
    while (names->first_free < names->capacity && names->by_number[names->first_free])
        names->first_free++;

    struct cgroup_name *name = names->first_free < names->capacity ? malloc(sizeof(*name)) : NULL;
    if (name)
        *name = (struct cgroup_name){identity, (uint32_t)names->first_free, .newest_id = id};
    if (!name || !tsearch(name, &names->by_name, compare_names)) {
        free(name);
        free(identity);
        return NULL;
    }
    names->by_number[name->number] = name;
    names->end = MAX(names->end, name->number + 1);
    return name;
}

struct cgroup_name *cgroup_names_get(struct cgroup_names *names, struct cgroup_identity *identity, uint64_t id)
{
    struct cgroup_name **found = tfind(&(struct cgroup_name){identity}, &names->by_name, compare_names);

    if (!found)
        return add_name(names, identity, id);

    struct cgroup_name *name = *found;
    if (id > name->newest_id) {
        struct cgroup_identity *older = name->identity;

        name->identity = identity;
        name->newest_id = id;
        name->command_due_ns = name->command_period_ns = 0;
        identity = older;
    }
    free(identity);
    return name;
}

void cgroup_names_remove(struct cgroup_names *names, struct cgroup_name *name)
{
    tdelete(name, &names->by_name, compare_names);
    names->by_number[name->number] = NULL;
    names->first_free = MIN(names->first_free, name->number);
    free_name(name);
}
