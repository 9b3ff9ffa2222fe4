/* What a simulator writes for itself when it has only MPI: records, a table of handlers, and the
 * usual exchange of counts and then data. */
#ifndef POSTILLION_BENCH_BY_HAND_H
#define POSTILLION_BENCH_BY_HAND_H

#include "harness.h"

#include <stdint.h>

enum { MAX_RANKS = 64, HANDLER = 3 };

typedef struct record {
    uint32_t handler, target;
    uint64_t value;
} record;

typedef struct hand_handler {
    uint64_t (*call)(void *user, uint64_t target, const void *data);
    void *user;
} hand_handler;

/* Not static, so the compiler cannot tell which function a record names, as in a real program. */
hand_handler hand_handlers[HANDLER + 1];

static inline uint64_t dispatch(const record *message) {
    const hand_handler *handler = &hand_handlers[message->handler];
    return handler->call(handler->user, message->target, &message->value);
}

/* The work of every handler, Postillion's too. */
static inline uint64_t absorb(void *sum, uint64_t target, const void *data) {
    uint64_t value;
    memcpy(&value, data, sizeof value);
    *(uint64_t *)sum += value + target;
    return 0;
}

/* Item i of a rank's step is first_value + i, so stale or misrouted data spoils the checksum. */
static inline uint64_t first_value(uint64_t step, int rank) {
    return step * 0x9e3779b97f4a7c15u + ((uint64_t)rank << 32);
}

/* The sum of the `n` values that `rank` makes in each step after `from`, up to `to`. */
static inline uint64_t sum_of_values(uint64_t from, uint64_t to, int rank, uint64_t n) {
    uint64_t sum = 0;
    for (uint64_t step = from + 1; step <= to; step++)
        sum += n * first_value(step, rank) + n * (n - 1) / 2;
    return sum;
}

/* Room for `capacity` 8-byte words to and from each rank. */
typedef struct hand_buffers {
    uint64_t *outgoing, *incoming;
    int capacity;
    int send_counts[MAX_RANKS], send_starts[MAX_RANKS];
    int receive_counts[MAX_RANKS], receive_starts[MAX_RANKS];
} hand_buffers;

static inline hand_buffers hand_buffers_open(int capacity) {
    hand_buffers buffers = {.capacity = capacity};
    size_t size = ((size_t)capacity * (size_t)bench.size * sizeof(uint64_t) / 64 + 1) * 64;
    BENCH_REQUIRE(bench.size <= MAX_RANKS);
    buffers.outgoing = aligned_alloc(64, size);
    buffers.incoming = aligned_alloc(64, size);
    BENCH_REQUIRE(buffers.outgoing && buffers.incoming);
    for (int rank = 0; rank < bench.size; rank++) buffers.send_starts[rank] = rank * capacity;
    return buffers;
}

static inline void hand_buffers_close(hand_buffers *buffers) {
    free(buffers->outgoing);
    free(buffers->incoming);
}

/* Lays what will be received end to end, and returns its length in words. */
static inline int place_received(hand_buffers *buffers) {
    int total = 0;
    for (int rank = 0; rank < bench.size; rank++) {
        buffers->receive_starts[rank] = total;
        total += buffers->receive_counts[rank];
    }
    return total;
}

/* Returns the number of words received. */
static inline int exchange_by_alltoallv(hand_buffers *b) {
    MPI_Alltoall(b->send_counts, 1, MPI_INT, b->receive_counts, 1, MPI_INT, MPI_COMM_WORLD);
    int total = place_received(b);
    MPI_Alltoallv(b->outgoing, b->send_counts, b->send_starts, MPI_UINT64_T, b->incoming,
                  b->receive_counts, b->receive_starts, MPI_UINT64_T, MPI_COMM_WORLD);
    return total;
}

#endif
