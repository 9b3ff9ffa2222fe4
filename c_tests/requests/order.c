// When a request is served: against other requests, steps, flushes, fences and holds.
// RUN: ranks=1,2,5
// RUN: ranks=3 env=PST_JOIN=on
// RUN: ranks=4 hosts=2 label=slow
#include "cases.h"

static size_t varied_size(int i) { return i % 50 == 7 ? 150 * KIB : (size_t)i % 100; }

CASE(sets_start_in_the_order_made_whatever_their_size, 1) {
    for (int i = 0; i < 300; i++) SET(next, i, varied_size(i));
    FENCE();
    for (int i = 0; i < 300; i++) CHECK_MAIL(previous, i, varied_size(i));
    CHECK_NO_MORE_MAIL();
}

CASE(a_get_sees_the_set_before_it, 1) {
    for (int i = 0; i < 20; i++) {
        SET(next, i, varied_size(i));
        CHECK_EQUAL(mail_count_at(next), i + 1);
    }
}

CASE(a_get_does_not_see_the_set_after_it, 1) {
    pst_ticket ticket;
    size_t count, size;
    SET(next, 1, 8);
    CHECK_OK(pst_get_begin(postmaster, next, LOG, 0, NULL, 0, &ticket));
    SET(next, 2, 8);
    CHECK_OK(pst_get_end(postmaster, ticket, &count, sizeof count, &size));
    CHECK_EQUAL(count, 1);
}

CASE(a_set_made_before_an_exchange_starts_before_that_step_is_delivered, 1) {
    for (int step = 0; step < 10; step++) {
        /* No message follows the set along its own path, so only the exchange can order them. */
        SET(next, step, step % 3 ? 8 : 700 * KIB);
        SEND(rank, 100, 0);
        if (rank == step % ranks) pause_for(0.0003);
        EXCHANGE();
        CHECK_MAIL(previous, step, step % 3 ? 8 : 700 * KIB);
        CHECK_MAIL(rank, 100, 0);
        CHECK_NO_MORE_MAIL();
    }
}

static uint64_t collectives_returned;

static int check_the_collective_returned(void *calls, const pst_message *message) {
    CHECK_THAT(collectives_returned, >=, message->target);
    ++*(int *)calls;
    return 0;
}

/* Keeps rank 0 in its exchange, and serving, after the others have left theirs. */
static int linger(void *user, const pst_message *message) {
    (void)user;
    pause_for(0.0005);
    return echo(last, message->target);
}

CASE(a_request_made_after_a_collective_waits_until_it_has_returned_at_the_target, 1) {
    int calls = 0;
    collectives_returned = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, check_the_collective_returned, &calls));
    CHECK_OK(pst_on_message(postmaster, OWN + 1, linger, NULL));
    for (int round = 0; round < 15; round++) {
        if (rank == 0) CHECK_OK(pst_send(postmaster, 0, OWN + 1, 0, NULL, 0));
        if (round % 3 == 0) EXCHANGE();
        if (round % 3 == 1) FENCE();
        if (round % 3 == 2) CHECK_OK(pst_quiesce(postmaster, NULL));
        CHECK_OK(pst_set(postmaster, PST_ALL_RANKS, OWN, ++collectives_returned, NULL, 0));
    }
    FENCE();
    CHECK_EQUAL(calls, 15 * ranks);
}

CASE(a_set_leaves_without_another_call, 2) {
    if (getenv("PST_JOIN")) return;
    if (rank == 0) SET(last, 1, 8);
    while (rank == last && mail_count == 0) poll_once();
    host_barrier();
}

CASE(a_set_neither_waits_for_its_target_nor_runs_handlers, 1) {
    pst_ticket ticket;
    int done;
    for (int i = 0; i < 3000; i++) SET(i % 2 ? next : rank, i, i == 1 ? 2 * MIB : 100);
    host_barrier();
    SET(next, 0, 8);
    SEND(next, 0, 100 * KIB);
    CHECK_OK(pst_get_begin(postmaster, next, ECHO, 0, NULL, 0, &ticket));
    CHECK_OK(pst_get_test(postmaster, ticket, &done));
    CHECK_NO_MORE_MAIL();
    FENCE();
    CHECK_EQUAL(mail_count, 3001);
}

CASE(creating_a_postmaster_serves_the_others, 1) {
    SET(PST_ALL_RANKS, 1, 8);
    if (rank == last) CHECK_OK(echo(0, 1));
    pst_postmaster *another = open_postmaster(context);
    FENCE();
    CHECK_EQUAL(mail_count, ranks);
    CHECK_OK(pst_postmaster_destroy(another));
}

