// Getters that get: chains, cycles and floods, on a thread's stack and on a fiber's.
// RUN: ranks=1,3
// LABEL: native
#include "cases.h"

#include <ucontext.h>

enum { HOP = OWN, RELAY };

static int depth, deepest;

/* Passes the get on to the next rank `target` times, and answers with the number of getters. */
static int hop(void *user, const pst_message *get, pst_reply *reply) {
    uint64_t hops = 0;
    (void)user;
    if (++depth > deepest) deepest = depth;
    pst_status status = PST_OK;
    if (get->target > 0)
        status = pst_get(postmaster, next, HOP, get->target - 1, NULL, 0, &hops, sizeof hops, NULL);
    depth--;
    hops++;
    return status == PST_OK ? pst_reply_append(reply, &hops, sizeof hops) : pst_fail(pst_last_error());
}

static void start_hopping(void) {
    depth = deepest = 0;
    CHECK_OK(pst_on_get(postmaster, HOP, hop, NULL));
}

static void check_chain(uint64_t length) {
    uint64_t hops = 0;
    CHECK_OK(pst_get(postmaster, next, HOP, length - 1, NULL, 0, &hops, sizeof hops, NULL));
    CHECK_EQUAL(hops, length);
}

static void go_to_the_limit_and_past_it(void) {
    uint64_t most = (uint64_t)ranks * (PST_MAX_DEPTH - 1) + 1;
    start_hopping();
    if (rank == 0) {
        check_chain(most);
        if (ranks == 1)
            CHECK_STATUS(pst_get(postmaster, next, HOP, most, NULL, 0, NULL, 0, NULL),
                         PST_ERROR_HANDLER, "512 handlers are waiting");
        check_chain(3);
    }
    FENCE();
}

CASE(a_cycle_goes_to_the_stated_depth_and_no_further, 1) { go_to_the_limit_and_past_it(); }

CASE(a_fiber_with_a_small_stack_nests_as_deep, 1) {
    enum { BELOW = 1 << 20, STACK = 96 << 10 };
    char *memory = calloc(BELOW + STACK, 1);
    ucontext_t scheduler, fiber;
    CHECK(memory && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = memory + BELOW, .ss_size = STACK};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, go_to_the_limit_and_past_it, 0);
    CHECK(swapcontext(&scheduler, &fiber) == 0);
    CHECK(!memcmp(memory, memory + 1, BELOW - 1));
    free(memory);
}

CASE(cycles_from_all_ranks_at_once_end, 1) {
    start_hopping();
    for (uint64_t length = 1; length < 20; length++) check_chain(length);
    FENCE();
}

CASE(a_flood_of_gets_whose_getters_get_does_not_nest, 3) {
    enum { GETS = 1000 };
    static pst_ticket tickets[GETS];
    start_hopping();
    for (int i = 0; i < GETS && rank == 0; i++)
        CHECK_OK(pst_get_begin(postmaster, 1, HOP, 2, NULL, 0, &tickets[i]));
    for (int i = 0; i < GETS && rank == 0; i++) {
        uint64_t hops;
        CHECK_OK(pst_get_end(postmaster, tickets[i], &hops, sizeof hops, NULL));
        CHECK_EQUAL(hops, 3);
    }
    FENCE();
    CHECK_THAT(deepest, <, PST_MAX_DEPTH / 2);
}

CASE(a_waiting_getter_serves_the_get_that_its_peer_needs_first, 3) {
    start_hopping();
    if (rank == 0) check_chain(2);
    if (rank == 2) CHECK_OK(pst_hold(postmaster));
    while (rank == 2 && !host_signalled(1)) poll_once();
    if (rank == 2) CHECK_OK(echo(1, 7));
    if (rank == 2) CHECK_OK(pst_release(postmaster));
    if (rank == 1) host_signal(2);
    FENCE();
}

static int ask_a_rank_that_has_gone_on(void *user, const pst_message *message) {
    (void)user, (void)message;
    host_await(next);
    check_chain(2 * (uint64_t)ranks);
    /* The next step's requests were passed, and still wait for this one to end. */
    CHECK_EQUAL(mail_count, 0);
    return 0;
}

CASE(a_cycle_comes_back_to_a_handler_whose_exchange_has_not_returned, 2) {
    start_hopping();
    CHECK_OK(pst_on_message(postmaster, OWN, ask_a_rank_that_has_gone_on, NULL));
    if (rank == 0) CHECK_OK(pst_send(postmaster, 0, OWN, 0, NULL, 0));
    EXCHANGE();
    if (rank > 0) SET(0, 1, 8);
    if (rank == 1) host_signal(0);
    if (rank > 0) CHECK_THAT(mail_count_at(0), >=, 1);
    FENCE();
}

CASE(a_cycle_comes_back_to_a_rank_between_begin_and_end, 2) {
    start_hopping();
    CHECK_OK(pst_exchange_begin(postmaster));
    for (int done; rank == 0 && !host_signalled(last);) CHECK_OK(pst_exchange_test(postmaster, &done));
    if (rank == 0) check_chain((uint64_t)ranks);
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank == last) host_signal(0);
    FENCE();
}

static int end_a_get(void *ticket, const pst_message *get, pst_reply *reply) {
    uint64_t value;
    (void)get;
    CHECK_OK(pst_get_end(postmaster, *(pst_ticket *)ticket, &value, sizeof value, NULL));
    return pst_reply_append(reply, &value, sizeof value);
}

CASE(a_getter_may_end_a_get_that_was_begun_outside_it, 1) {
    pst_ticket ticket;
    CHECK_OK(pst_on_get(postmaster, RELAY, end_a_get, &ticket));
    for (uint64_t is_done = 0, value; is_done < 2; is_done++) {
        CHECK_OK(pst_get_begin(postmaster, next, ECHO, 0, &is_done, sizeof is_done, &ticket));
        if (is_done) FENCE();
        CHECK_OK(pst_get(postmaster, rank, RELAY, 0, NULL, 0, &value, sizeof value, NULL));
        CHECK_EQUAL(value, is_done);
    }
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
