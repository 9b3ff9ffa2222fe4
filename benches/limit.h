/* The limit of speed on one host: plain loads and stores on shared memory, with nothing checked. */
#ifndef POSTILLION_BENCH_LIMIT_H
#define POSTILLION_BENCH_LIMIT_H

#include "harness.h"

#include <stdatomic.h>
#include <stdint.h>

/* What one rank writes for another in a step. A small step shares a cache line with its flag. */
typedef struct mailbox {
    _Atomic uint32_t step;
    uint32_t count;
    double least;
    unsigned char bytes[];
} mailbox;

/* Two zeroed boxes for each ordered pair of ranks: one is read while the other is written. */
typedef struct mailboxes {
    MPI_Win window;
    unsigned char *base;
    size_t stride;
    int crowded; /* only the row with more ranks than cores has more than two */
} mailboxes;

/* Collective. Where MPI carries the traffic there are no boxes, and `base` is NULL. */
static inline mailboxes mailboxes_open(size_t capacity) {
    /* Processors fetch cache lines in pairs. */
    const size_t gap = 128;
    mailboxes boxes = {.stride = (sizeof(mailbox) + capacity + gap - 1) / gap * gap};
    if (bench.setting != BENCH_SHM) return boxes;
    boxes.crowded = bench.size > 2;
    size_t total = 2 * (size_t)(bench.size * bench.size) * boxes.stride + gap;
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(bench.rank == 0 ? (MPI_Aint)total : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                            &boxes.base, &boxes.window);
    MPI_Win_shared_query(boxes.window, 0, &size, &unit, &boxes.base);
    if (bench.rank == 0) memset(boxes.base, 0, total);
    boxes.base += -(uintptr_t)boxes.base % gap;
    MPI_Barrier(MPI_COMM_WORLD);
    return boxes;
}

static inline void mailboxes_close(mailboxes *boxes) {
    if (boxes->base) MPI_Win_free(&boxes->window);
}

static inline mailbox *mailbox_for(const mailboxes *boxes, int from, int to, uint64_t step) {
    size_t index = 2 * (size_t)(from * bench.size + to) + step % 2;
    return (mailbox *)(boxes->base + index * boxes->stride);
}

/* Steps count from 1, since 0 is what an unused flag holds. */
static inline void publish(_Atomic uint32_t *flag, uint64_t step) {
    atomic_store_explicit(flag, (uint32_t)step, memory_order_release);
}

static inline void await(const mailboxes *boxes, _Atomic uint32_t *flag, uint64_t step) {
    while (atomic_load_explicit(flag, memory_order_acquire) != (uint32_t)step)
        if (boxes->crowded) sched_yield();
}

#endif
