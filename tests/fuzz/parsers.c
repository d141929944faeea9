/* SPDX-License-Identifier: MIT */
/* libFuzzer targets for every parser of ours. FUZZ_TARGET names one; each gets its input as a C string too. */
#include <assert.h>
#include <sys/mman.h>

#include "exporter/base/util.h"
#include "exporter/cgroup/aliases.h"
#include "exporter/cgroup/kubelet.h"
#include "exporter/cgroup/layout.h"
#include "exporter/collectors/hardirq/irq_name.h"
#include "exporter/collectors/stacks/rules.h"
#include "exporter/commands/command_line.h"
#include "exporter/http/negotiate.h"
#include "exporter/http/web/config.h"
#include "exporter/symbols/elf_file.h"
#include "exporter/symbols/kallsyms.h"
#include "exporter/symbols/perf_map.h"
#include "exporter/symbols/processes.h"
#include "metrics/text.h"

static void fuzz_accept(char *text, size_t len)
{
    assert(negotiate_format(text) < N_FORMATS);
    negotiate_gzip(text);
}

/* One argument a line. */
static void fuzz_flags(char *text, size_t len)
{
    char *argv[16] = {text}, *rest;
    struct options options;
    struct error error = {""};
    int argc = 1;

    for (char *word = strtok_r(text, "\n", &rest); word && argc < 16; word = strtok_r(NULL, "\n", &rest))
        argv[argc++] = word;
    assert(command_line_parse(argc, argv, &options, &error) == 0 || error.text[0]);
}

/* A path, or a link's name and on the next line its target. */
static void fuzz_cgroup(char *text, size_t len)
{
    struct cgroup_layout layouts[2];
    struct kubelet_link link;
    char *second = strchr(text, '\n');

    if (second)
        *second++ = '\0';
    kubelet_parse_link(text, second ? second : "", &link);
    if (text[0] == '/') {
        cgroup_layout_of(text, NULL, &layouts[0]);
        cgroup_layout_of(text, &layouts[0], &layouts[1]);
        assert(strlen(layouts[1].container_id) % 64 == 0);
    }
    irq_name_merge_queues(text);
}

static void fuzz_aliases(char *text, size_t len)
{
    struct aliases aliases = {0};
    struct error error = {""};

    buf_put(&aliases.table.text, text, len);
    buf_string(&aliases.table.text);
    if (len > 0 && alias_table_parse(&aliases.table, &error) == 0)
        assert(!strpbrk(aliases_find(&aliases, "/a", "abababababab"), "\r\n\t"));
    else
        assert(len == 0 || error.text[0]);
    aliases_close(&aliases);
}

static void take_symbol(void *context, const struct kernel_symbol *symbol)
{
    assert(strlen(symbol->name) > 0 && !strchr(symbol->module ? symbol->module : symbol->name, '\n'));
}

static void fuzz_kallsyms(char *text, size_t len)
{
    FILE *stream = fmemopen(text, len + 1, "r");

    kallsyms_visit_stream(stream, take_symbol, NULL);
    fclose(stream);
}

static void fuzz_maps(char *text, size_t len)
{
    struct maps_line line;

    assert(!maps_line_parse(text, &line) || (line.path > text && line.path <= text + len));
}

static void take_compiled_code(void *context, uint64_t start, uint64_t size, const char *name)
{
    assert(name[0] != '\0' && !strchr(name, '\n'));
}

static void fuzz_perf_map(char *text, size_t len)
{
    FILE *stream = fmemopen(text, len + 1, "r");

    perf_map_visit(stream, take_compiled_code, NULL);
    fclose(stream);
}

/* Time is the sandbox's concern. */
static bool has_little_code(const struct elf_file *file)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_filesz > 1 << 16)
            return false;
    return true;
}

/* The probe's search needs the rules in order, whatever the file says. */
static void fuzz_unwind_rules(char *text, size_t len)
{
    AUTO_CLOSE int fd = memfd_create("elf", 0);
    AUTO_FREE struct rule_list *list = calloc(1, sizeof(*list) + 1000 * sizeof(struct rule));
    struct elf_file file;

    if (!list || write(fd, text, len) != (ssize_t)len || elf_file_open(fd, &file) < 0)
        return;
    list->max = 1000;
    if (has_little_code(&file))
        rules_read(&file, list);
    elf_file_close(&file);
    for (size_t i = 1; i < list->n; i++)
        assert(list->rules[i].offset >= list->rules[i - 1].offset && list->end_offset >= list->rules[i].offset);
}

static void take_function(void *context, const struct elf_function *function)
{
    assert(!strchr(function->name, '@'));
}

static void fuzz_elf(char *text, size_t len)
{
    AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
    char build_id[BUILD_ID_TEXT_LEN];
    struct debug_link link;
    struct elf_file file;

    if (write(fd, text, len) != (ssize_t)len || elf_file_open(fd, &file) < 0)
        return;
    assert(!elf_file_build_id(&file, build_id) || strspn(build_id, "0123456789abcdef") == strlen(build_id));
    assert(!elf_file_debug_link(&file, &link) || (link.name[0] && !strchr(link.name, '/')));
    elf_file_visit(&file, take_function, NULL);
    elf_file_mentions(&file, "main");
    elf_file_close(&file);
}

static void fuzz_web_config(char *text, size_t len)
{
    struct web_config config;
    struct error error = {""};

    assert(web_config_parse(text, len, &config, &error) == 0 || error.text[0]);
    web_config_free(&config);
}

/* Cleaned text has no control character, and cleaning changes nothing else in it but U+FFFD. */
static void fuzz_text(char *text, size_t len)
{
    AUTO_BUF once = {0};
    AUTO_BUF twice = {0};

    text_put_clean(&once, text);
    text_put_clean(&twice, buf_string(&once));
    for (size_t i = 0; i < once.len; i++)
        assert((unsigned char)once.data[i] >= ' ');
    assert(strstr(buf_string(&once), "\xef\xbf\xbd") || (streq(buf_string(&once), text) && twice.len == once.len));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct {
        const char *name;
        void (*run)(char *text, size_t len);
    } targets[] = {{"accept", fuzz_accept},
                   {"flags", fuzz_flags},
                   {"cgroup", fuzz_cgroup},
                   {"kallsyms", fuzz_kallsyms},
                   {"maps", fuzz_maps},
                   {"web_config", fuzz_web_config},
                   {"text", fuzz_text},
                   {"aliases", fuzz_aliases},
                   {"perf_map", fuzz_perf_map},
                   {"unwind_rules", fuzz_unwind_rules},
                   {"elf", fuzz_elf}};
    const char *name = getenv("FUZZ_TARGET");
    AUTO_FREE char *text = calloc(1, len + 1);
    size_t i = 0;

    while (i < ARRAY_SIZE(targets) && !(name && streq(name, targets[i].name)))
        i++;
    assert(i < ARRAY_SIZE(targets) && text);
    targets[i].run(memcpy(text, data, len), len);
    return 0;
}
