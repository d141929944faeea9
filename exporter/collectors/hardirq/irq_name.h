/* SPDX-License-Identifier: MIT */
/* Merges the interrupt names of a multi-queue device, so that the device has one series. */
#pragma once

/* Removes the queue's number from a handler's name, in place: nvme0q3 becomes nvme0. */
void irq_name_merge_queues(char *name);
