// A rank that is late, in another collective, or gone.
// LABEL: alone
// RUN: ranks=3
// RUN: ranks=2 label=slow
#include "cases.h"

#include <pthread.h>
#include <sys/stat.h>

static void check_blames_the_last_rank(const char *text) {
    char blame[32];
    snprintf(blame, sizeof blame, "for rank %d", last);
    CHECK_CONTAINS(text, blame);
}

/* The last rank stays out of the library until rank 0's call has timed out. The others may go on. */
#define CHECK_TIMES_OUT(call, name)                                                                \
    do {                                                                                           \
        if (rank == last) host_await(0);                                                           \
        if (rank != 0) break;                                                                      \
        double start = MPI_Wtime();                                                                \
        CHECK_STATUS(call, PST_ERROR_TIMEOUT, name);                                               \
        CHECK(MPI_Wtime() - start >= 0.099);                                                       \
        host_signal(last);                                                                         \
    } while (0)

CASE_WITH(an_exchange_that_timed_out_goes_on_when_called_again, 2, "timeout=0.1") {
    CHECK_OK_IN_THE_END(pst_exchange(postmaster));
    SEND(PST_ALL_RANKS, 1, 200 * KIB);
    CHECK_OK(pst_reduce_int64(postmaster, 0, PST_OP_SUM, 1));
    CHECK_TIMES_OUT(pst_exchange(postmaster), "pst_exchange");
    if (rank == 0) {
        CHECK_CONTAINS(pst_last_error(), "step 1");
        check_blames_the_last_rank(pst_last_error());
        SEND(last, 2, 8);
    }
    CHECK_OK_IN_THE_END(pst_exchange(postmaster));
    for (int from = 0; from < ranks; from++) CHECK_MAIL(from, 1, 200 * KIB);
    CHECK_NO_MORE_MAIL();
    int64_t sum;
    CHECK_OK(pst_reduced_int64(postmaster, 0, &sum));
    CHECK_EQUAL(sum, ranks);
    CHECK_OK_IN_THE_END(pst_exchange(postmaster));
    if (rank == last) CHECK_MAIL(0, 2, 8);
    CHECK_EQUAL(pst_step(postmaster), 3);
}

static void check_quiesce_resumes(void) {
    SEND(PST_ALL_RANKS, 1, 8);
    CHECK_TIMES_OUT(pst_quiesce(postmaster, NULL), "pst_quiesce");
    CHECK_OK_IN_THE_END(pst_quiesce(postmaster, NULL));
    CHECK(mail_count == (size_t)ranks && pst_step(postmaster) == 2);
}

CASE_WITH(a_sparse_exchange_resumes, 2, "timeout=0.1 exchange=sparse") { check_quiesce_resumes(); }

CASE_WITH(an_exchange_by_node_resumes, 2, "timeout=0.1 exchange=by_node") { check_quiesce_resumes(); }

CASE_WITH(a_fence_that_timed_out_goes_on_when_called_again, 2, "timeout=0.1") {
    SET(next, 1, 8);
    CHECK_TIMES_OUT(pst_fence(postmaster), "pst_fence");
    if (rank == 0) CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "pst_fence");
    CHECK_OK_IN_THE_END(pst_fence(postmaster));
    CHECK_MAIL(previous, 1, 8);
    CHECK_TIMES_OUT(pst_postmaster_destroy(postmaster), "pst_postmaster_destroy");
}

CASE_WITH(a_flush_that_timed_out_goes_on_when_called_again, 2, "timeout=0.1") {
    if (rank == 0) SET(last, 1, 8);
    CHECK_TIMES_OUT(pst_flush(postmaster, PST_ALL_RANKS), "pst_flush");
    if (rank != 0) return;
    check_blames_the_last_rank(pst_last_error());
    CHECK_OK_IN_THE_END(pst_flush(postmaster, PST_ALL_RANKS));
}

CASE_WITH(a_get_that_timed_out_never_writes_its_value, 2, "timeout=0.1") {
    uint64_t word = 1, value = 0, later = 0;
    size_t size;
    pst_ticket ticket = 0;
    CHECK_TIMES_OUT(pst_get(postmaster, last, ECHO, 0, &word, 8, &value, 8, &size), "pst_get");
    if (rank == 0) check_blames_the_last_rank(pst_last_error());
    if (rank == 0) CHECK_OK_IN_THE_END(echo(last, 2));
    CHECK_OK_IN_THE_END(pst_fence(postmaster));

    if (rank == 0) CHECK_OK(pst_get_begin(postmaster, last, ECHO, 0, &word, 8, &ticket));
    CHECK_TIMES_OUT(pst_get_end(postmaster, ticket, &value, 8, &size), "pst_get_end");
    if (rank == 0) CHECK_OK_IN_THE_END(pst_get_end(postmaster, ticket, &later, 8, &size));
    CHECK(value == 0 && later == (rank == 0));
}

