/* SPDX-License-Identifier: MIT */
/* Lists the functions and sections of an ELF file, through libelf. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* An executable or shared library. It borrows the file descriptor. */
struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    Elf *debug;   /* its separate debug file (debug_file.h), or NULL */
    int debug_fd; /* owned, while there is one */
};

#define BUILD_ID_TEXT_LEN 129

struct debug_link {
    char name[256]; /* has no slash */
    uint32_t checksum;
};

/* Its strings last until the file is closed. */
struct elf_function {
    const char *name;
    const char *version;   /* NULL without one */
    bool is_old_version;   /* kept only for programs that were linked against it */
    bool is_ifunc;         /* picks the real code at load time */
    bool is_entry;         /* where the program starts */
    uint64_t offset, size; /* in the file */
};

typedef void elf_function_visitor(void *context, const struct elf_function *function);

/* Returns 0, or -ENOEXEC for anything else than an executable or a shared library. */
int elf_file_open(int fd, struct elf_file *ret);
void elf_file_close(struct elf_file *file);

/* Visits the functions that the file defines, in both symbol tables and its debug file, so most of them twice. */
void elf_file_visit(const struct elf_file *file, elf_function_visitor *visit, void *context);

/* In hexadecimal. Each returns false, and leaves `ret` alone, if the file has none or a malformed one. */
bool elf_file_build_id(const struct elf_file *file, char ret[BUILD_ID_TEXT_LEN]);
bool elf_file_debug_link(const struct elf_file *file, struct debug_link *ret);

bool elf_file_has_section(const struct elf_file *file, const char *name);

bool elf_file_section_holds(const struct elf_file *file, const char *name, const char *text);

/* Whether the file defines or imports a symbol. */
bool elf_file_mentions(const struct elf_file *file, const char *name);
