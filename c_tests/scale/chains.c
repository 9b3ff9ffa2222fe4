// Handlers send, and those handlers send, a million times over, and the stack does not grow.
// RUN: ranks=1
// RUN: ranks=2,3 label=slow
#include "cases.h"

enum { LINKS = 1000000 };

typedef struct chain {
    uintptr_t lowest, highest;
    long long links;
} chain;

static int pass_it_on(void *user, const pst_message *message) {
    chain *c = user;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame < c->lowest) c->lowest = frame;
    if (frame > c->highest) c->highest = frame;
    c->links++;
    if (message->target == 1) return 0;
    return (message->kind == PST_KIND_SET ? pst_set : pst_send)(postmaster, next, OWN,
                                                                message->target - 1, NULL, 0);
}

static void check_chain(int of_sets) {
    chain c = {.lowest = UINTPTR_MAX};
    CHECK_OK(pst_on_message(postmaster, OWN, pass_it_on, &c));
    if (rank == 0) CHECK_OK((of_sets ? pst_set : pst_send)(postmaster, next, OWN, LINKS, NULL, 0));
    CHECK_OK(of_sets ? pst_fence(postmaster) : pst_quiesce(postmaster, NULL));
    CHECK_EQUAL(host_reduce(c.links, MPI_SUM), LINKS);
    CHECK_THAT(c.highest - c.lowest, <, 16 * KIB);
    CHECK_THAT(counters().peak_memory, <, 2 * MIB);
}

CASE(a_million_messages_each_sent_by_the_last_ones_handler, 1) { check_chain(0); }

CASE(a_million_sets_each_made_by_the_last_ones_handler, 1) { check_chain(1); }

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
