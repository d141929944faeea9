/* SPDX-License-Identifier: MIT */
/*
 * DWARF can say anything about any register. Compilers use only a few forms for the three that matter here, and each of
 * those has its kind of rule. libdw cannot list its table, so this asks it for one address after another.
 */
#include "exporter/collectors/stacks/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/param.h>

#include "exporter/base/util.h"

/* Between functions there are a few bytes without rules. In a longer stretch, only aligned addresses are tried. */
#define PADDING_MAX 64
#define FUNCTION_ALIGNMENT 16

#define CFA_OFFSET_MAX ((1 << 23) - 1)

/* DWARF's numbers. `link` is the register that the probe can take a return address from. */
struct registers {
    unsigned sp, fp, link;
};

static const struct registers x86_64 = {7, 6, 5}, arm64 = {31, 29, 30};

static bool is_based(const Dwarf_Op *op, unsigned number, int64_t *ret_offset)
{
    bool is_long_form = op->atom == DW_OP_bregx && op->number == number;

    *ret_offset = (int64_t)(is_long_form ? op->number2 : op->number);
    return is_long_form || op->atom == DW_OP_breg0 + number;
}

static enum rule_kind read_cfa(Dwarf_Frame *frame, const struct registers *registers, int64_t *ret_offset)
{
    Dwarf_Op *ops;
    size_t n;

    if (dwarf_frame_cfa(frame, &ops, &n) < 0 || n == 0)
        return RULE_TOO_HARD;
    if (is_based(ops, registers->fp, ret_offset)) {
        if (n == 2 && ops[1].atom == DW_OP_deref)
            return RULE_AT_FP;
        return n == 1 ? RULE_FP : RULE_TOO_HARD;
    }
    if (!is_based(ops, registers->sp, ret_offset))
        return RULE_TOO_HARD;
    if (n == 3 && ops[1].atom == DW_OP_deref && ops[2].atom == DW_OP_plus_uconst && ops[2].number == 8)
        return RULE_AT_SP;
    if (n == 9 && ops[1].atom == DW_OP_breg16 && ops[4].atom == DW_OP_lit11)
        return RULE_PLT;
    return n == 1 ? RULE_SP : RULE_TOO_HARD;
}

enum place {
    PLACE_UNDEFINED,
    PLACE_UNCHANGED,
    PLACE_ON_STACK, /* at an offset from the CFA */
    PLACE_IN_LINK,
    PLACE_ELSEWHERE,
};

static enum place read_place(Dwarf_Frame *frame, int number, const struct registers *registers, __s16 *ret_offset)
{
    Dwarf_Op memory[3], *ops;
    size_t n;

    if (dwarf_frame_register(frame, number, memory, &ops, &n) < 0)
        return PLACE_ELSEWHERE;
    if (n == 0)
        return ops ? PLACE_UNDEFINED : PLACE_UNCHANGED;
    if (n == 1 && ops[0].atom == DW_OP_regx && ops[0].number == registers->link)
        return PLACE_IN_LINK;
    if (n != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst ||
        (int64_t)ops[1].number != (__s16)ops[1].number)
        return PLACE_ELSEWHERE;
    *ret_offset = (__s16)ops[1].number;
    return PLACE_ON_STACK;
}

/* *ret_end gets the first address to which the rule no longer applies. */
static struct rule read_rule(Dwarf_Frame *frame, const struct registers *registers, Dwarf_Addr *ret_end)
{
    struct rule rule = {0};
    bool is_signal = false;
    int64_t cfa_offset = 0;
    int return_register = dwarf_frame_info(frame, NULL, ret_end, &is_signal);

    if (is_signal)
        return (struct rule){.kind = RULE_SIGNAL};

    enum rule_kind kind = read_cfa(frame, registers, &cfa_offset);
    enum place place = read_place(frame, return_register, registers, &rule.return_offset);
    if (place == PLACE_UNDEFINED)
        return (struct rule){.kind = RULE_OUTERMOST};
    if (kind == RULE_TOO_HARD || place == PLACE_ELSEWHERE || llabs(cfa_offset / 2) > CFA_OFFSET_MAX / 2 ||
        (place == PLACE_UNCHANGED && return_register != (int)registers->link))
        return (struct rule){.kind = RULE_TOO_HARD};
    read_place(frame, (int)registers->fp, registers, &rule.fp_offset);
    rule.kind = kind;
    rule.cfa_offset = (__s32)cfa_offset;
    return rule;
}

/* A rule that says the same as the one before is left out. The list is whole at every instant: see rules.h. */
static void add_rule(struct rule_list *list, struct rule rule, uint64_t offset, uint64_t end_offset)
{
    const struct rule *last = list->n > 0 ? &list->rules[list->n - 1] : NULL;

    rule.offset = last ? last->offset : 0;
    if (offset < list->end_offset)
        return;
    if (!last || memcmp(last, &rule, sizeof(rule)) != 0) {
        rule.offset = (__u32)offset;
        list->rules[list->n] = rule;
        __atomic_store_n(&list->n, list->n + 1, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&list->end_offset, (__u32)end_offset, __ATOMIC_RELEASE);
}

/* Returns false if the list is full. */
static bool read_segment(Dwarf_CFI *table, const struct registers *registers, const GElf_Phdr *segment,
                         struct rule_list *list)
{
    uint64_t n_misses = 0;

    if (list->n > 0 && list->n < list->max)
        add_rule(list, (struct rule){0}, list->end_offset, list->end_offset);
    for (uint64_t at = 0, len; at < segment->p_filesz; at += len) {
        Dwarf_Addr address = segment->p_vaddr + at, end = 0;
        Dwarf_Frame *frame = NULL;
        struct rule rule = {0};

        if (list->n == list->max)
            return false;
        if (dwarf_cfi_addrframe(table, address, &frame) == 0)
            rule = read_rule(frame, registers, &end);
        free(frame);
        n_misses = end > address ? 0 : n_misses + 1;
        len = n_misses < PADDING_MAX ? 1 : FUNCTION_ALIGNMENT - address % FUNCTION_ALIGNMENT;
        len = MIN(end > address ? end - address : len, segment->p_filesz - at);
        add_rule(list, rule, segment->p_offset + at, segment->p_offset + at + len);
    }
    return true;
}

void rules_read(const struct elf_file *file, struct rule_list *list)
{
    bool is_known = file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
                    (file->header.e_machine == EM_AARCH64 || file->header.e_machine == EM_X86_64);
    Dwarf_CFI *table = is_known ? dwarf_getcfi_elf(file->elf) : NULL;
    bool fits = true;
    GElf_Phdr segment;

    for (int i = 0; table && fits && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset < INT32_MAX &&
            segment.p_filesz < INT32_MAX)
            fits = read_segment(table, file->header.e_machine == EM_AARCH64 ? &arm64 : &x86_64, &segment, list);
    dwarf_cfi_end(table);
    list->is_whole = fits;
}
