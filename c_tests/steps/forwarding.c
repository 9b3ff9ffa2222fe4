// Steps between full nodes: what forwarding stores, and whom it blames.
// RUN: ranks=8 args=stored,ranks_per_node=4
// RUN: ranks=8 args=late,ranks_per_node=4 label=alone
#include "cases.h"

enum { NODE = 4 };

CASE_WITH(a_broadcast_is_stored_once_on_each_node, 2 * NODE, "") {
    /* Beyond what a queue sets aside for the next step. */
    const size_t size = 24 * MIB;
    pst_counters counters;
    CHECK(!strcmp(pst_exchange_name(postmaster), "by_node"));
    if (rank == 1) SEND(PST_ALL_RANKS, 1, size);
    EXCHANGE();
    CHECK_MAIL(1, 1, size);
    CHECK_OK(pst_read_counters(postmaster, &counters, sizeof counters));
    if (rank == 1) CHECK_THAT(counters.peak_memory, <, 2 * size);
    /* Its receiver may have set aside room for another. A copy for each rank would be 4 times. */
    for (int node = 0; node < ranks / NODE; node++) {
        long long peak = rank / NODE == node ? (long long)counters.peak_memory : 0;
        CHECK_THAT(host_reduce(peak, MPI_SUM), <, 3 * size);
    }
}

CASE_WITH(a_large_message_is_stored_by_no_forwarder, 2 * NODE, "") {
    const size_t size = 6 * MIB;
    pst_counters counters;
    if (rank == NODE - 1) SEND(last, 1, size);
    EXCHANGE();
    if (rank == last) CHECK_MAIL(NODE - 1, 1, size);
    CHECK_OK(pst_read_counters(postmaster, &counters, sizeof counters));
    if (rank != NODE - 1 && rank != last) CHECK_THAT(counters.peak_memory, <, size / 2);
}

/* A node's last rank forwards nothing, so all others wait for it by way of forwarders. */
CASE(time_spent_waiting_is_put_down_to_the_late_rank, 2 * NODE) {
    double waited;
    EXCHANGE();
    for (int step = 0; step < 2; step++) {
        if (rank == last) pause_for(0.15);
        EXCHANGE();
    }
    CHECK_OK(pst_waited_for(postmaster, last, &waited));
    if (rank != last) CHECK_THAT(1000 * waited, >, 100);
}

CASE_WITH(a_timeout_names_the_late_rank_and_no_forwarder, 2 * NODE, "timeout=0.4") {
    char text[64];
    snprintf(text, sizeof text, "(step 0) for rank %d", last);
    if (rank != last) CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_TIMEOUT, text);
    host_barrier();
    CHECK_OK_IN_THE_END(pst_exchange(postmaster));
}

CASE_WITH(a_forwarder_that_is_late_for_its_end_is_explained, 2 * NODE, "timeout=0.4") {
    if (rank == 0) CHECK_OK(pst_exchange_begin(postmaster));
    host_barrier();
    if (rank != 0) {
        CHECK_OK(pst_exchange_begin(postmaster));
        CHECK_STATUS(pst_exchange_end(postmaster), PST_ERROR_TIMEOUT,
                     "for rank 0; a rank that blocks between pst_exchange_begin");
    }
    host_barrier();
    CHECK_OK_IN_THE_END(pst_exchange_end(postmaster));
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
