// A structure of an extension that is newer than any registry, for a program to give to the fake layer.
#ifndef TESTS_VULKAN_FUTURE_FEATURES_H
#define TESTS_VULKAN_FUTURE_FEATURES_H

#define FUTURE_FEATURES_TYPE 1009999000

struct future_features {
    int type;
    void *next;
    char text[400];
};

#endif
