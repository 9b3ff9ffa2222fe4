// What a rank may do between pst_exchange_begin and pst_exchange_end.
// RUN: ranks=3 env=PST_RANKS_PER_NODE=1
#include "cases.h"

/* Rank 1 blocks in MPI until rank 0 has ended the step. */
static void step_with_a_blocked_peer(uint64_t step, size_t size, int by_testing) {
    SEND(next, step, size);
    if (rank == 0) host_await(1);
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank == 1) {
        host_signal(0);
        host_await(0);
    }
    for (int done = !by_testing; !done; sched_yield()) CHECK_OK(pst_exchange_test(postmaster, &done));
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank == 0) host_signal(1);
    CHECK_MAIL(previous, step, size);
    /* It also moves the sends that an exchange has stopped waiting for. */
    host_barrier();
}

CASE_WITH(an_exchange_ends_although_a_peer_blocks_in_mpi, 2, "exchange=direct") {
    for (uint64_t step = 0; step < 6; step++)
        step_with_a_blocked_peer(step, step < 4 ? MIB : 2 * MIB, step % 2);
    /* More than fits any window, in many messages. */
    for (uint64_t i = 0; i < 300 && rank == 1; i++) SET(0, i, 8);
    for (uint32_t lane = 1; lane < 100 && rank == 1; lane++) send_on_lane(lane_at(lane), 0, 0, 40 * KIB);
    if (rank == 0) host_await(1);
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank == 1) host_signal(0), host_await(0);
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank == 0) host_signal(1);
    CHECK_EQUAL(mail_count - mail_read, rank == 0 ? 300 + 99 : 0);
}

CASE_WITH(so_does_one_among_neighbors, 2, "") {
    int neighbors[] = {next, previous};
    CHECK_OK(pst_declare_neighbors(postmaster, neighbors, ranks > 2 ? 2 : 1));
    for (uint64_t step = 0; step < 3; step++) {
        SEND(next, step, MIB);
        EXCHANGE();
        CHECK_MAIL(previous, step, MIB);
    }
    for (uint64_t step = 0; step < 3; step++) step_with_a_blocked_peer(step, MIB, 0);
}

/* Each rank ends its exchanges in another order, and none can finish without the others' help. */
CASE(exchanges_in_several_contexts_end_in_any_order, 3) {
    const char *settings[] = {"exchange=direct", "exchange=sparse", "exchange=by_node"};
    pst_context *contexts[3];
    pst_postmaster *first = postmaster, *postmasters[3];
    for (int i = 0; i < 3; i++) postmasters[i] = open_postmaster(contexts[i] = open_context(settings[i]));
    for (uint64_t step = 0; step < 4; step++) {
        for (int i = 0; i < 3; i++) {
            postmaster = postmasters[i];
            SEND(next, step, 100 * KIB << step);
            CHECK_OK(pst_exchange_begin(postmaster));
        }
        for (int i = 0; i < 3; i++) {
            postmaster = postmasters[(rank + i) % 3];
            for (int done = step % 2; !done; sched_yield())
                CHECK_OK(pst_exchange_test(postmaster, &done));
            CHECK_OK(pst_exchange_end(postmaster));
            CHECK_MAIL(previous, step, 100 * KIB << step);
        }
    }
    for (int i = 0; i < 3; i++) {
        CHECK_OK(pst_postmaster_destroy(postmasters[i]));
        CHECK_OK(pst_context_destroy(contexts[i]));
    }
    postmaster = first;
}

static int ask_back(void *user, const pst_message *set) {
    (void)user;
    return echo(set->source, 7);
}

CASE_WITH(a_flush_that_needs_the_end_of_the_exchange_is_refused, 2, "exchange=direct") {
    CHECK_OK(pst_on_message(postmaster, OWN, ask_back, NULL));
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank == 1) {
        host_await(0);
        CHECK_OK(pst_set(postmaster, 0, OWN, 0, NULL, 0));
        CHECK_STATUS(pst_flush(postmaster, 0), PST_ERROR_STATE, "pst_exchange_end");
    }
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank == 0) host_signal(1);
    if (rank == 1) CHECK_OK(pst_flush(postmaster, 0));
    FENCE();
}

static int pass_on(void *user, const pst_message *set) {
    (void)user, (void)set;
    return post(pst_send, 1, LOG, 9, 8);
}

/* Rank 2 is in the quiesce before rank 0 has even made its set of the step before. */
CASE_WITH(a_quiesce_delivers_what_an_earlier_set_to_a_stranger_sends, 3, "") {
    int chain[][2] = {{1}, {0, 2}, {1}};
    CHECK_OK(pst_on_message(postmaster, OWN, pass_on, NULL));
    CHECK_OK(pst_declare_neighbors(postmaster, chain[rank % 3], rank > 2 ? 0 : rank == 1 ? 2 : 1));
    if (rank == 0) {
        host_await(2);
        pause_for(0.02);
        CHECK_OK(pst_set(postmaster, 2, OWN, 0, NULL, 0));
    }
    EXCHANGE();
    if (rank == 2) host_signal(0);
    uint64_t steps;
    CHECK_OK(pst_quiesce(postmaster, &steps));
    if (rank == 1) CHECK_MAIL(2, 9, 8);
    CHECK_NO_MORE_MAIL();
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
