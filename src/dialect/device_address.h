// The properties of a device by which its sensors are found.
#ifndef DIALECT_DEVICE_ADDRESS_H
#define DIALECT_DEVICE_ADDRESS_H

#include <stdint.h>
#include <stdio.h>

#define PROPERTY_PCI_ADDRESS "pci_address" // such as 0000:c1:00.0; or c1:00.0, where the driver gives no domain
#define PROPERTY_UUID "uuid"

#define PCI_ADDRESS_SIZE 24
#define UUID_TEXT_SIZE 48

// As sysfs names it. All zeros are the host bridge, which a driver gives for "none", so the text is then empty.
static inline void pci_address_write(char text[PCI_ADDRESS_SIZE], uint32_t domain, uint32_t bus, uint32_t device,
                                     uint32_t function)
{
    text[0] = 0;
    if (domain || bus || device || function)
        snprintf(text, PCI_ADDRESS_SIZE, "%04x:%02x:%02x.%x", domain, bus & 0xff, device & 0x1f, function & 7);
}

// As nvidia-smi writes it, after a prefix such as "GPU-". Empty for all zeros.
static inline void uuid_write(char text[UUID_TEXT_SIZE], const char *prefix, const uint8_t bytes[16])
{
    int size = snprintf(text, UUID_TEXT_SIZE, "%.4s", prefix), any = 0;
    for (int i = 0; i < 16; i++) {
        size += snprintf(text + size, 4, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", bytes[i]);
        any |= bytes[i];
    }
    if (!any)
        text[0] = 0;
}

#endif
