// What the handlers of requests may call, how deep they nest, and how idle ranks serve them.
// RUN: ranks=1,2,3 timeout=240
// RUN: ranks=2 timeout=240 env=PST_JOIN=on
#include "cases.h"

static int getter_that_tries_to_wait(void *user, const pst_message *message, pst_reply *reply) {
    (void)user;
    CHECK_STATUS(pst_flush(postmaster, message->source), PST_ERROR_STATE, "pst_flush");
    CHECK_STATUS(pst_fence(postmaster), PST_ERROR_STATE, "pst_fence");
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "pst_exchange");
    CHECK_STATUS(pst_poll(context), PST_ERROR_STATE, "pst_poll");
    /* These come between the items of the reply, and must not disturb it. */
    CHECK_OK(pst_reply_append(reply, "ab", 2));
    SET(message->source, 1, 8);
    SEND(message->source, 2, 8);
    CHECK_OK(echo(message->source, 1));
    CHECK_OK(echo(rank, 2));
    return pst_reply_append(reply, "c", 2);
}

CASE(a_getter_may_send_set_and_get_but_wait_for_nothing_else, 1) {
    char value[4];
    size_t size;
    CHECK_OK(pst_on_get(postmaster, OWN, getter_that_tries_to_wait, NULL));
    CHECK_OK(pst_get(postmaster, next, OWN, 0, NULL, 0, value, sizeof value, &size));
    CHECK(size == 4 && !strcmp(value, "abc"));
    FENCE();
    CHECK_MAIL(next, 1, 8);
    EXCHANGE();
    CHECK_MAIL(next, 2, 8);
}

typedef struct nest {
    int from, depth, deepest, started, refused;
} nest;

static int get_while_nested(void *user, const pst_message *message) {
    nest *n = user;
    CHECK_EQUAL(message->target, n->started++);
    if (++n->depth > n->deepest) n->deepest = n->depth;
    pst_status status = echo(n->from, message->target);
    if (status != PST_OK) CHECK_STATUS(status, PST_ERROR_LIMIT, "512");
    n->refused += status != PST_OK;
    n->depth--;
    check_payload(message);
    return 0;
}

static nest flood(int makes, int to, int count, int get_from) {
    nest n = {.from = get_from};
    CHECK_OK(pst_on_message(postmaster, OWN, get_while_nested, &n));
    for (int i = 0; i < count && makes; i++) CHECK_OK(post(pst_set, to, OWN, i, 24));
    host_barrier();
    FENCE();
    return n;
}

CASE(queued_sets_that_get_from_a_third_rank_do_not_nest, 3) {
    nest n = flood(rank == 0, 1, 20000, 2);
    if (rank == 1) CHECK(n.started == 20000 && n.deepest == 1 && n.refused == 0);
}

CASE(two_ranks_that_flood_each_other_nest_500_deep, 2) {
    nest n = flood(rank == 0 || rank == last, last - rank, 500, last - rank);
    if (rank == 0 || rank == last) CHECK(n.started == 500 && n.refused == 0);
}

CASE(a_flood_past_the_depth_limit_gets_errors_and_loses_no_set, 2) {
    nest n = flood(rank == 0 || rank == last, last - rank, 5000, last - rank);
    if (rank == 0 || rank == last) CHECK_EQUAL(n.started, 5000);
    CHECK_THAT(n.deepest, <=, PST_MAX_DEPTH + 1);
    CHECK_THAT(host_reduce(n.deepest, MPI_MAX), >=, 500);
    CHECK_THAT(host_reduce(n.refused, MPI_SUM), >, 0);
    CHECK_OK(echo(next, 1));
}

CASE(sets_to_the_rank_itself_that_get_from_it_are_limited_too, 1) {
    nest n = flood(1, rank, 2000, rank);
    CHECK(n.started == 2000 && n.deepest <= PST_MAX_DEPTH + 1);
}

static int get_from_the_next_rank_then_log(void *user, const pst_message *message) {
    CHECK_OK(echo(next, 1));
    return log_message(user, message);
}

