/* Each rank makes n spikes of 8 bytes a step, one at a time, for the other rank or for both.
 * The receiver reads them as arrays. */
#include "by_hand.h"
#include "limit.h"

#include <postillion.h>

typedef struct streamer {
    void (*take_step)(struct streamer *);
    int n, to_all;
    uint64_t step, sum;
    hand_buffers buffers;
    mailboxes boxes;
    pst_postmaster *postmaster;
    pst_stream *stream;
    pst_writer *writer;
} streamer;

static double run_streams(void *state, long iterations) {
    streamer *s = state;
    uint64_t from = s->step, n = (uint64_t)s->n;
    s->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        s->step++;
        s->take_step(s);
    }
    double seconds = MPI_Wtime() - start;
    uint64_t own = s->to_all ? sum_of_values(from, s->step, bench.rank, n) : 0;
    BENCH_REQUIRE(s->sum == own + sum_of_values(from, s->step, 1 - bench.rank, n));
    return seconds;
}

static void write_spikes(const streamer *s, void *memory) {
    uint64_t *spikes = memory, first = first_value(s->step, bench.rank);
    for (uint64_t i = 0, n = (uint64_t)s->n; i < n; i++) spikes[i] = first + i;
}

static void read_spikes(streamer *s, const void *memory, size_t count) {
    const uint64_t *spikes = memory;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += spikes[i];
    s->sum += sum;
}

static void step_by_alltoallv(streamer *s) {
    hand_buffers *b = &s->buffers;
    write_spikes(s, b->outgoing + b->send_starts[1 - bench.rank]);
    b->send_counts[1 - bench.rank] = s->n;
    read_spikes(s, b->incoming, (size_t)exchange_by_alltoallv(b));
}

static void step_by_allgatherv(streamer *s) {
    hand_buffers *b = &s->buffers;
    write_spikes(s, b->outgoing);
    MPI_Allgather(&s->n, 1, MPI_INT, b->receive_counts, 1, MPI_INT, MPI_COMM_WORLD);
    int total = place_received(b);
    MPI_Allgatherv(b->outgoing, s->n, MPI_UINT64_T, b->incoming, b->receive_counts,
                   b->receive_starts, MPI_UINT64_T, MPI_COMM_WORLD);
    read_spikes(s, b->incoming, (size_t)total);
}

static void step_at_the_limit(streamer *s) {
    mailbox *out = mailbox_for(&s->boxes, bench.rank, 1 - bench.rank, s->step);
    mailbox *in = mailbox_for(&s->boxes, 1 - bench.rank, bench.rank, s->step);
    write_spikes(s, out->bytes);
    out->count = (uint32_t)s->n;
    publish(&out->step, s->step);
    if (s->to_all) read_spikes(s, out->bytes, out->count);
    await(&s->boxes, &in->step, s->step);
    read_spikes(s, in->bytes, in->count);
}

static void exchange_and_read(streamer *s) {
    const pst_batch *batches;
    size_t count;
    BENCH_OK(pst_exchange(s->postmaster));
    BENCH_OK(pst_stream_read(s->stream, &batches, &count));
    for (size_t i = 0; i < count; i++) read_spikes(s, batches[i].items, batches[i].count);
}

static void step_by_pushing(streamer *s) {
    pst_writer *writer = s->writer;
    uint64_t first = first_value(s->step, bench.rank);
    for (uint64_t i = 0, n = (uint64_t)s->n; i < n; i++) {
        uint64_t spike = first + i;
        BENCH_OK(pst_push(writer, &spike, sizeof spike));
    }
    exchange_and_read(s);
}

static void step_in_bulk(streamer *s) {
    void *spikes;
    BENCH_OK(pst_push_reserve(s->writer, (size_t)s->n, &spikes));
    write_spikes(s, spikes);
    exchange_and_read(s);
}

static void bench_stream_row(int to_all, int n, double target) {
    char name[64];
    snprintf(name, sizeof name, "%s/%d", to_all ? "broadcast spikes" : "streams", n);
    if (!bench_wants(name)) return;

    streamer by_hand = {.n = n, .to_all = to_all}, pushed = by_hand, limit = by_hand;
    by_hand.take_step = to_all ? step_by_allgatherv : step_by_alltoallv;
    by_hand.buffers = hand_buffers_open(n);
    limit.take_step = step_at_the_limit;
    limit.boxes = mailboxes_open((size_t)n * sizeof(uint64_t));
    pst_context *context;
    pst_lane *lane;
    pushed.take_step = step_by_pushing;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    BENCH_OK(pst_postmaster_create(context, &pushed.postmaster));
    BENCH_OK(pst_lane_open(pushed.postmaster, 0, &lane));
    BENCH_OK(pst_stream_open(pushed.postmaster, 0, sizeof(uint64_t), &pushed.stream));
    BENCH_OK(pst_writer_open(pushed.stream, lane, to_all ? PST_ALL_RANKS : 1 - bench.rank,
                             &pushed.writer));
    streamer bulk = pushed;
    bulk.take_step = step_in_bulk;

    const bench_variant variants[] = {
        {to_all ? "allgatherv" : "alltoallv", BENCH_BASELINE, run_streams, &by_hand},
        {"postillion", BENCH_POSTILLION, run_streams, &pushed},
        {"bulk", BENCH_ASIDE, run_streams, &bulk},
        {"limit", BENCH_LIMIT, limit.boxes.base ? run_streams : NULL, &limit},
    };
    bench_row(name, bench.hosts > 1 ? 0 : target, variants, 4);

    BENCH_OK(pst_postmaster_destroy(pushed.postmaster));
    BENCH_OK(pst_context_destroy(context));
    mailboxes_close(&limit.boxes);
    hand_buffers_close(&by_hand.buffers);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    bench_stream_row(0, 1024, 1.3);
    bench_stream_row(0, 100000, 1.3);
    bench_stream_row(1, 16, 1);
    bench_stream_row(1, 1024, 1);
    bench_stream_row(1, 100000, 1);
    MPI_Finalize();
    return 0;
}
