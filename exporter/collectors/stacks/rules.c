/* SPDX-License-Identifier: MIT */
/*
 * DWARF can say anything about any register. Compilers use only a few forms for the three that matter here, and each of
 * those has its kind of rule. libdw cannot list its table, so this asks it for one address after another.
 */
#include "exporter/collectors/stacks/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"

/* libdw reads the whole table into memory. */
#define TABLE_BYTES_MAX (64 << 20)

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

/* A rule that says the same as the one before is left out. */
static void add_rule(struct buf *rules, struct rule rule, uint64_t offset)
{
    const struct rule *last = rules->len > 0 ? (const struct rule *)(rules->data + rules->len) - 1 : NULL;

    rule.offset = last ? last->offset : 0;
    if (last && (offset < last->offset || memcmp(last, &rule, sizeof(rule)) == 0))
        return;
    rule.offset = (__u32)offset;
    buf_put(rules, &rule, sizeof(rule));
}

struct reading {
    Dwarf_CFI *table;
    const struct registers *registers;
    size_t max;
    uint64_t deadline_ns;
    struct buf *rules;
};

static int read_segment(const struct reading *reading, const GElf_Phdr *segment)
{
    uint64_t at = 0, n_steps = 0, n_misses = 0;
    int r = 0;

    while (at < segment->p_filesz) {
        Dwarf_Addr address = segment->p_vaddr + at, end = 0;
        Dwarf_Frame *frame = NULL;
        struct rule rule = {0};

        if (reading->rules->len / sizeof(rule) + 1 >= reading->max ||
            (++n_steps % 256 == 0 && clock_now_ns() > reading->deadline_ns)) {
            r = -E2BIG;
            break;
        }
        if (dwarf_cfi_addrframe(reading->table, address, &frame) == 0)
            rule = read_rule(frame, reading->registers, &end);
        free(frame);
        add_rule(reading->rules, rule, segment->p_offset + at);
        n_misses = end > address ? 0 : n_misses + 1;
        if (end > address)
            at += end - address < segment->p_filesz - at ? end - address : segment->p_filesz - at;
        else
            at += n_misses < PADDING_MAX ? 1 : FUNCTION_ALIGNMENT - address % FUNCTION_ALIGNMENT;
    }
    add_rule(reading->rules, (struct rule){0}, segment->p_offset + at);
    return r;
}

int rules_read(const struct elf_file *file, size_t max, uint64_t deadline_ns, struct buf *rules)
{
    struct reading reading = {NULL, file->header.e_machine == EM_AARCH64 ? &arm64 : &x86_64, max, deadline_ns, rules};
    GElf_Phdr segment;
    int r = 0;

    if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (file->header.e_machine != EM_AARCH64 && file->header.e_machine != EM_X86_64))
        return -ENOENT;
    if (elf_file_section_size(file, ".eh_frame") > TABLE_BYTES_MAX ||
        elf_file_section_size(file, ".eh_frame_hdr") > TABLE_BYTES_MAX)
        return -E2BIG;
    reading.table = dwarf_getcfi_elf(file->elf);
    if (!reading.table)
        return -ENOENT;
    for (int i = 0; r == 0 && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset < INT32_MAX &&
            segment.p_filesz < INT32_MAX)
            r = read_segment(&reading, &segment);
    dwarf_cfi_end(reading.table);
    return r ?: rules->error;
}