CASE(a_get_behind_a_set_is_served_while_a_handler_waits, 2) {
    /* Every rank's handler waits on the next, whose answer stands behind a set. */
    CHECK_OK(pst_on_message(postmaster, OWN, get_from_the_next_rank_then_log, NULL));
    CHECK_OK(post(pst_set, rank, OWN, 1, 8));
    SET(next, 2, 8);
    FENCE();
    CHECK_EQUAL(mail_count, 2);
}

static int try_collectives(void *user, const pst_message *message) {
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "pst_exchange");
    CHECK_STATUS(pst_fence(postmaster), PST_ERROR_STATE, "pst_fence");
    CHECK_STATUS(pst_flush(postmaster, next), PST_ERROR_STATE, "pst_flush");
    return log_message(user, message);
}

CASE(a_sets_handler_may_not_call_a_collective_inside_another, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, try_collectives, NULL));
    CHECK_OK(post(pst_set, next, OWN, 1, 8));
    FENCE();
    CHECK_OK(post(pst_set, next, OWN, 2, 8));
    EXCHANGE();
    CHECK_EQUAL(mail_count, 2);
}

/* A command: `target` steps, with gets and a fence among them. */
static int run_steps(void *commands, const pst_message *message) {
    for (uint64_t step = 0; step < message->target; step++) {
        SEND(next, step, 8);
        EXCHANGE();
        CHECK_MAIL(previous, step, 8);
        if (step == 2) CHECK_OK(echo(previous, step));
        if (step == 3) FENCE();
    }
    /* A slow worker is still here when the next command comes. */
    if (rank == last) pause_for(0.003);
    check_payload(message);
    ++*(int *)commands;
    return 0;
}

CASE(workers_run_whole_simulations_inside_sets, 1) {
    const uint64_t lengths[] = {1, 10, 1, 1, 6};
    int commands = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, run_steps, &commands));
    for (int i = 0; i < 5; i++) {
        if (rank == 0) CHECK_OK(post(pst_set, PST_ALL_RANKS, OWN, lengths[i], 100));
        while (commands <= i) poll_once();
    }
    CHECK_EQUAL(pst_step(postmaster), 19);
}

CASE(a_master_may_run_its_share_of_a_command_outside_any_handler, 1) {
    int commands = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, run_steps, &commands));
    if (rank == 0) {
        for (uint64_t length = 1; length <= 2; length++) {
            void *data = new_payload(length, 8);
            pst_message own = {.data = data, .size = 8, .target = length};
            CHECK_OK(pst_set(postmaster, PST_OTHER_RANKS, OWN, length, data, 8));
            run_steps(&commands, &own);
            free(data);
        }
    }
    while (commands < 2) CHECK_OK(pst_serve(context, 1, NULL));
    CHECK_EQUAL(pst_step(postmaster), 3);
}

static int try_to_destroy(void *user, const pst_message *message) {
    CHECK_STATUS(pst_postmaster_destroy(postmaster), PST_ERROR_STATE, "pst_postmaster_destroy");
    CHECK_STATUS(pst_poll(context), PST_ERROR_STATE, "pst_poll");
    return log_message(user, message);
}

CASE(a_sets_handler_may_not_destroy_the_postmaster_that_runs_it, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, try_to_destroy, NULL));
    CHECK_OK(post(pst_set, next, OWN, 1, 8));
    while (mail_count == 0) poll_once();
}

static double processor_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

CASE(an_idle_server_sleeps_until_its_time_is_up, 2) {
    size_t served = 1;
    double start = MPI_Wtime(), used = processor_seconds();
    CHECK_OK(pst_serve(context, 0.2, &served));
    CHECK(served == 0 && MPI_Wtime() - start >= 0.199);
    CHECK(processor_seconds() - used < 0.05);
    CHECK_OK(pst_serve(context, 0, &served));
    CHECK_EQUAL(served, 0);
}

CASE(a_sleeping_server_wakes_for_a_request, 2) {
    size_t served = 0;
    if (rank == 0) pause_for(0.02);
    if (rank == 0) SET(PST_OTHER_RANKS, 1, 8);
    if (rank == 0) return;
    CHECK_OK(pst_serve(context, 1e6, &served));
    CHECK_EQUAL(served, 1);
    CHECK_MAIL(0, 1, 8);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
