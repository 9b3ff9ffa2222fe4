// What a steady step costs in MPI messages, and the steps that break a steady pattern.
// RUN: ranks=3 env=PST_TRANSPORT=mpi
// RUN: ranks=2 hosts=2
#include "cases.h"

static long sends;

int MPI_Isend(const void *data, int count, MPI_Datatype datatype, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    sends++;
    return PMPI_Isend(data, count, datatype, to, tag, comm, request);
}

/* A size of 0 is a step with no message. */
static void step_of(size_t size) {
    static uint64_t step;
    step++;
    if (size) SEND(next, step, size);
    EXCHANGE();
    if (size) CHECK_MAIL(previous, step, size);
    CHECK_NO_MORE_MAIL();
}

static void settle_on(size_t size) {
    for (int step = 0; step < 4; step++) step_of(size);
}

CASE_WITH(a_steady_step_is_one_message_for_each_peer, 2, "exchange=direct") {
    const size_t sizes[] = {0, 64, 3000, 16 * KIB, 300 * KIB};
    for (int i = 0; i < 5; i++) {
        settle_on(sizes[i]);
        long before = sends;
        for (size_t step = 0; step < 20; step++) step_of(sizes[i] - sizes[i] / 100 * (step % 3));
        CHECK_EQUAL(sends - before, 20 * (ranks - 1));
    }
}

CASE(a_size_jumps_and_falls_to_nothing, 2) {
    const size_t sizes[] = {0, 8, 4088, 4089, 40 * KIB, 700 * KIB};
    for (int from = 0; from < 6; from++) {
        for (int to = 0; to < 6; to += 1 + from % 2) {
            settle_on(sizes[from]);
            step_of(sizes[to]);
        }
    }
}

CASE(a_receiver_comes_late_and_sets_share_its_receive, 2) {
    settle_on(100 * KIB);
    for (int late = 0; late < ranks; late++) {
        const size_t sizes[] = {8, 100 * KIB, 3 * KIB, 400 * KIB, 0};
        if (rank == late) pause_for(0.02);
        for (uint64_t i = 0; i < 5; i++) SET(next, i, sizes[i]);
        SEND(next, 5, 100 * KIB);
        EXCHANGE();
        for (uint64_t i = 0; i < 5; i++) CHECK_MAIL(previous, i, sizes[i]);
        CHECK_MAIL(previous, 5, 100 * KIB);
    }
}

CASE_WITH(the_room_for_a_burst_is_given_back, 2, "") {
    settle_on(2 * MIB);
    CHECK_THAT(counters().memory, >, 4 * MIB);
    for (int step = 0; step < 100; step++) step_of(8);
    CHECK_THAT(counters().memory, <, MIB);
    step_of(2 * MIB);
}

static int count_message(void *count, const pst_message *message) {
    (void)message;
    return ++*(int *)count, 0;
}

CASE(small_multicasts_travel_together, 3) {
    static char data[300];
    int count = 0, others[] = {next, previous};
    CHECK_OK(pst_on_message(postmaster, OWN, count_message, &count));
    for (int i = 0; i < 10000; i++)
        CHECK_OK(pst_multicast(postmaster, others, 2, OWN, 0, data, sizeof data));
    long before = sends;
    EXCHANGE();
    CHECK_EQUAL(count, 20000);
    CHECK_THAT(sends - before, <, 100);
}

CASE_WITH(a_rank_abandons_with_its_receives_posted, 2, "") {
    settle_on(200 * KIB);
    CHECK_OK(pst_poll(context));
    host_barrier();
    if (rank == 0) abandon_context();
    host_barrier();
    if (rank != 0) {
        SEND(0, 0, 200 * KIB);
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "has abandoned");
        abandon_context();
    }
    host_barrier();
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
