// What record needs of the Vulkan back end, beyond its row in the table.
#ifndef BACKENDS_VULKAN_H
#define BACKENDS_VULKAN_H

#include <stdbool.h>

// Takes the value of --vulkan-timing, or NULL.
bool vulkan_choose_timing(const char *mode);

#endif
