/* Whether time grows with the work and no faster. The baseline is Postillion itself, doing a tenth
 * of the work ten times over, so a ratio of 1 is linear growth and 0.1 is quadratic. */
/* BENCH: 2 shm */
#include "harness.h"

#include <postillion.h>

typedef struct workload {
    /* Returns the number of handler calls that this rank should have seen. */
    uint64_t (*work)(struct workload *);
    uint32_t amount, repeats;
    uint64_t calls;
    pst_context *context;
    pst_postmaster *postmaster;
} workload;

static int count_message(void *calls, const pst_message *message) {
    (void)message;
    ++*(uint64_t *)calls;
    return 0;
}

static int count_get(void *calls, const pst_message *message, pst_reply *reply) {
    count_message(calls, message);
    return pst_reply_append(reply, &message->target, sizeof message->target);
}

static uint64_t many_messages(workload *w) {
    for (uint64_t i = 0; i < w->amount; i++)
        BENCH_OK(pst_send(w->postmaster, 1 - bench.rank, 0, i, &i, sizeof i));
    BENCH_OK(pst_exchange(w->postmaster));
    return w->amount;
}

static uint64_t many_steps(workload *w) {
    for (uint64_t i = 0; i < w->amount; i++) {
        BENCH_OK(pst_send(w->postmaster, 1 - bench.rank, 0, i, &i, sizeof i));
        BENCH_OK(pst_exchange(w->postmaster));
    }
    return w->amount;
}

static uint64_t many_handlers(workload *w) {
    for (uint32_t i = 1; i <= w->amount; i++) {
        BENCH_OK(pst_on_message(w->postmaster, i * 40503, count_message, &w->calls));
        BENCH_OK(pst_send(w->postmaster, 1 - bench.rank, i * 40503, i, &i, sizeof i));
    }
    BENCH_OK(pst_exchange(w->postmaster));
    return w->amount;
}

static uint64_t many_lanes(workload *w) {
    for (uint32_t i = 0; i < w->amount; i++) {
        pst_lane *lane;
        BENCH_OK(pst_lane_open(w->postmaster, i, &lane));
        BENCH_OK(pst_lane_send(lane, 1 - bench.rank, 0, i, &i, sizeof i));
    }
    BENCH_OK(pst_exchange(w->postmaster));
    return w->amount;
}

static uint64_t many_gets(workload *w) {
    pst_ticket *tickets = malloc(w->amount * sizeof *tickets);
    BENCH_REQUIRE(tickets);
    for (uint32_t i = 0; i < w->amount; i++)
        BENCH_OK(pst_get_begin(w->postmaster, 1 - bench.rank, 0, i, NULL, 0, &tickets[i]));
    for (uint32_t i = w->amount; i-- > 0;) {
        uint64_t value;
        size_t size;
        BENCH_OK(pst_get_end(w->postmaster, tickets[i], &value, sizeof value, &size));
        BENCH_REQUIRE(value == i);
    }
    free(tickets);
    BENCH_OK(pst_fence(w->postmaster));
    return w->amount;
}

/* Makes the channels, runs one round on them all, and ends them. */
static uint64_t many_channels(workload *w) {
    int count = 2 * (int)w->amount, other = 1 - bench.rank;
    pst_channel **channels = malloc((size_t)count * sizeof *channels);
    int *words = malloc((size_t)count * sizeof *words);
    BENCH_REQUIRE(channels && words);
    for (int i = 0; i < count; i += 2) {
        words[i] = i;
        words[i + 1] = -1;
        BENCH_OK(pst_psend_init(w->context, &words[i], 1, 1, MPI_INT, other, i, &channels[i]));
        BENCH_OK(pst_precv_init(w->context, &words[i + 1], 1, 1, MPI_INT, other, i, &channels[i + 1]));
    }
    for (int i = 0; i < count; i++) BENCH_OK(pst_start(channels[i]));
    for (int i = 0; i < count; i += 2) BENCH_OK(pst_pready(channels[i], 0));
    for (int i = 0; i < count; i++) {
        BENCH_OK(pst_wait(channels[i]));
        BENCH_REQUIRE(words[i] == i - i % 2);
    }
    for (int i = 0; i < count; i++) BENCH_OK(pst_channel_destroy(channels[i]));
    free(words);
    free(channels);
    return 0;
}

static double run_workload(void *state, long iterations) {
    workload *w = state;
    uint64_t expected = w->calls;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations * w->repeats; i++) expected += w->work(w);
    BENCH_REQUIRE(w->calls == expected);
    return MPI_Wtime() - start;
}

static void bench_growth_row(const char *what, uint64_t (*work)(workload *), uint32_t amount) {
    char name[64];
    snprintf(name, sizeof name, "growth/%u %s", amount, what);
    if (!bench_wants(name)) return;
    workload loads[] = {{work, amount / 10, .repeats = 10}, {work, amount, .repeats = 1}};
    for (workload *w = loads; w < loads + 2; w++) {
        BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &w->context));
        BENCH_OK(pst_postmaster_create(w->context, &w->postmaster));
        BENCH_OK(pst_on_message(w->postmaster, 0, count_message, &w->calls));
        BENCH_OK(pst_on_get(w->postmaster, 0, count_get, &w->calls));
    }
    const bench_variant variants[] = {
        {"in-tenths", BENCH_BASELINE, run_workload, &loads[0]},
        {"postillion", BENCH_POSTILLION, run_workload, &loads[1]},
    };
    bench_row(name, 0, variants, 2);
    for (workload *w = loads; w < loads + 2; w++) {
        BENCH_OK(pst_postmaster_destroy(w->postmaster));
        BENCH_OK(pst_context_destroy(w->context));
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    bench_growth_row("messages", many_messages, 1000000);
    bench_growth_row("steps", many_steps, 100000);
    bench_growth_row("handlers", many_handlers, 100000);
    bench_growth_row("lanes", many_lanes, 1000);
    bench_growth_row("gets in flight", many_gets, 100000);
    bench_growth_row("channels", many_channels, 2000);
    MPI_Finalize();
    return 0;
}
