/* SPDX-License-Identifier: MIT */
#include "exporter/base/checksum.h"

#include <zlib.h>

uint32_t checksum_add(uint32_t checksum, const void *data, size_t len)
{
    return (uint32_t)crc32_z(checksum, data, len);
}
