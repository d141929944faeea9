/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/match.h"

#include <sys/param.h>

#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "metrics/buf.h"

/*
 * Compilers add these suffixes to a function that they specialise. .part and .cold are not listed, because those
 * symbols are only pieces of a function.
 */
static bool is_clone_suffix(const char *suffix)
{
    static const char *const kinds[] = {".isra", ".constprop", ".lto_priv", ".llvm"};

    while (*suffix) {
        const char *rest = NULL;

        for (size_t i = 0; !rest && i < ARRAY_SIZE(kinds); i++)
            rest = skip_prefix(suffix, kinds[i]);
        if (!rest || *rest != '.')
            return false;
        suffix = rest + 1 + strspn(rest + 1, "0123456789");
    }
    return true;
}

struct candidate *match_offer(struct match *match, const char *name, uint64_t position)
{
    const char *suffix = skip_prefix(name, match->nearest.typed);

    if (!suffix || !is_clone_suffix(suffix) || strlen(name) >= MATCH_NAME_LEN)
        return NULL;

    struct candidate *list = *suffix ? match->clones : match->exact;
    size_t *n = *suffix ? &match->n_clones : &match->n_exact;
    for (size_t i = 0; i < MIN(*n, MATCH_CANDIDATES_MAX); i++)
        if (list[i].position == position)
            return NULL;
    if (++*n > MATCH_CANDIDATES_MAX)
        return NULL;

    struct candidate *candidate = &list[*n - 1];
    snprintf(candidate->name, sizeof(candidate->name), "%s", name);
    candidate->position = position;
    return candidate;
}

static const char *list_names(struct buf *text, const struct candidate *list, size_t n)
{
    for (size_t i = 0; i < MIN(n, MATCH_CANDIDATES_MAX); i++) {
        buf_printf(text, "%s%s", i ? ", " : "", list[i].name);
        if (list[i].module[0])
            buf_printf(text, " [%s]", list[i].module);
    }
    return buf_string(text);
}

int match_choose(const struct match *match, const char *where, struct candidate *ret, struct error *error)
{
    const char *typed = match->nearest.typed;
    AUTO_BUF names = {0};

    /* A .cold piece is jumped to, so a return probe would overwrite a variable instead of a return address. */
    if (strstr(typed, ".cold"))
        return error_set(error, -EINVAL, "%s is a piece of a function, not its entry; drop the .cold", typed);
    if (match->n_exact > 1)
        return error_set(error, -ENOTUNIQ,
                         "%zu different functions in %s are named %s; probe a caller or a callee instead",
                         match->n_exact, where, typed);
    if (match->n_exact == 0 && match->n_clones > 1)
        return error_set(error, -ENOTUNIQ, "%s matches several functions in %s; name one of %s", typed, where,
                         list_names(&names, match->clones, match->n_clones));
    if (match_is_unknown(match)) {
        for (size_t i = 0; i < match->nearest.n; i++)
            buf_printf(&names, "%s%s", i ? ", " : "the nearest names are ", match->nearest.names[i]);
        return error_set(error, -ENOENT, "no function %s in %s; %s", typed, where,
                         names.len ? buf_string(&names)
                                   : "it may be inlined, stripped or in a module that is not loaded");
    }

    if (match->n_exact > 0 && match->n_clones > 0)
        log_warn("calls of the compiler's copies of a function are not seen; probe them by name", "function", typed,
                 "copies", list_names(&names, match->clones, match->n_clones));
    *ret = match->n_exact > 0 ? match->exact[0] : match->clones[0];
    return 0;
}
