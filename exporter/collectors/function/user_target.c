/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/user_target.h"

#include "exporter/base/util.h"
#include "exporter/collectors/function/match.h"
#include "exporter/symbols/elf_file.h"

static bool may_unwind(const struct elf_file *file)
{
    static const char *const symbols[] = {"__gxx_personality_v0", "__cxa_throw", "rust_eh_personality"};
    /* A stripped, statically linked runtime has none of those symbols, but still has these messages. */
    static const char *const messages[] = {"terminate called", "terminating due to", "RUST_BACKTRACE"};

    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        if (elf_file_mentions(file, symbols[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
        if (elf_file_has_section(file, ".gcc_except_table") && elf_file_section_holds(file, ".rodata", messages[i]))
            return true;
    return false;
}

/* A return probe swaps the return address on the stack for one of the kernel's, which no runtime can walk past. */
static int check_runtime(const struct options *options, const struct elf_file *file, const char *path,
                         struct error *error)
{
    if (elf_file_has_section(file, ".go.buildinfo") || elf_file_has_section(file, ".gopclntab") ||
        elf_file_has_section(file, ".note.go.buildid"))
        return error_set(
            error, -EPERM,
            "%.400s is a Go binary, and a return probe would crash it when its stack moves; use Go's own profiler",
            path);
    if (!options->function_allow_exceptions && may_unwind(file))
        return error_set(error, -EPERM,
                         "%.400s uses C++ exceptions or Rust panics, and one that passes through a probed function "
                         "aborts the program; if none can, add --function.allow-exceptions",
                         path);
    return 0;
}

struct symbol_search {
    struct match match;
    const char *version; /* NULL for the one that programs link against today */
};

static void offer_function(void *context, const struct elf_function *function)
{
    struct symbol_search *search = context;

    if (search->version ? !function->version || !streq(function->version, search->version) : function->is_old_version)
        return;

    struct candidate *candidate = match_offer(&search->match, function->name, function->offset);
    if (candidate) {
        candidate->is_ifunc = function->is_ifunc;
        candidate->is_entry = function->is_entry;
    }
    if (match_is_unknown(&search->match))
        suggestions_offer(&search->match.nearest, function->name);
}

static bool handles_its_return_address(const char *name)
{
    static const char *const parts[] = {"setjmp", "getcontext", "swapcontext", "__restore_rt", "_dl_runtime_"};

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static int find_symbol(const struct elf_file *file, const char *symbol, struct user_target *target, struct error *error)
{
    char name[MATCH_NAME_LEN], where[512];
    const char *version = strrchr(symbol, '@');
    struct symbol_search search = {.match.nearest.typed = name, .version = version ? version + 1 : NULL};
    struct candidate chosen;

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
    snprintf(where, sizeof(where), "%.400s%s%.80s", target->binary.path, version ? " at version " : "",
             version ? version + 1 : "");
    /* The file's own symbols come first, or a debug file could make an exported name ambiguous. */
    elf_file_visit(&(struct elf_file){file->elf, file->header}, offer_function, &search);
    if (file->debug && match_is_unknown(&search.match))
        elf_file_visit(file, offer_function, &search);
    int r = match_choose(&search.match, where, &chosen, error);
    if (r < 0)
        return r;
    if (chosen.is_ifunc)
        return error_set(error, -EINVAL,
                         "%.200s is an IFUNC, which only picks the real code when a program loads; probe that code by "
                         "its own name, or a caller",
                         name);
    if (chosen.is_entry)
        return error_set(error, -EINVAL,
                         "%.200s is jumped to, and a return probe would corrupt its arguments; probe main", name);
    if (handles_its_return_address(name))
        return error_set(
            error, -EINVAL,
            "%.200s keeps or lacks a return address, so a return probe would crash the program; probe a caller", name);
    target->offset = chosen.position;
    return 0;
}

int user_target_find(const struct options *options, const struct target_spec *spec, struct user_target *ret,
                     struct error *error)
{
    struct user_target target = {.binary.fd = -1};
    struct elf_file file = {0};
    int r = binary_find(options, spec->scope, &target.binary, error);

    if (r == 0 && elf_file_open(target.binary.fd, &file) < 0)
        r = error_set(error, -ENOEXEC, "%s changed while it was being read; try again", spec->scope);
    if (r == 0) {
        binary_attach_debug_file(options, &target.binary, &file);
        r = check_runtime(options, &file, target.binary.path, error);
    }
    if (r == 0)
        r = find_symbol(&file, spec->name, &target, error);
    elf_file_close(&file);
    if (r < 0) {
        close_pointer(&target.binary.fd);
        return r;
    }
    binary_end_reading(&target.binary);
    *ret = target;
    return 0;
}
