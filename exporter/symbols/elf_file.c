/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/elf_file.h"

#include <endian.h>
#include <errno.h>
#include <sys/param.h>

#include "exporter/base/util.h"

#define VERSION_HIDDEN 0x8000

/*
 * libelf reads a symbol table into memory whole, and any user's program can end up in a profile. A table larger than
 * this is ignored, as if the file were stripped.
 */
#define TABLE_BYTES_MAX (128 << 20)
#define SMALL_SECTION_BYTES_MAX 4096
#define NOTE_SECTIONS_MAX 32

int elf_file_open(int fd, struct elf_file *ret)
{
    struct elf_file file = {0};

    elf_version(EV_CURRENT);
    /* Read, not mapped: a file that shrinks meanwhile would end this process with SIGBUS. */
    file.elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!file.elf || !gelf_getehdr(file.elf, &file.header) ||
        (file.header.e_type != ET_EXEC && file.header.e_type != ET_DYN)) {
        elf_end(file.elf);
        return -ENOEXEC;
    }
    *ret = file;
    return 0;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->debug) {
        elf_end(file->debug);
        close(file->debug_fd);
    }
    file->elf = file->debug = NULL;
}

struct section {
    Elf_Data *data; /* NULL where the file has none of that type */
    size_t strings;
};

/* libelf would inflate compressed strings to any size that they claim. */
static bool is_too_large(Elf_Scn *section)
{
    GElf_Shdr header;

    return gelf_getshdr(section, &header) && (header.sh_size > TABLE_BYTES_MAX || header.sh_flags & SHF_COMPRESSED);
}

static struct section find_section(const struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type && !is_too_large(section) &&
            !is_too_large(elf_getscn(file->elf, header.sh_link)))
            return (struct section){elf_getdata(section, NULL), header.sh_link};
    return (struct section){0};
}

static bool file_offset(const struct elf_file *file, GElf_Addr address, uint64_t *ret)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && address - segment.p_vaddr < segment.p_filesz) {
            *ret = address - segment.p_vaddr + segment.p_offset;
            return true;
        }
    }
    return false;
}

static const char *version_name(const struct elf_file *file, const struct section *definitions, GElf_Versym number)
{
    GElf_Verdef definition;
    GElf_Verdaux name;

    if (number <= VER_NDX_GLOBAL)
        return NULL;
    for (size_t at = 0; gelf_getverdef(definitions->data, (int)at, &definition); at += definition.vd_next) {
        if (definition.vd_ndx == number && gelf_getverdaux(definitions->data, (int)(at + definition.vd_aux), &name))
            return elf_strptr(file->elf, definitions->strings, name.vda_name);
        if (definition.vd_next == 0 || at + definition.vd_next >= definitions->data->d_size)
            break;
    }
    return NULL;
}

/* The symbols are those of `file`. A debug file has no code, so the offsets are those in `program`. */
static void visit_table(const struct elf_file *program, const struct elf_file *file, GElf_Word type,
                        elf_function_visitor *visit, void *context)
{
    struct section table = find_section(file, type), definitions = find_section(file, SHT_GNU_verdef);
    Elf_Data *versions = type == SHT_DYNSYM ? find_section(file, SHT_GNU_versym).data : NULL;
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(table.data, i, &symbol); i++) {
        struct elf_function function = {.is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
                                        .size = symbol.st_size};
        GElf_Versym version;

        if (symbol.st_shndx == SHN_UNDEF || (GELF_ST_TYPE(symbol.st_info) != STT_FUNC && !function.is_ifunc))
            continue;
        function.name = elf_strptr(file->elf, table.strings, symbol.st_name);
        /* .symtab spells a versioned symbol as NAME@VERSION. Skip those, since .dynsym lists them too. */
        if (!function.name || strchr(function.name, '@') || !file_offset(program, symbol.st_value, &function.offset))
            continue;
        function.is_entry = symbol.st_value == program->header.e_entry;
        if (gelf_getversym(versions, i, &version)) {
            function.version = version_name(file, &definitions, version & ~VERSION_HIDDEN);
            function.is_old_version = version & VERSION_HIDDEN;
        }
        visit(context, &function);
    }
}

