/* Looks at the file in which a context's ranks share memory. */
#ifndef POSTILLION_TESTS_NODE_FILE_H
#define POSTILLION_TESTS_NODE_FILE_H

#include "host.h"

#include <sys/stat.h>

/* The highest descriptor of a file in /dev/shm that never had a name, or -1. */
static inline int node_file(void) {
    char link[64], target[64];
    for (int descriptor = 1023; descriptor >= 0; descriptor--) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, target, sizeof target) > 10 && !strncmp(target, "/dev/shm/#", 10))
            return descriptor;
    }
    return -1;
}

/* The memory that it takes, for the whole node. */
static inline long long node_file_bytes(void) {
    struct stat file;
    CHECK(fstat(node_file(), &file) == 0);
    return 512LL * file.st_blocks;
}

/* How much of it this process has mapped. `inside`, if given, is set if it points into that. */
static inline long long node_file_mapped(const void *address, int *inside) {
    char line[512];
    long long total = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        void *from, *to;
        if (!strstr(line, "/dev/shm/#") || sscanf(line, "%p-%p", &from, &to) != 2) continue;
        total += (char *)to - (char *)from;
        if (inside && (uintptr_t)from <= (uintptr_t)address && (uintptr_t)address < (uintptr_t)to)
            *inside = 1;
    }
    fclose(maps);
    return total;
}

#endif
