/* One step, four ways: every rank sends every other n messages of 8 bytes, each with its own
 * handler call, and perhaps all agree on a minimum. */
#ifndef POSTILLION_BENCH_STEP_VARIANTS_H
#define POSTILLION_BENCH_STEP_VARIANTS_H

#include "by_hand.h"
#include "limit.h"

#include <postillion.h>

enum { RECORD_WORDS = sizeof(record) / sizeof(uint64_t) };

typedef struct stepper {
    void (*take_step)(struct stepper *);
    int n, with_min;
    uint64_t step, sum;
    double least;
    hand_buffers buffers;
    MPI_Request receives[MAX_RANKS];
    mailboxes boxes;
    pst_postmaster *postmaster;
} stepper;

/* Each rank in turn offers the least value, which is the step's number. */
static inline double offer(const stepper *s) {
    return (double)(s->step + (s->step + (uint64_t)bench.rank) % 2);
}

static inline double run_steps(void *state, long iterations) {
    stepper *s = state;
    uint64_t from = s->step, n = (uint64_t)s->n, expected = 0;
    hand_handlers[HANDLER] = (hand_handler){absorb, &s->sum};
    s->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        s->step++;
        s->take_step(s);
        BENCH_REQUIRE(!s->with_min || s->least == (double)s->step);
    }
    double seconds = MPI_Wtime() - start;
    for (int rank = 0; rank < bench.size; rank++)
        if (rank != bench.rank)
            expected += sum_of_values(from, s->step, rank, n) + (s->step - from) * (n * (n - 1) / 2);
    BENCH_REQUIRE(s->sum == expected);
    return seconds;
}

static inline void write_records(const stepper *s, void *memory) {
    record *records = memory;
    uint64_t first = first_value(s->step, bench.rank);
    for (uint32_t i = 0, n = (uint32_t)s->n; i < n; i++)
        records[i] = (record){HANDLER, i, first + i};
}

static inline void dispatch_records(const void *memory, int count) {
    const record *records = memory;
    for (int i = 0; i < count; i++) dispatch(&records[i]);
}

static inline void pack(stepper *s) {
    hand_buffers *b = &s->buffers;
    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        write_records(s, b->outgoing + b->send_starts[rank]);
        b->send_counts[rank] = s->n * RECORD_WORDS;
    }
}

static inline void reduce_by_hand(stepper *s) {
    double mine = offer(s);
    if (s->with_min) MPI_Allreduce(&mine, &s->least, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
}

static inline void step_by_alltoallv(stepper *s) {
    pack(s);
    dispatch_records(s->buffers.incoming, exchange_by_alltoallv(&s->buffers) / RECORD_WORDS);
    reduce_by_hand(s);
}

static inline void post_receive(stepper *s, int rank) {
    MPI_Irecv(s->buffers.incoming + rank * s->buffers.capacity, s->buffers.capacity, MPI_UINT64_T,
              rank, 1, MPI_COMM_WORLD, &s->receives[rank]);
}

/* The protocol of MOOSE's PostMaster: standing receives, Isend, Test, Barrier. */
static inline void step_by_barrier(stepper *s) {
    hand_buffers *b = &s->buffers;
    MPI_Request sends[MAX_RANKS];
    MPI_Status statuses[MAX_RANKS];
    int sources[MAX_RANKS], sent = 0;
    pack(s);
    for (int rank = 0; rank < bench.size; rank++)
        if (rank != bench.rank)
            MPI_Isend(b->outgoing + b->send_starts[rank], b->send_counts[rank], MPI_UINT64_T, rank,
                      1, MPI_COMM_WORLD, &sends[sent++]);
    for (int received = 0, done, words; received < sent; received += done) {
        MPI_Testsome(bench.size, s->receives, &done, sources, statuses);
        for (int i = 0; i < done; i++) {
            MPI_Get_count(&statuses[i], MPI_UINT64_T, &words);
            dispatch_records(b->incoming + sources[i] * b->capacity, words / RECORD_WORDS);
            post_receive(s, sources[i]);
        }
    }
    MPI_Waitall(sent, sends, statuses);
    MPI_Barrier(MPI_COMM_WORLD);
    reduce_by_hand(s);
}

static inline void step_at_the_limit(stepper *s) {
    double least = offer(s);
    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        mailbox *box = mailbox_for(&s->boxes, bench.rank, rank, s->step);
        write_records(s, box->bytes);
        box->count = (uint32_t)s->n;
        box->least = least;
        publish(&box->step, s->step);
    }
    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        mailbox *box = mailbox_for(&s->boxes, rank, bench.rank, s->step);
        await(&s->boxes, &box->step, s->step);
        dispatch_records(box->bytes, (int)box->count);
        if (box->least < least) least = box->least;
    }
    s->least = least;
}

