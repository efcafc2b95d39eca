// unique_names COUNT: ranges that each have a name of their own, as a server gives its requests.
#include <gpuline/annotate.h>

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words)
{
    long ranges = count > 1 ? strtol(words[1], NULL, 10) : 0;
    for (long i = 0; i < ranges; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", i);
        gpuline_range_begin(name);
        gpuline_range_end();
    }
    return 0;
}
