/* What the channel tests share. Rank 0 sends and rank 1 receives, unless a case says otherwise. */
#ifndef POSTILLION_TESTS_PARTITIONED_COMMON_H
#define POSTILLION_TESTS_PARTITIONED_COMMON_H

#include <postillion.h>
#include <sched.h>

#include "check.h"

static pst_context *context;
static int rank, size;

/* Blocks in MPI alone, as a host would, but yields so that the tests stay quick on few cores. */
static inline void meet(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) sched_yield();
}

#define RUN(name) (check_case = #name, name(), meet())

static inline void open_job(int level, const char *settings) {
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    CHECK_THAT(provided, >=, level);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, settings, &context));
    rank = pst_rank(context);
    size = pst_size(context);
}

static inline int close_job(void) {
    CHECK_OK(pst_context_destroy(context));
    return MPI_Finalize();
}

/* A channel of ints with its buffer. Every element of every round has a value of its own. */
typedef struct side {
    pst_channel *channel;
    unsigned *data;
    int sends, partitions;
    size_t count;
    unsigned round, salt;
} side;

static inline side open_side(int sends, int peer, int tag, int partitions, size_t count) {
    side made = {NULL, calloc(partitions * count + 1, sizeof(unsigned)), sends, partitions, count, 0,
                 (unsigned)tag};
    CHECK(made.data);
    CHECK_OK(sends ? pst_psend_init(context, made.data, partitions, (int64_t)count, MPI_UNSIGNED,
                                    peer, tag, &made.channel)
                   : pst_precv_init(context, made.data, partitions, (int64_t)count, MPI_UNSIGNED,
                                    peer, tag, &made.channel));
    return made;
}

static inline side open_pair(int partitions, size_t count) {
    return open_side(rank == 0, 1 - rank, 5, partitions, count);
}

static inline void close_side(side *end) {
    CHECK_OK(pst_channel_destroy(end->channel));
    free(end->data);
}

static inline unsigned value_at(const side *end, size_t index) {
    return (unsigned)index * 2654435761u + end->round * 40503u + end->salt * 977u + 1;
}

static inline void start(side *end) {
    CHECK_OK(pst_start(end->channel));
    end->round++;
}

static inline void fill(const side *end, int partition) {
    for (size_t i = partition * end->count; i < (partition + 1) * end->count; i++)
        end->data[i] = value_at(end, i);
}

static inline void verify(const side *end, int partition) {
    for (size_t i = partition * end->count; i < (partition + 1) * end->count; i++)
        CHECK_EQUAL(end->data[i], value_at(end, i));
}

static inline void ready(const side *end, int partition) {
    fill(end, partition);
    CHECK_OK(pst_pready(end->channel, partition));
}

/* Starts a round, and at a sender marks all of it. */
static inline void launch(side *end) {
    start(end);
    for (int p = 0; end->sends && p < end->partitions; p++) ready(end, p);
}

static inline void finish(const side *end) {
    CHECK_OK(pst_wait(end->channel));
    for (int p = 0; !end->sends && p < end->partitions; p++) verify(end, p);
}

static inline void one_round(side *end) {
    launch(end);
    finish(end);
}

static inline int has_arrived(const side *end, int partition) {
    int arrived;
    CHECK_OK(pst_parrived(end->channel, partition, &arrived));
    return arrived;
}

static inline void await_partition(const side *end, int partition) {
    while (!has_arrived(end, partition)) continue;
    verify(end, partition);
}

static inline int is_done(const side *end) {
    int done;
    CHECK_OK(pst_test(end->channel, &done));
    return done;
}

#endif