void elf_file_visit(const struct elf_file *file, elf_function_visitor *visit, void *context)
{
    visit_table(file, file, SHT_DYNSYM, visit, context);
    visit_table(file, file, SHT_SYMTAB, visit, context);
    if (file->debug)
        visit_table(file, &(struct elf_file){.elf = file->debug}, SHT_SYMTAB, visit, context);
}

static Elf_Scn *section_named(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) < 0 || is_too_large(elf_getscn(file->elf, names)))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found = gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;

        if (found && streq(found, name))
            return section;
    }
    return NULL;
}

static Elf_Data *read_small_section(Elf_Scn *section)
{
    GElf_Shdr header;
    Elf_Data *data =
        gelf_getshdr(section, &header) && header.sh_size <= SMALL_SECTION_BYTES_MAX ? elf_getdata(section, NULL) : NULL;

    return data && data->d_buf ? data : NULL;
}

static bool find_build_id(Elf_Data *notes, char ret[BUILD_ID_TEXT_LEN])
{
    size_t owner, id;
    GElf_Nhdr note;

    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &owner, &id)) > 0;) {
        const unsigned char *bytes = notes->d_buf;

        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
            memcmp(bytes + owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0 || note.n_descsz < 2 ||
            note.n_descsz > BUILD_ID_TEXT_LEN / 2)
            continue;
        for (size_t i = 0; i < note.n_descsz; i++)
            snprintf(ret + 2 * i, 3, "%02x", bytes[id + i]);
        return true;
    }
    return false;
}

bool elf_file_build_id(const struct elf_file *file, char ret[BUILD_ID_TEXT_LEN])
{
    GElf_Shdr header;
    size_t n = 0;

    for (Elf_Scn *section = NULL; n < NOTE_SECTIONS_MAX && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
            continue;
        if (find_build_id(read_small_section(section), ret))
            return true;
        n++;
    }
    return false;
}

/* The section holds a file name, padding to a multiple of four bytes, and a CRC-32. */
bool elf_file_debug_link(const struct elf_file *file, struct debug_link *ret)
{
    const Elf_Data *data = read_small_section(section_named(file, ".gnu_debuglink"));
    uint32_t checksum;

    if (!data)
        return false;

    const char *name = data->d_buf;
    size_t len = strnlen(name, data->d_size), checksum_at = roundup(len + 1, sizeof(checksum));
    if (len == 0 || len >= sizeof(ret->name) || checksum_at + sizeof(checksum) > data->d_size || strchr(name, '/'))
        return false;
    memcpy(ret->name, name, len + 1);
    memcpy(&checksum, name + checksum_at, sizeof(checksum));
    ret->checksum = file->header.e_ident[EI_DATA] == ELFDATA2MSB ? be32toh(checksum) : le32toh(checksum);
    return true;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
    return section_named(file, name);
}

bool elf_file_section_holds(const struct elf_file *file, const char *name, const char *text)
{
    const Elf_Data *data = elf_getdata(section_named(file, name), NULL);

    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static bool tables_mention(const struct elf_file *file, const char *name)
{
    const struct section tables[] = {find_section(file, SHT_DYNSYM), find_section(file, SHT_SYMTAB)};
    GElf_Sym symbol;

    for (const struct section *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
        for (int i = 0; gelf_getsym(table->data, i, &symbol); i++) {
            const char *found = elf_strptr(file->elf, table->strings, symbol.st_name);

            if (found && streq(found, name))
                return true;
        }
    }
    return false;
}

bool elf_file_mentions(const struct elf_file *file, const char *name)
{
    return tables_mention(file, name) || (file->debug && tables_mention(&(struct elf_file){.elf = file->debug}, name));
}
