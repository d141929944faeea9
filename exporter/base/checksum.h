/* SPDX-License-Identifier: MIT */
/* Reduces bytes to a number that tells them from others. It is not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `checksum` is that of the bytes so far, or 0 at the start. */
uint32_t checksum_add(uint32_t checksum, const void *data, size_t len);