/* Lets the last rank go once rank 0 has written to stderr. */
static void *watch_stderr(void *unused) {
    struct stat written = {0};
    while (fstat(STDERR_FILENO, &written) == 0 && written.st_size == 0) pause_for(0.002);
    fclose(fopen("reported", "w"));
    return unused;
}

static void check_stall_report(int wait, const char *call) {
    pthread_t watcher;
    capture errors = capture_begin(STDERR_FILENO);
    host_barrier();
    if (rank == 0) CHECK(!pthread_create(&watcher, NULL, watch_stderr, NULL));
    while (rank == last && remove("reported") != 0) pause_for(0.002);
    if (wait == 0) EXCHANGE();
    if (wait == 1 && rank == 0) CHECK_OK(echo(last, 1));
    FENCE();
    const char *report = capture_end(errors);
    if (rank != 0) return;
    CHECK(!pthread_join(watcher, NULL));
    CHECK_CONTAINS(report, "postillion: rank 0 has waited");
    CHECK_CONTAINS(report, call);
    check_blames_the_last_rank(report);
}

CASE_WITH(a_stall_report_names_the_call_and_the_late_rank, 2, "stall_report=0.1") {
    check_stall_report(0, "pst_exchange (step 0)");
    check_stall_report(1, "pst_get");
    check_stall_report(2, "pst_fence");
}

static void check_mismatch(pst_status status, const char *one, const char *other) {
    CHECK_STATUS(status, PST_ERROR_MISMATCH, one);
    CHECK_CONTAINS(pst_last_error(), other);
    CHECK(pst_exchange(postmaster) != PST_OK);
}

CASE_WITH(ranks_in_different_collectives_are_all_told_so, 2, "") {
    EXCHANGE();
    check_mismatch(rank == last ? pst_fence(postmaster) : pst_exchange(postmaster), "pst_fence",
                   "pst_exchange");
}

CASE_WITH(exchanges_of_different_postmasters_are_a_mismatch, 2, "") {
    if (*path) return;
    pst_postmaster *another = open_postmaster(context);
    check_mismatch(pst_exchange(rank == last ? another : postmaster), "pst_exchange", "postmaster");
    CHECK_OK(pst_postmaster_destroy(another));
}

CASE_WITH(a_rank_that_stops_a_step_early_is_a_mismatch, 2, "exchange=sparse") {
    if (!path_has("transport=mpi")) return;
    if (rank != last) {
        check_mismatch(pst_exchange(postmaster), "pst_exchange", "pst_postmaster_destroy");
    } else {
        CHECK_STATUS(pst_postmaster_destroy(postmaster), PST_ERROR_MISMATCH, "pst_exchange");
    }
}

CASE_WITH(abandoning_is_local_and_leaves_children_that_can_only_be_freed, 1, "") {
    pst_lane *lane = lane_at(1);
    SEND(next, 1, 8);
    send_on_lane(lane, next, 1, 8);
    SET(next, 1, MIB);
    CHECK_OK(pst_exchange_begin(postmaster));
    SEND(next, 1, 8);
    host_barrier();
    if (rank > 0) host_await(previous);
    CHECK_OK(pst_context_abandon(context));
    context = NULL;
    if (rank < last) host_signal(next);
    CHECK_STATUS(post(pst_send, next, LOG, 1, 8), PST_ERROR_STATE, "abandon");
    CHECK_STATUS(pst_lane_send(lane, next, LOG, 1, NULL, 0), PST_ERROR_STATE, "abandon");
    CHECK_STATUS(post(pst_set, next, LOG, 1, 8), PST_ERROR_STATE, "abandon");
    CHECK_STATUS(pst_exchange_end(postmaster), PST_ERROR_STATE, "abandon");
}

static void check_told_of_abandoning(int by_get) {
    char name[32];
    EXCHANGE();
    host_barrier();
    if (rank == last) abandon_context();
    snprintf(name, sizeof name, "rank %d", last);
    if (rank != last) {
        CHECK_STATUS(by_get ? echo(last, 1) : pst_exchange(postmaster), PST_ERROR_STATE, "abandon");
        CHECK_CONTAINS(pst_last_error(), name);
    }
    host_barrier();
}

CASE_WITH(an_exchange_does_not_wait_for_a_rank_that_abandoned, 2, "") { check_told_of_abandoning(0); }

CASE_WITH(a_get_does_not_wait_for_a_rank_that_abandoned, 2, "") { check_told_of_abandoning(1); }

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
