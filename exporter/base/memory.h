/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Gives back what only the start needed: free heap, and the pages of code and constants that it touched, such as the
 * BPF objects and their loader. Any page that is used again comes back from the page cache.
 */
void memory_trim(void);
