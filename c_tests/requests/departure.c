// When sets leave their maker: at once, joined, or by pst_dispatch.
// RUN: ranks=2
#include "cases.h"

enum { MANY = 3000 };

static void make_sets(int count) {
    for (int i = 0; i < count; i++) SET(last, (uint64_t)i, i % 500 == 499 ? 9000 : (size_t)i % 40);
}

/* Rank 0 does `make`, and then only calls MPI, until the last rank has served `count` sets. */
static void check_sets_arrive(void (*make)(int), int count) {
    forget_mail();
    host_barrier();
    if (rank == 0) make(count), host_await(last);
    while (rank == last && mail_count < (size_t)count) poll_once();
    for (int i = 0; i < count && rank == last; i++) CHECK_EQUAL(mail[i].target, i);
    if (rank == last) host_signal(0);
    FENCE();
}

CASE(a_short_run_of_sets_leaves_at_once, 2) {
    for (int count = 1; count <= 32; count *= 2) check_sets_arrive(make_sets, count);
}

static void make_and_dispatch(int count) {
    make_sets(count);
    CHECK_OK(pst_dispatch(postmaster));
}

static int dispatch_in_handler(void *user, const pst_message *set) {
    (void)user;
    make_and_dispatch((int)set->target);
    host_await(last);
    host_signal(rank);
    return 0;
}

CASE(dispatch_sends_a_long_run, 2) { check_sets_arrive(make_and_dispatch, MANY); }

CASE_WITH(dispatch_sends_joined_sets, 2, "join=on") { check_sets_arrive(make_and_dispatch, MANY); }

CASE_WITH(a_handler_may_dispatch, 2, "join=on") {
    CHECK_OK(pst_on_message(postmaster, OWN, dispatch_in_handler, NULL));
    if (rank == 0) CHECK_OK(pst_set(postmaster, 0, OWN, 10, NULL, 0));
    while (rank == 0 ? !host_signalled(0) : mail_count < 10) poll_once();
    if (rank == last) host_signal(0);
}

static pst_ticket ticket;

static void make_and_poll(int count) { make_sets(count), poll_once(); }

static void make_and_test(int count) {
    int done;
    make_sets(count);
    CHECK_OK(pst_get_test(postmaster, ticket, &done));
}

static void make_and_wait(int count) {
    make_sets(count);
    CHECK_OK(pst_get_end(postmaster, ticket, NULL, 0, NULL));
}

CASE_WITH(joined_sets_leave_with_a_poll_a_test_or_a_wait_that_is_over_at_once, 2, "join=on") {
    CHECK_OK(pst_get_begin(postmaster, MPI_PROC_NULL, ECHO, 0, NULL, 0, &ticket));
    check_sets_arrive(make_and_poll, 10);
    check_sets_arrive(make_and_test, 10);
    check_sets_arrive(make_and_wait, 10);
}

static int hold_at_the_third(void *user, const pst_message *set) {
    if (set->target == 2) CHECK_OK(pst_hold(postmaster));
    return log_message(user, set);
}

CASE_WITH(a_hold_stops_joined_sets_midway, 1, "join=on") {
    CHECK_OK(pst_on_message(postmaster, OWN, hold_at_the_third, NULL));
    for (uint64_t i = 0; i < 6; i++) CHECK_OK(post(pst_set, rank, OWN, i, 8));
    poll_a_while();
    CHECK_EQUAL(mail_count, 3);
    CHECK_OK(pst_release(postmaster));
    poll_once();
    for (uint64_t i = 0; i < 6; i++) CHECK_MAIL(rank, i, 8);
    CHECK_NO_MORE_MAIL();
}

CASE_WITH(no_set_joins_others_after_an_abandon, 1, "join=on") {
    SET(next, 1, 8);
    host_barrier();
    CHECK_OK(pst_context_abandon(context));
    context = NULL;
    CHECK_STATUS(post(pst_set, next, LOG, 1, 8), PST_ERROR_STATE, "abandon");
    CHECK_STATUS(pst_dispatch(postmaster), PST_ERROR_STATE, "abandon");
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