static inline int absorb_message(void *sum, const pst_message *message) {
    return (int)absorb(sum, message->target, message->data);
}

static inline void step_by_postillion(stepper *s) {
    pst_postmaster *postmaster = s->postmaster;
    uint64_t first = first_value(s->step, bench.rank), n = (uint64_t)s->n;
    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        for (uint64_t i = 0; i < n; i++) {
            uint64_t value = first + i;
            BENCH_OK(pst_send(postmaster, rank, HANDLER, i, &value, sizeof value));
        }
    }
    if (s->with_min) BENCH_OK(pst_reduce_double(postmaster, 0, PST_OP_MIN, offer(s)));
    BENCH_OK(pst_exchange(postmaster));
    if (s->with_min) BENCH_OK(pst_reduced_double(postmaster, 0, &s->least));
}

typedef struct step_row {
    const char *table, *settings;
    int n, with_min;
    double target;
    int over_mpi; /* then the target is against the barrier protocol, and there is no limit */
} step_row;

static inline void bench_step_row(step_row row) {
    char name[64];
    snprintf(name, sizeof name, "%s/%d", row.table, row.n);
    if (!bench_wants(name)) return;

    stepper barrier = {.n = row.n, .with_min = row.with_min};
    stepper alltoallv = barrier, ours = barrier, limit = barrier;
    barrier.take_step = step_by_barrier;
    barrier.buffers = hand_buffers_open(row.n * RECORD_WORDS);
    barrier.receives[bench.rank] = MPI_REQUEST_NULL;
    for (int rank = 0; rank < bench.size; rank++)
        if (rank != bench.rank) post_receive(&barrier, rank);
    alltoallv.take_step = step_by_alltoallv;
    alltoallv.buffers = hand_buffers_open(row.n * RECORD_WORDS);
    limit.take_step = step_at_the_limit;
    limit.boxes = mailboxes_open((size_t)row.n * sizeof(record));
    pst_context *context;
    ours.take_step = step_by_postillion;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, row.settings, &context));
    BENCH_OK(pst_postmaster_create(context, &ours.postmaster));
    BENCH_OK(pst_on_message(ours.postmaster, HANDLER, absorb_message, &ours.sum));

    const bench_variant variants[] = {
        {"barrier", BENCH_BASELINE, run_steps, &barrier},
        {"alltoallv", row.over_mpi ? BENCH_ASIDE : BENCH_BASELINE, run_steps, &alltoallv},
        {"postillion", BENCH_POSTILLION, run_steps, &ours},
        {"limit", BENCH_LIMIT, limit.boxes.base && !row.over_mpi ? run_steps : NULL, &limit},
    };
    bench_row(name, row.target, variants, 4);

    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        MPI_Cancel(&barrier.receives[rank]);
        MPI_Wait(&barrier.receives[rank], MPI_STATUS_IGNORE);
    }
    BENCH_OK(pst_postmaster_destroy(ours.postmaster));
    BENCH_OK(pst_context_destroy(context));
    mailboxes_close(&limit.boxes);
    hand_buffers_close(&alltoallv.buffers);
    hand_buffers_close(&barrier.buffers);
}

#endif
