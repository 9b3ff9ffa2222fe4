/* Threads times ranks: many lanes, each with a writer for each rank, and one item in each or none.
 * By hand each has a list, and the lists for a rank are merged into its block of one MPI_Alltoall.
 * One thread fills them all, so that the rows show what the exchange costs. */
#include "harness.h"

#include <postillion.h>
#include <stdint.h>

enum { LIST_ROOM = 4, RANKS = 2 };

typedef struct list {
    uint64_t *items;
    size_t count;
} list;

typedef struct crowd {
    /* `items` for each writer, 0 or 1. The writers are in order of lane, stream and rank. */
    int lanes, streams, writers, items;
    uint64_t step;
    list *lists;
    uint64_t *outgoing, *incoming, sum;
    pst_postmaster *postmaster;
    pst_stream **stream;
    pst_writer **writer;
    pst_lane **lane;
} crowd;

static void check_sum(const crowd *c, uint64_t from) {
    uint64_t steps = (c->step * (c->step + 1) - from * (from + 1)) / 2;
    BENCH_REQUIRE(c->sum == steps * (uint64_t)(c->writers * c->items));
}

static double run_by_hand(void *state, long iterations) {
    crowd *c = state;
    const uint64_t from = c->step;
    const int writers = c->writers, block = 1 + writers / RANKS * c->items;
    c->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        const uint64_t item = ++c->step;
        for (int w = 0; c->items && w < writers; w++) {
            list *own = &c->lists[w];
            BENCH_REQUIRE(own->count < LIST_ROOM);
            own->items[own->count++] = item;
        }
        for (int rank = 0; rank < RANKS; rank++) {
            uint64_t *out = c->outgoing + rank * block, count = 0;
            for (int w = rank; w < writers; w += RANKS) {
                list *own = &c->lists[w];
                for (size_t at = 0, end = own->count; at < end; at++) out[++count] = own->items[at];
                own->count = 0;
            }
            out[0] = count;
        }
        MPI_Alltoall(c->outgoing, block, MPI_UINT64_T, c->incoming, block, MPI_UINT64_T, MPI_COMM_WORLD);
        uint64_t sum = 0;
        for (const uint64_t *in = c->incoming; in < c->incoming + RANKS * block; in += block)
            for (uint64_t at = 1; at <= in[0]; at++) sum += in[at];
        c->sum += sum;
    }
    double seconds = MPI_Wtime() - start;
    check_sum(c, from);
    return seconds;
}

static double run_writers(void *state, long iterations) {
    crowd *c = state;
    const uint64_t from = c->step;
    const int writers = c->writers;
    c->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        const uint64_t item = ++c->step;
        for (int w = 0; c->items && w < writers; w++) BENCH_OK(pst_push(c->writer[w], &item, sizeof item));
        BENCH_OK(pst_exchange(c->postmaster));
        uint64_t sum = 0;
        for (int s = 0; s < c->streams; s++) {
            const pst_batch *batches;
            size_t count;
            BENCH_OK(pst_stream_read(c->stream[s], &batches, &count));
            for (size_t b = 0; b < count; b++)
                for (size_t at = 0; at < batches[b].count; at++) sum += ((const uint64_t *)batches[b].items)[at];
        }
        c->sum += sum;
    }
    double seconds = MPI_Wtime() - start;
    check_sum(c, from);
    return seconds;
}

static int add_payload(void *sum, const pst_message *message) {
    *(uint64_t *)sum += *(const uint64_t *)message->data;
    return 0;
}

static double run_messages(void *state, long iterations) {
    crowd *c = state;
    const uint64_t from = c->step;
    c->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        const uint64_t item = ++c->step;
        for (int w = 0; c->items && w < c->writers; w++)
            BENCH_OK(pst_lane_send(c->lane[w / RANKS / c->streams], w % RANKS, 0, 0, &item, sizeof item));
        BENCH_OK(pst_exchange(c->postmaster));
    }
    double seconds = MPI_Wtime() - start;
    check_sum(c, from);
    return seconds;
}

static void *zeros(int count, size_t size) {
    void *memory = calloc((size_t)count, size);
    BENCH_REQUIRE(memory);
    return memory;
}

