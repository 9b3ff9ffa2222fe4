/* Steps between full nodes, where joining a node's traffic saves messages. */
/* BENCH: 8,16,32 hosts */
#include "by_hand.h"

#include <postillion.h>

/* Whom each rank sends to. The two peers are on the other host. */
typedef enum pattern { EVERY_RANK, BROADCAST, TWO_PEERS } pattern;

typedef struct sender {
    void (*take_step)(struct sender *);
    pattern pattern;
    /* For each receiver: the messages, and the words of each. */
    int messages, words;
    uint64_t step, sum;
    uint64_t *out, *in;
    pst_context *context;
    pst_postmaster *postmaster;
} sender;

static int are_peers(const sender *s, int one, int other) {
    int distance = (one - other + bench.size) % bench.size, half = bench.size / 2;
    return one != other && (s->pattern != TWO_PEERS || distance == half - 1 || distance == half + 1);
}

/* By hand, a message has a head of one word, except in a broadcast. */
static int head_words(const sender *s) { return s->pattern != BROADCAST; }
static int block_words(const sender *s) { return s->messages * (head_words(s) + s->words); }

static double run_steps(void *state, long iterations) {
    sender *s = state;
    uint64_t from = s->step, expected = 0;
    hand_handlers[HANDLER] = (hand_handler){absorb, &s->sum};
    s->sum = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) s->step++, s->take_step(s);
    double seconds = MPI_Wtime() - start;
    for (int rank = 0; rank < bench.size; rank++)
        if (are_peers(s, rank, bench.rank))
            expected += sum_of_values(from, s->step, rank, (uint64_t)s->messages);
    BENCH_REQUIRE(s->sum == expected);
    return seconds;
}

static inline void fill(const sender *s, uint64_t *payload, int message) {
    uint64_t value = first_value(s->step, bench.rank) + (uint64_t)message;
    for (int word = 0, words = s->words; word < words; word++) payload[word] = value;
}

static void pack(const sender *s, uint64_t *block) {
    for (int message = 0; message < s->messages; message++, block += s->words) {
        if (head_words(s)) *block++ = HANDLER;
        fill(s, block, message);
    }
}

static void dispatch_all(const sender *s) {
    for (int rank = 0; rank < bench.size; rank++) {
        const uint64_t *block = s->in + rank * block_words(s);
        for (int m = are_peers(s, rank, bench.rank) ? s->messages : 0; m; m--, block += s->words) {
            const hand_handler *handler = &hand_handlers[head_words(s) ? *block++ : HANDLER];
            handler->call(handler->user, 0, block);
        }
    }
}

static void step_by_collective(sender *s) {
    int words = block_words(s);
    if (s->pattern == BROADCAST) {
        pack(s, s->out);
        MPI_Allgather(s->out, words, MPI_UINT64_T, s->in, words, MPI_UINT64_T, MPI_COMM_WORLD);
    } else {
        for (int rank = 0; rank < bench.size; rank++) pack(s, s->out + rank * words);
        MPI_Alltoall(s->out, words, MPI_UINT64_T, s->in, words, MPI_UINT64_T, MPI_COMM_WORLD);
    }
    dispatch_all(s);
}

static void step_by_isend(sender *s) {
    MPI_Request requests[2 * MAX_RANKS];
    MPI_Status statuses[2 * MAX_RANKS];
    int count = 0, words = block_words(s);
    for (int rank = 0; rank < bench.size; rank++)
        if (are_peers(s, rank, bench.rank))
            MPI_Irecv(s->in + rank * words, words, MPI_UINT64_T, rank, 0, MPI_COMM_WORLD,
                      &requests[count++]);
    for (int turn = 1; turn < bench.size; turn++) {
        int rank = (bench.rank + turn) % bench.size;
        if (!are_peers(s, rank, bench.rank)) continue;
        pack(s, s->out + rank * words);
        MPI_Isend(s->out + rank * words, words, MPI_UINT64_T, rank, 0, MPI_COMM_WORLD,
                  &requests[count++]);
    }
    MPI_Waitall(count, requests, statuses);
    dispatch_all(s);
}

