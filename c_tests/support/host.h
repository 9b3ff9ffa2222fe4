/* What a test does as the host, without the library: its own MPI calls, pauses and measurements. */
#ifndef POSTILLION_TESTS_HOST_H
#define POSTILLION_TESTS_HOST_H

#include "check.h"

#include <sched.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static inline void pause_for(double seconds) {
    struct timespec span = {(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
    while (nanosleep(&span, &span) != 0) continue;
}

/* As MPI_Wait, but yields, since MPICH's own waits take a time slice when cores are shared. */
static inline void host_wait(MPI_Request *request) {
    for (int done = 0; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done;) sched_yield();
}

static inline long long host_reduce(long long value, MPI_Op op) {
    long long result;
    MPI_Request request;
    MPI_Iallreduce(&value, &result, 1, MPI_LONG_LONG, op, MPI_COMM_WORLD, &request);
    host_wait(&request);
    return result;
}

static inline void host_barrier(void) { host_reduce(0, MPI_SUM); }

static inline void host_signal(int to) { MPI_Send(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD); }

/* Takes a signal, if one has come. */
static inline int host_signalled(int from) {
    int found;
    MPI_Iprobe(from, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (found) MPI_Recv(NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return found;
}

static inline void host_await(int from) {
    while (!host_signalled(from)) sched_yield();
}

/* The number after `field` in a file of /proc. */
static inline long long proc_number(const char *file_name, const char *field) {
    char line[256];
    long long number = -1;
    FILE *file = fopen(file_name, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, field, strlen(field))) number = atoll(line + strlen(field));
    fclose(file);
    CHECK(number >= 0);
    return number;
}

static inline long long resident_bytes(void) {
    return 1024 * proc_number("/proc/self/smaps_rollup", "Rss:");
}

/* Diverts stdout or stderr to a file, until capture_end. */
typedef struct capture {
    int descriptor, saved;
    FILE *file;
} capture;

static inline capture capture_begin(int descriptor) {
    capture diverted = {descriptor, dup(descriptor), tmpfile()};
    fflush(NULL);
    CHECK(diverted.file && dup2(fileno(diverted.file), descriptor) == descriptor);
    return diverted;
}

/* Returns what was written, which is valid until the next call. */
static inline const char *capture_end(capture diverted) {
    static char text[1 << 16];
    fflush(NULL);
    CHECK(dup2(diverted.saved, diverted.descriptor) == diverted.descriptor);
    close(diverted.saved);
    rewind(diverted.file);
    text[fread(text, 1, sizeof text - 1, diverted.file)] = 0;
    fclose(diverted.file);
    return text;
}

/* One step of SplitMix64. */
static inline uint64_t random_word(uint64_t *state) {
    uint64_t word = *state += 0x9e3779b97f4a7c15u;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9u;
    word = (word ^ word >> 27) * 0x94d049bb133111ebu;
    return word ^ word >> 31;
}

/* A hash that depends on the order of what is mixed in. */
static inline uint64_t mix(uint64_t hash, uint64_t value) {
    hash = hash * 31 + value;
    return random_word(&hash);
}

/* Bytes that depend on the seed, and on their place however far into the payload it is. */
static inline void fill_pattern(void *data, size_t size, uint64_t seed) {
    uint64_t word = random_word(&seed);
    size_t at = 0;
    for (; at + 8 <= size; at += 8, word += seed | 1) memcpy((char *)data + at, &word, 8);
    if (at < size) memcpy((char *)data + at, &word, size - at);
}

static inline int has_pattern(const void *data, size_t size, uint64_t seed) {
    uint64_t word = random_word(&seed);
    size_t at = 0;
    for (; at + 8 <= size; at += 8, word += seed | 1)
        if (memcmp((const char *)data + at, &word, 8)) return 0;
    return at == size || !memcmp((const char *)data + at, &word, size - at);
}

#endif
