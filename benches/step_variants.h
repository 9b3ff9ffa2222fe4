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

/* The best that MPI offers: one message for each peer, and no barrier. A minimum rides in front. */
static inline void step_by_isend(stepper *s) {
    hand_buffers *b = &s->buffers;
    MPI_Request requests[2 * MAX_RANKS];
    MPI_Status statuses[2 * MAX_RANKS];
    int posted = 0, head = s->with_min;
    double least = offer(s);
    for (int rank = 0; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        uint64_t *out = b->outgoing + b->send_starts[rank];
        if (head) memcpy(out, &least, sizeof least);
        write_records(s, out + head);
    }
    for (int rank = 0; rank < bench.size; rank++)
        if (rank != bench.rank)
            MPI_Irecv(b->incoming + rank * b->capacity, b->capacity, MPI_UINT64_T, rank, 1,
                      MPI_COMM_WORLD, &requests[posted++]);
    for (int rank = 0; rank < bench.size; rank++)
        if (rank != bench.rank)
            MPI_Isend(b->outgoing + b->send_starts[rank], head + s->n * RECORD_WORDS, MPI_UINT64_T,
                      rank, 1, MPI_COMM_WORLD, &requests[posted++]);
    MPI_Waitall(posted, requests, statuses);
    for (int rank = 0, peer = 0, words; rank < bench.size; rank++) {
        if (rank == bench.rank) continue;
        const uint64_t *in = b->incoming + rank * b->capacity;
        double theirs = least;
        if (head) memcpy(&theirs, in, sizeof theirs);
        if (theirs < least) least = theirs;
        MPI_Get_count(&statuses[peer++], MPI_UINT64_T, &words);
        dispatch_records(in + head, (words - head) / RECORD_WORDS);
    }
    s->least = least;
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
    const char *table, *settings; /* the row is "TABLE/n"; the settings are the context's */
    int n, with_min;
    double target;
} step_row;

static inline void bench_step_row(step_row row) {
    char name[64];
    snprintf(name, sizeof name, "%s/%d", row.table, row.n);
    if (!bench_wants(name)) return;

    stepper isend = {.n = row.n, .with_min = row.with_min};
    stepper alltoallv = isend, ours = isend, limit = isend;
    isend.take_step = step_by_isend;
    isend.buffers = hand_buffers_open(1 + row.n * RECORD_WORDS);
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
        {"isend", BENCH_BASELINE, run_steps, &isend},
        {"alltoallv", BENCH_BASELINE, run_steps, &alltoallv},
        {"postillion", BENCH_POSTILLION, run_steps, &ours},
        {"limit", BENCH_LIMIT, limit.boxes.base ? run_steps : NULL, &limit},
    };
    bench_row(name, row.target, variants, 4);

    BENCH_OK(pst_postmaster_destroy(ours.postmaster));
    BENCH_OK(pst_context_destroy(context));
    mailboxes_close(&limit.boxes);
    hand_buffers_close(&alltoallv.buffers);
    hand_buffers_close(&isend.buffers);
}

#endif
