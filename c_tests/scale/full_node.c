// Steps on a node of so many ranks that a tree of counters ends them.
// RUN: ranks=6
// RUN: ranks=19,64 label=slow memory=1
#include "cases.h"
#include "node_file.h"

static void send_to_ring(uint64_t step) {
    SEND(previous, step, 200);
    SEND(next, step, 200);
    EXCHANGE();
    CHECK_MAIL(previous < next ? previous : next, step, 200);
    CHECK_MAIL(previous < next ? next : previous, step, 200);
}

static void send_to_all(uint64_t step, size_t size) {
    for (int to = 0; to < ranks; to++) SEND(to, step, size);
    EXCHANGE();
    for (int from = 0; from < ranks; from++) CHECK_MAIL(from, step, size);
}

static long long shared_bytes_each(void) {
    host_barrier();
    return host_reduce(node_file_bytes() / ranks, MPI_MAX);
}

CASE_WITH(shared_memory_follows_the_peers_that_a_rank_has, 5, "") {
    for (uint64_t step = 0; step < 60; step++) send_to_ring(step);
    CHECK_THAT(shared_bytes_each(), <=, 320 * KIB);
    for (uint64_t step = 0; step < 30; step++) send_to_all(step, 248);
    CHECK_THAT(shared_bytes_each(), <=, 768 * KIB);
}

CASE(queues_that_fell_idle_open_again, 5) {
    for (uint64_t round = 0; round < 3; round++) {
        send_to_all(round, 8 + 400 * round);
        for (int step = 0; step < 70; step++) EXCHANGE();
    }
    CHECK_NO_MORE_MAIL();
}

CASE(a_set_comes_before_the_step_although_no_message_goes_its_way, 5) {
    for (uint64_t step = 0; step < 20; step++) {
        SET((rank + 1 + (int)step) % ranks, step, 8);
        EXCHANGE();
        CHECK_MAIL((rank + (1 + (int)step) * last) % ranks, step, 8);
        CHECK_NO_MORE_MAIL();
    }
}

CASE_WITH(a_step_ends_with_all_its_messages_when_shared_memory_runs_out, 5, "shm_size=200K") {
    for (uint64_t step = 0; step < 4; step++) send_to_all(step, step % 2 ? 8 : 600 * KIB / (size_t)ranks);
}

CASE(reductions_arrive_whether_or_not_they_fit_the_tree, 5) {
    for (uint32_t slots = 1; slots <= 16; slots *= 4) {
        for (uint32_t slot = 0; slot < slots; slot++) {
            /* Far apart, so that a sum grows as it goes up the tree. */
            double large = rank == 1 ? 1e200 : rank == last ? -1e200 : 0;
            CHECK_OK(pst_reduce_double(postmaster, slot, PST_OP_SUM, large));
            CHECK_OK(pst_reduce_double(postmaster, slot, PST_OP_SUM, slot + 0.5));
        }
        EXCHANGE();
        for (uint32_t slot = 0; slot < slots; slot++) {
            double sum;
            CHECK_OK(pst_reduced_double(postmaster, slot, &sum));
            CHECK(sum == ranks * (slot + 0.5));
        }
    }
    if (rank != 2) CHECK_OK(pst_reduce_int64(postmaster, 0, PST_OP_MIN, 1));
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_MISMATCH, "all or none must");
}

CASE(steps_end_without_the_help_of_a_rank_that_has_begun_them, 5) {
    pst_postmaster *other = open_postmaster(context);
    SEND(next, 1, 8);
    CHECK_OK(pst_exchange_begin(postmaster));
    CHECK_OK(pst_exchange_begin(other));
    if (rank > 0) host_await(previous);
    CHECK_OK(pst_exchange_end(other));
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank < last) host_signal(next);
    CHECK_MAIL(previous, 1, 8);
    CHECK_OK(pst_postmaster_destroy(other));
}

static int count(void *counted, const pst_message *message) {
    (void)message;
    ++*(long *)counted;
    return 0;
}

CASE(a_rank_that_floods_another_with_sets_does_not_keep_it_in_the_step, 5) {
    long made = 0, served = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, count, &served));
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank != 1) CHECK_OK(pst_exchange_end(postmaster));
    for (; rank == 0 && made < 300000 && (made % 100 || !host_signalled(1)); made++)
        CHECK_OK(pst_set(postmaster, 1, OWN, 0, NULL, 0));
    if (rank == 1) CHECK_OK(pst_exchange_end(postmaster));
    CHECK_EQUAL(served, 0);
    if (rank == 1) host_signal(0);
    if (made == 300000) host_await(1);
    FENCE();
    CHECK_EQUAL(host_reduce(made - served, MPI_SUM), 0);
}

CASE_WITH(the_late_rank_is_named_and_blamed, 5, "stall_report=0.2") {
    char name[32];
    double blamed;
    int late = ranks / 2;
    capture diverted = capture_begin(STDERR_FILENO);
    if (rank != late) CHECK_OK(pst_exchange_begin(postmaster));
    host_barrier();
    for (int other = 0; rank == late && other < ranks; other++)
        if (other != late) host_await(other);
    for (struct stat text = {0}; rank != late && text.st_size == 0; fstat(STDERR_FILENO, &text)) {
        int done;
        CHECK_OK(pst_exchange_test(postmaster, &done));
        CHECK(!done);
        sched_yield();
    }
    if (rank == late) pause_for(0.1);
    else host_signal(late);
    CHECK_OK(rank == late ? pst_exchange(postmaster) : pst_exchange_end(postmaster));
    const char *report = capture_end(diverted);
    CHECK_OK(pst_waited_for(postmaster, late, &blamed));
    /* On a busy machine some ranks may come to the end after the late one. */
    CHECK(host_reduce(blamed > 0, MPI_MAX));
    if (rank == late) return;
    snprintf(name, sizeof name, "(step 0) for rank %d\n", late);
    CHECK_CONTAINS(report, name);
    CHECK(blamed == counters().wait_seconds);
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
