/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Counts inter-processor interrupts. The tracepoints fire on the sender, which adds to the receiving CPU's row. */
#include "bpf/abi/ipi.h"
#include "bpf/object.h"

CONFIG(struct ipi_config);
SHARED_ARRAY(cpus, struct ipi_cpu);

static __always_inline void count(__u32 target)
{
    struct ipi_cpu *cpu = array_at(&cpus, target);

    if (cpu)
        ATOMIC_ADD(cpu->sent_to, 1);
}

SEC("tp_btf/ipi_send_cpu")
int ipi_send_cpu(const __u64 *args)
{
    if (is_measuring())
        count((__u32)args[0]);
    return 0;
}

/* Global, so that the verifier walks the loop once and not for each word. */
__noinline int count_word(__u32 first_cpu, __u64 word)
{
#pragma nounroll
    for (__u32 bit = 0; bit < 64 && word != 0; bit++, word >>= 1) {
        if (word & 1)
            count(first_cpu + bit);
        OPAQUE(word);
    }
    return 0;
}

SEC("tp_btf/ipi_send_cpumask")
int ipi_send_cpumask(const __u64 *args)
{
    const __u64 *mask = (void *)args[0];

    if (!is_measuring())
        return 0;
#pragma nounroll
    for (__u32 i = 0; i < config.mask_words; i++) {
        __u64 word = 0;

        bpf_probe_read_kernel(&word, sizeof(word), mask + i);
        count_word(i * 64, word);
    }
    return 0;
}