static void open_writers(crowd *c, pst_context *context) {
    BENCH_OK(pst_postmaster_create(context, &c->postmaster));
    BENCH_OK(pst_on_message(c->postmaster, 0, add_payload, &c->sum));
    c->stream = zeros(c->streams, sizeof *c->stream);
    c->writer = zeros(c->writers, sizeof *c->writer);
    c->lane = zeros(c->lanes, sizeof *c->lane);
    for (int w = 0; w < c->writers; w++) {
        int lane = w / RANKS / c->streams, stream = w / RANKS % c->streams;
        BENCH_OK(pst_lane_open(c->postmaster, (uint32_t)lane, &c->lane[lane]));
        BENCH_OK(pst_stream_open(c->postmaster, (uint32_t)stream, sizeof(uint64_t), &c->stream[stream]));
        BENCH_OK(pst_writer_open(c->stream[stream], c->lane[lane], w % RANKS, &c->writer[w]));
    }
}

static void close_writers(crowd *c) {
    BENCH_OK(pst_postmaster_destroy(c->postmaster));
    free(c->stream), free(c->writer), free(c->lane);
}

static void writers_row(int lanes, int streams, int items, double target) {
    const int writers = lanes * streams * RANKS;
    char name[64];
    snprintf(name, sizeof name, "%swriters/%d%s", items ? "" : "idle ", writers, streams > 1 ? " in 64 streams" : "");
    if (!bench_wants(name)) return;
    crowd by_hand = {.lanes = lanes, .streams = streams, .writers = writers, .items = 1};
    crowd pushed = by_hand, sent = by_hand;
    by_hand.lists = zeros(writers, sizeof(list));
    for (int w = 0; w < writers; w++) by_hand.lists[w].items = zeros(LIST_ROOM, sizeof(uint64_t));
    by_hand.outgoing = zeros(writers + RANKS, sizeof(uint64_t));
    by_hand.incoming = zeros(writers + RANKS, sizeof(uint64_t));
    pst_context *context;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    open_writers(&pushed, context);
    open_writers(&sent, context);
    /* Idle writers have been used once. */
    run_writers(&pushed, 1), run_messages(&sent, 1);
    by_hand.items = pushed.items = sent.items = items;
    run_writers(&pushed, 40), run_messages(&sent, 40);

    const bench_variant variants[] = {
        {"merge, alltoall", BENCH_BASELINE, run_by_hand, &by_hand},
        {"postillion", BENCH_POSTILLION, run_writers, &pushed},
        {"messages", BENCH_ASIDE, run_messages, &sent},
    };
    bench_row(name, bench_target(target, 0, 0), variants, 3);

    close_writers(&pushed), close_writers(&sent);
    BENCH_OK(pst_context_destroy(context));
    for (int w = 0; w < writers; w++) free(by_hand.lists[w].items);
    free(by_hand.lists), free(by_hand.outgoing), free(by_hand.incoming);
}

static double run_empty_steps(void *postmaster, long iterations) {
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) BENCH_OK(pst_exchange(postmaster));
    return MPI_Wtime() - start;
}

/* The baseline is the same step in a context with nothing else, so a ratio of 1 means no cost. */
static void idle_postmasters_row(void) {
    enum { IDLE = 1000 };
    static pst_postmaster *beside[1 + IDLE];
    const char *name = "idle postmasters/1000";
    if (!bench_wants(name)) return;
    pst_context *contexts[2];
    pst_postmaster *alone;
    for (int c = 0; c < 2; c++) BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &contexts[c]));
    BENCH_OK(pst_postmaster_create(contexts[0], &alone));
    for (int p = 0; p <= IDLE; p++) {
        BENCH_OK(pst_postmaster_create(contexts[1], &beside[p]));
        BENCH_OK(pst_exchange(beside[p]));
    }
    const bench_variant variants[] = {
        {"alone", BENCH_BASELINE, run_empty_steps, alone},
        {"postillion", BENCH_POSTILLION, run_empty_steps, beside[IDLE / 2]},
    };
    bench_row(name, 0, variants, 2);
    for (int p = 0; p <= IDLE; p++) BENCH_OK(pst_postmaster_destroy(beside[p]));
    BENCH_OK(pst_postmaster_destroy(alone));
    for (int c = 0; c < 2; c++) BENCH_OK(pst_context_destroy(contexts[c]));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, RANKS);
    for (int lanes = 64; lanes <= 4096; lanes *= 8) writers_row(lanes, 1, 1, 0.33);
    writers_row(64, 64, 1, 0.33);
    writers_row(4096, 1, 0, 3);
    idle_postmasters_row();
    MPI_Finalize();
    return 0;
}
