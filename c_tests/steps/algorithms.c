// Every algorithm makes the same deliveries in the same order, and how one comes to be chosen.
// RUN: ranks=1,2,7,16
// RUN: ranks=4 hosts=2 args=model
// RUN: ranks=16 hosts=2 label=slow
// RUN: ranks=9 hosts=3 label=slow
#include "cases.h"
#include "traffic.h"

static void run_traffic(traffic t) {
    uint64_t jitter = (uint64_t)rank, steps = ranks > 8 ? 12 : 40;
    traffic_start(&t);
    traffic_send(&t);
    for (uint64_t step = 0; step < steps; step++) {
        if (random_word(&jitter) % 16 == 0) pause_for(0.0003);
        /* Each rank decides for itself whether to overlap. */
        if (random_word(&jitter) % 2) {
            EXCHANGE();
            traffic_send(&t);
        } else {
            CHECK_OK(pst_exchange_begin(postmaster));
            traffic_send(&t);
            CHECK_OK(pst_exchange_end(postmaster));
        }
        traffic_check(&t, step);
    }
}

CASE(random_steps_match_the_model, 1) { run_traffic((traffic){.seed = 1, .rarity = 20}); }

/* Lopsided, and rank 1 sends to nobody. */
static uint64_t some_ranks(int source) {
    return source == 1 ? 0 : 1ull << (source + 1) % ranks | 1ull << (source * 3 + 2) % ranks;
}

static void declare(uint64_t neighbors) {
    int list[TRAFFIC_MOST_RANKS], count = 0;
    for (int other = 0; other < ranks; other++)
        if (neighbors >> other & 1) list[count++] = other;
    CHECK_OK(pst_declare_neighbors(postmaster, list, count));
}

CASE(random_steps_among_declared_neighbors_match_the_model, 1) {
    declare(some_ranks(rank));
    run_traffic((traffic){.seed = 2, .rarity = 20, .reach = some_ranks});
}

CASE(the_setting_chooses_the_algorithm, 1) {
    const char *chosen = strstr(path, "exchange=");
    if (chosen) CHECK(!strcmp(pst_exchange_name(postmaster), chosen + strlen("exchange=")));
}

CASE(a_send_beyond_the_declared_neighbors_is_refused, 3) {
    const int list[] = {next, previous};
    void *room;
    /* What an earlier step allowed must not linger. */
    SEND(previous, 1, 8);
    EXCHANGE();
    CHECK_MAIL(next, 1, 8);
    declare(1ull << next);
    SEND(next, 2, 8);
    CHECK_STATUS(post(pst_send, previous, LOG, 0, 8), PST_ERROR_ARGUMENT, "neighbo");
    CHECK_STATUS(pst_reserve(postmaster, previous, LOG, 0, 8, &room), PST_ERROR_ARGUMENT, "neighbo");
    CHECK_STATUS(pst_multicast(postmaster, list, 2, LOG, 0, NULL, 0), PST_ERROR_ARGUMENT, "neighbo");
    CHECK_STATUS(post(pst_send, PST_ALL_RANKS, LOG, 0, 8), PST_ERROR_ARGUMENT, "neighbo");
    EXCHANGE();
    CHECK_MAIL(previous, 2, 8);
    CHECK_NO_MORE_MAIL();
    CHECK_OK(echo(previous, 1));
}

CASE(neighbors_can_be_declared_anew, 3) {
    for (int step = 0; step < 4; step++) {
        declare(1ull << (step % 2 ? next : previous));
        SEND(step % 2 ? next : previous, step, 8);
        EXCHANGE();
        CHECK_MAIL(step % 2 ? previous : next, step, 8);
    }
}

CASE(quiesce_hears_of_work_beyond_the_declared_neighbors, 3) {
    uint64_t steps;
    declare(rank == 0 ? 2 : 0);
    if (rank == 0) SEND(1, 1, 8);
    CHECK_OK(pst_quiesce(postmaster, &steps));
    CHECK_EQUAL(steps, 2);
}

CASE(a_step_among_neighbors_does_not_wait_for_strangers, 3) {
    if (!path_has("exchange=neighbors")) return;
    declare(rank < 2 ? 1ull << (1 - rank) : 0);
    if (rank >= 2) host_barrier();
    for (int step = 0; step < 50; step++) {
        if (rank < 2) SEND(1 - rank, step, 8);
        EXCHANGE();
        if (rank < 2) CHECK_MAIL(1 - rank, step, 8);
    }
    if (rank < 2) host_barrier();
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