static int absorb_message(void *sum, const pst_message *message) {
    return (int)absorb(sum, 0, message->data);
}

static inline void send_to(const sender *s, int rank) {
    for (int message = 0; message < s->messages; message++) {
        void *payload;
        BENCH_OK(pst_reserve(s->postmaster, rank, HANDLER, 0, 8 * (size_t)s->words, &payload));
        fill(s, payload, message);
    }
}

static void step_by_postillion(sender *s) {
    if (s->pattern == BROADCAST) send_to(s, PST_OTHER_RANKS);
    for (int rank = 0; rank < bench.size && s->pattern != BROADCAST; rank++)
        if (are_peers(s, rank, bench.rank)) send_to(s, rank);
    BENCH_OK(pst_exchange(s->postmaster));
}

static void open_postmaster(sender *s, const char *settings) {
    s->take_step = step_by_postillion;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, settings, &s->context));
    BENCH_OK(pst_postmaster_create(s->context, &s->postmaster));
    BENCH_OK(pst_on_message(s->postmaster, HANDLER, absorb_message, &s->sum));
}

static void close_postmaster(sender *s) {
    BENCH_OK(pst_postmaster_destroy(s->postmaster));
    BENCH_OK(pst_context_destroy(s->context));
}

/* A step with two peers that it has not declared must find out who sends, which a program that
 * knows its peers need not. So those rows hold the default against the other algorithms. */
static void bench_step(const char *name, sender ours, double target) {
    if (!bench_wants(name)) return;
    int has_two = ours.pattern == TWO_PEERS;
    ours.out = calloc((size_t)(2 * bench.size * block_words(&ours)), sizeof *ours.out);
    BENCH_REQUIRE(ours.out);
    ours.in = ours.out + bench.size * block_words(&ours);
    sender collective = ours, isend = ours, direct = ours, sparse = ours;
    collective.take_step = step_by_collective;
    isend.take_step = step_by_isend;
    open_postmaster(&ours, NULL);
    open_postmaster(&direct, "exchange=direct");
    open_postmaster(&sparse, "exchange=sparse");
    const bench_variant variants[] = {
        {ours.pattern == BROADCAST ? "allgather" : "alltoall", BENCH_BASELINE,
         has_two ? NULL : run_steps, &collective},
        {"isend", has_two ? BENCH_ASIDE : BENCH_BASELINE, run_steps, &isend},
        {"direct", has_two ? BENCH_BASELINE : BENCH_ASIDE, run_steps, &direct},
        {"sparse", BENCH_ASIDE, has_two ? run_steps : NULL, &sparse},
        {"postillion", BENCH_POSTILLION, run_steps, &ours},
    };
    bench_row(name, target, variants, 5);
    close_postmaster(&sparse);
    close_postmaster(&direct);
    close_postmaster(&ours);
    free(ours.out);
}

#define SENDER(whom, count, bytes) (sender){.pattern = whom, .messages = count, .words = bytes / 8}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 0);
    BENCH_REQUIRE(bench.size >= 4 && bench.size <= MAX_RANKS);
    double target = bench.size < 32 ? 1 : 2;
    bench_step("to every rank/16 x 8 B", SENDER(EVERY_RANK, 16, 8), target);
    bench_step("to every rank/16 KiB", SENDER(EVERY_RANK, 1, 16384), 0);
    bench_step("broadcast by every rank/128 B", SENDER(BROADCAST, 1, 128), target);
    bench_step("broadcast by every rank/16 KiB", SENDER(BROADCAST, 1, 16384), 0);
    bench_step("two peers, against direct/16 x 8 B", SENDER(TWO_PEERS, 16, 8), 1);
    bench_step("two peers, against direct/256 KiB", SENDER(TWO_PEERS, 1, 262144), 1);
    MPI_Finalize();
    return 0;
}
