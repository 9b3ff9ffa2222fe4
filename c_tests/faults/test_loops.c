// A loop around a test call learns of all that a wait does.
// LABEL: alone
// RUN: ranks=2
#include "cases.h"

static pst_ticket tickets[20];

static void begin(int gets) {
    for (int i = 0; i < 20 && gets; i++)
        CHECK_OK(pst_get_begin(postmaster, last, ECHO, 0, NULL, 0, &tickets[i]));
    if (!gets) CHECK_OK(pst_exchange_begin(postmaster));
}

/* Goes round all the gets, as a host would. */
static pst_status test_until_news(int gets) {
    pst_status status = PST_OK;
    for (int done = 0, turn = 0; status == PST_OK && !done; turn++, sched_yield())
        status = gets ? pst_get_test(postmaster, tickets[turn % 20], &done)
                      : pst_exchange_test(postmaster, &done);
    return status;
}

CASE_WITH(a_test_loop_is_reported_and_times_out_and_can_go_on, 2, "stall_report=0.02 timeout=0.05") {
    for (int gets = 0; gets < 2; gets++) {
        const char *call = gets ? "pst_get_test" : "pst_exchange_test";
        if (rank == last) host_await(0);
        if (rank == 0 || !gets) begin(gets);
        if (rank == 0) {
            capture errors = capture_begin(STDERR_FILENO);
            CHECK_STATUS(test_until_news(gets), PST_ERROR_TIMEOUT, "for rank 1");
            CHECK_CONTAINS(capture_end(errors), call);
            host_signal(last);
            CHECK_OK_IN_THE_END(test_until_news(gets));
        }
        CHECK_OK_IN_THE_END(gets ? pst_fence(postmaster) : pst_exchange_end(postmaster));
        host_barrier();
    }
}

CASE_WITH(work_between_two_tests_is_no_waiting, 2, "timeout=0.04") {
    if (rank == last) host_await(0);
    begin(0);
    for (int done, test = 0; rank == 0 && test < 3; test++, pause_for(0.03))
        CHECK_OK(pst_exchange_test(postmaster, &done));
    if (rank == 0) host_signal(last);
    CHECK_OK_IN_THE_END(pst_exchange_end(postmaster));
}

CASE_WITH(ranks_that_test_different_exchanges_are_both_told, 2, "stall_report=0.4") {
    pst_postmaster *first = postmaster, *second = open_postmaster(context);
    if (rank == last) postmaster = second;
    begin(0);
    CHECK_STATUS(test_until_news(0), PST_ERROR_MISMATCH, "another postmaster");
    postmaster = first;
    host_barrier();
    abandon_context();
    CHECK_OK(pst_postmaster_destroy(second));
}

static void check_told_of_abandoning(int gets) {
    if (rank == 0) begin(gets);
    host_barrier();
    if (rank == 0) CHECK_STATUS(test_until_news(gets), PST_ERROR_STATE, "rank 1 has abandoned");
    abandon_context();
    host_barrier();
}

CASE_WITH(a_loop_on_an_exchange_learns_of_an_abandon, 2, "") { check_told_of_abandoning(0); }

CASE_WITH(a_loop_on_gets_learns_of_an_abandon, 2, "") { check_told_of_abandoning(1); }

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