/* Test hosts share this clock, since they share a kernel. */
static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static int finish_slowly(void *finished, const pst_message *message) {
    CHECK_OK(echo(next, message->target));
    pause_for(0.002);
    *(long long *)finished = nanoseconds();
    return 0;
}

CASE(a_flush_waits_until_the_sets_have_run, 1) {
    const int whom[] = {last, PST_ALL_RANKS};
    long long finished = 0, flushed = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, finish_slowly, &finished));
    for (int i = 0; i < 2; i++) {
        if (rank == 0) {
            CHECK_OK(pst_set(postmaster, last, OWN, 0, NULL, 0));
            CHECK_OK(pst_flush(postmaster, whom[i]));
            flushed = nanoseconds();
        }
        FENCE();
        CHECK_THAT(finished, <=, host_reduce(flushed, MPI_MAX));
    }
}

CASE(a_flush_waits_for_no_other_rank, 3) {
    if (rank == 0) {
        SET(PST_OTHER_RANKS, 1, 8);
        CHECK_OK(pst_flush(postmaster, 1));
        host_signal(last);
        CHECK_OK(pst_flush(postmaster, PST_OTHER_RANKS));
    }
    if (rank == last) host_await(0);
}

/* A tree of requests: each set causes two more, one directly and one through a getter. */
static int branch(void *calls, const pst_message *message) {
    pst_ticket ticket;
    ++*(int *)calls;
    if (message->target == 0) return 0;
    CHECK_OK(pst_set(postmaster, next, OWN, message->target - 1, NULL, 0));
    return pst_get_begin(postmaster, previous, OWN, message->target - 1, NULL, 0, &ticket);
}

static int branch_from_a_getter(void *user, const pst_message *message, pst_reply *reply) {
    (void)user, (void)reply;
    return pst_set(postmaster, previous, OWN, message->target, NULL, 0);
}

CASE(a_fence_waits_for_every_request_that_earlier_ones_cause, 1) {
    int calls = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, branch, &calls));
    CHECK_OK(pst_on_get(postmaster, OWN, branch_from_a_getter, NULL));
    for (int round = 1; round <= 3; round++) {
        if (rank == round % ranks) CHECK_OK(pst_set(postmaster, next, OWN, 7, NULL, 0));
        if (round < 3) FENCE();
        else close_postmaster();
        CHECK_EQUAL(host_reduce(calls, MPI_SUM), round * 255);
    }
}

CASE(a_wait_on_one_postmaster_serves_the_others, 2) {
    pst_postmaster *another = open_postmaster(context);
    if (rank == 0) CHECK_OK(echo(last, 1));
    CHECK_OK(pst_exchange(another));
    CHECK_OK(pst_postmaster_destroy(another));
}

CASE(no_request_is_served_until_the_last_hold_is_released, 1) {
    CHECK_STATUS(pst_release(postmaster), PST_ERROR_STATE, "pst_release");
    CHECK_OK(pst_hold(postmaster));
    CHECK_OK(pst_hold(postmaster));
    SET(next, 1, 8);
    SET(next, 2, 8);
    host_barrier();
    for (int holds = 2; holds > 0; holds--) {
        poll_a_while();
        CHECK_OK(pst_release(postmaster));
        CHECK_NO_MORE_MAIL();
    }
    while (mail_count < 2) poll_once();
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 2, 8);
}

CASE(a_holding_rank_may_ask_others_but_not_wait_for_itself, 2) {
    if (rank != 0) SET(0, 1, 8);
    if (rank != 0) return;
    CHECK_OK(pst_hold(postmaster));
    CHECK_OK(echo(last, 1));
    SET(PST_ALL_RANKS, 2, 8);
    CHECK_OK(pst_flush(postmaster, PST_OTHER_RANKS));
    CHECK_STATUS(echo(rank, 1), PST_ERROR_STATE, "pst_release");
    CHECK_STATUS(pst_flush(postmaster, rank), PST_ERROR_STATE, "pst_release");
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "pst_release");
    CHECK_STATUS(pst_fence(postmaster), PST_ERROR_STATE, "pst_release");
    CHECK_STATUS(pst_postmaster_destroy(postmaster), PST_ERROR_STATE, "pst_release");
    CHECK_NO_MORE_MAIL();
    CHECK_OK(pst_release(postmaster));
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
