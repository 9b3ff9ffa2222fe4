// A halo that is wrong, late or given up gets an error, and harms nothing.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "common.h"
#include "host.h"

enum { SEND = PST_HALO_SEND, RECEIVE = PST_HALO_RECEIVE, ADD = PST_HALO_ADD };

static int peer;

/* Item 0 goes to the peer's item 1. */
static pst_halo *open_swap(void) {
    pst_halo *halo = open_halo(0, 2);
    CHECK_OK(pst_halo_block(halo, SEND, peer, 0, 0, 0, 1));
    CHECK_OK(pst_halo_block(halo, RECEIVE, peer, 0, 0, 1, 1));
    return halo;
}

static void swap_and_destroy(pst_halo *halo) {
    double data[2] = {rank + 5, 0};
    exchange(halo, data);
    CHECK_EQUAL(data[1], peer + 5);
    CHECK_OK(pst_halo_destroy(halo));
}

#define REFUSED(call, status, text) CHECK_STATUS(call, PST_ERROR_##status, text)

static void bad_declarations_leave_no_trace(void) {
    pst_halo *halo;
    REFUSED(pst_halo_create(context, -1, &halo), ARGUMENT, "-1");
    CHECK(!halo);
    REFUSED(pst_halo_create(context, 0, NULL), ARGUMENT, "out");
    REFUSED(pst_halo_end(NULL), ARGUMENT, "NULL");
    CHECK_OK(pst_halo_create(context, 0, &halo));
    REFUSED(pst_halo_block(halo, SEND, peer, 0, PST_ALL_ARRAYS, 0, 1), STATE, "pst_halo_array");
    REFUSED(pst_halo_array(halo, 4, 0, 0), ARGUMENT, "item size");
    REFUSED(pst_halo_array(halo, 4, 12, PST_TYPE_DOUBLE), ARGUMENT, "12 bytes");
    REFUSED(pst_halo_array(halo, 4, 8, 99), ARGUMENT, "99");
    REFUSED(pst_halo_array(halo, SIZE_MAX, 8, 0), LIMIT, "no memory");
    CHECK_OK(pst_halo_array(halo, 4, 8, PST_TYPE_DOUBLE));
    CHECK_OK(pst_halo_array(halo, 2, 8, 0));
    REFUSED(pst_halo_block(halo, 0, peer, 0, 0, 0, 1), ARGUMENT, "no action");
    REFUSED(pst_halo_block(halo, SEND, 2, 0, 0, 0, 1), ARGUMENT, "rank 2");
    REFUSED(pst_halo_block(halo, SEND, MPI_ANY_SOURCE, 0, 0, 0, 1), ARGUMENT, "MPI_ANY_SOURCE");
    REFUSED(pst_halo_block(halo, SEND, peer, -1, 0, 0, 1), ARGUMENT, "tag");
    REFUSED(pst_halo_block(halo, SEND, peer, 0, 2, 0, 1), ARGUMENT, "array 2");
    REFUSED(pst_halo_block(halo, SEND, peer, 0, 0, 0, -1), ARGUMENT, "-1");
    REFUSED(pst_halo_block(halo, SEND, peer, 0, 0, 2, 3), ARGUMENT, "item 4");
    REFUSED(pst_halo_block(halo, SEND, peer, 0, PST_ALL_ARRAYS, 0, 3), ARGUMENT, "has 2 items");
    REFUSED(pst_halo_block(halo, ADD, peer, 0, PST_ALL_ARRAYS, 0, 1), ARGUMENT, "array 1");
    int64_t twos[17] = {2, 2}, back[17] = {-1, 1};
    REFUSED(pst_halo_strided(halo, SEND, peer, 0, 0, 0, 2, twos, back), ARGUMENT, "item -1");
    REFUSED(pst_halo_strided(halo, SEND, peer, 0, 0, 0, 17, twos, back), LIMIT, "17 axes");
    REFUSED(pst_halo_strided(halo, SEND, peer, 0, 0, 0, 2, twos, NULL), ARGUMENT, "strides");
    REFUSED(pst_halo_indexed(halo, SEND, peer, 0, 0, (int64_t[]){1, 4}, 2), ARGUMENT, "entry 1");
    REFUSED(pst_halo_indexed(halo, SEND, peer, 0, 0, back, 1), ARGUMENT, "-1");
    REFUSED(pst_halo_datatype(halo, SEND, peer, 0, 0, 0, 1, MPI_DATATYPE_NULL), ARGUMENT, "NULL");
    REFUSED(pst_halo_datatype(halo, SEND, peer, 0, 0, 3, 2, MPI_DOUBLE), ARGUMENT, "byte 39");
    REFUSED(pst_halo_datatype(halo, ADD, peer, 0, 0, 0, 1, MPI_FLOAT), ARGUMENT, "cuts through");
    CHECK_OK(pst_halo_block(halo, SEND, MPI_PROC_NULL, 0, 0, -7, 100));
    REFUSED(pst_halo_array(halo, 4, 8, 0), STATE, "arrays first");
    CHECK_OK(pst_halo_block(halo, SEND, peer, 0, 0, 0, 1));
    CHECK_OK(pst_halo_block(halo, RECEIVE, peer, 0, 1, 1, 1));
    CHECK_OK(pst_halo_block(halo, RECEIVE, peer, 9, 1, 0, 0));

    double out[4] = {rank + 1}, in[2] = {0};
    int done;
    REFUSED(pst_halo_end(halo), STATE, "pst_halo_begin");
    REFUSED(pst_halo_test(halo, &done), STATE, "pst_halo_begin");
    REFUSED(begin(halo, out), ARGUMENT, "has 2");
    REFUSED(pst_halo_begin(halo, (void *[]){out, NULL}, 2), ARGUMENT, "array 1 is NULL");
    CHECK_OK(pst_halo_begin(halo, (void *[]){out, in}, 2));
    REFUSED(pst_halo_begin(halo, (void *[]){in, out}, 2), STATE, "pst_halo_end");
    REFUSED(pst_halo_block(halo, SEND, peer, 0, 0, 0, 1), STATE, "fixed");
    REFUSED(pst_halo_destroy(halo), STATE, "pst_halo_end");
    REFUSED(pst_context_destroy(context), STATE, "still exist");
    CHECK_OK(pst_halo_end(halo));
    CHECK(in[0] == 0 && in[1] == peer + 1);
    CHECK_OK(pst_halo_destroy(halo));
}

/* Rank 0 sends faces of `sent` items with tags from 0, and rank 1 expects `expected`. */
static void differ(int faces, const int *sent, const int *expected, const char *text) {
    double data[4] = {rank, rank, rank, rank};
    pst_halo *halo = open_halo(0, 4);
    for (int tag = 0; tag < faces; tag++)
        CHECK_OK(pst_halo_block(halo, rank ? RECEIVE : SEND, peer, tag, 0, 0, (rank ? expected : sent)[tag]));
    CHECK_OK(begin(halo, data));
    REFUSED(pst_halo_end(halo), MISMATCH, text);
    REFUSED(begin(halo, data), MISMATCH, text);
    CHECK_EQUAL(data[0], rank);
    CHECK_OK(pst_halo_destroy(halo));
    swap_and_destroy(open_swap());
}

static void unequal_faces_fail_on_both_ranks_and_name_them(void) {
    differ(1, (int[]){3}, (int[]){4}, "rank 0 sends 24 bytes with tag 0 to rank 1, which expects 32");
    differ(3, (int[]){1, 2, 3}, (int[]){1, 3, 2}, "16 bytes with tag 1 to rank 1, which expects 24");
    differ(2, (int[]){0, 2}, (int[]){2, 0}, "0 bytes with tag 0 to rank 1, which expects 16");
    differ(1, (int[]){2}, (int[]){0}, "16 bytes with tag 0 to rank 1, which expects 0");
    differ(1, (int[]){0}, (int[]){2}, "0 bytes with tag 0 to rank 1, which expects 16");
    int sent[40], expected[40];
    for (int tag = 0; tag < 40; tag++) sent[tag] = 1 + (tag == 38), expected[tag] = 1 + (tag == 39);
    differ(40, sent, expected, "rank 0 sends 328 bytes to rank 1");

    double data[4] = {0};
    pst_halo *halo = open_halo(0, 4);
    CHECK_OK(pst_halo_block(halo, SEND, rank, 0, 0, 0, 1));
    CHECK_OK(pst_halo_block(halo, RECEIVE, rank, 0, 0, 1, 3));
    CHECK_OK(begin(halo, data));
    REFUSED(pst_halo_end(halo), MISMATCH, "which expects 24");
    CHECK_OK(pst_halo_destroy(halo));
}

static void a_neighbour_that_has_destroyed_its_halo_is_not_waited_for(void) {
    double data[2] = {0};
    pst_halo *halo = open_swap();
    exchange(halo, data);
    if (rank == 0) {
        CHECK_OK(begin(halo, data));
        REFUSED(pst_halo_end(halo), STATE, "rank 1 has destroyed");
    }
    CHECK_OK(pst_halo_destroy(halo));
}

static int meddle(void *halo, const pst_message *message, pst_reply *reply) {
    (void)message, (void)reply;
    REFUSED(pst_halo_end(halo), STATE, "another call");
    REFUSED(pst_halo_destroy(halo), STATE, "another call");
    return 0;
}

static void a_wait_serves_requests_which_cannot_take_its_halo(void) {
    pst_postmaster *postmaster;
    pst_halo *halo = open_swap();
    size_t got;
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    CHECK_OK(pst_on_get(postmaster, 1, meddle, halo));
    if (rank == 0) CHECK_OK(pst_get(postmaster, 1, 1, 0, NULL, 0, NULL, 0, &got));
    swap_and_destroy(halo);
    CHECK_OK(pst_postmaster_destroy(postmaster));
}

static int swap_in_a_set(void *done, const pst_message *message) {
    (void)message;
    swap_and_destroy(open_swap());
    return *(int *)done = 1, 0;
}

static void a_sets_handler_may_exchange_a_halo(void) {
    pst_postmaster *postmaster;
    int done = 0;
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    CHECK_OK(pst_on_message(postmaster, 1, swap_in_a_set, &done));
    CHECK_OK(pst_set(postmaster, rank, 1, 0, NULL, 0));
    while (!done) CHECK_OK(pst_poll(context));
    CHECK_OK(pst_postmaster_destroy(postmaster));
}

/* No credit paces these, and MPI may move the larger only while both ranks call it. */
static void steady_exchanges_bear_a_late_rank_and_one_that_then_blocks_in_mpi(void) {
    for (int64_t items = 1; items < 200000; items *= 50) {
        double *data = calloc(2 * (size_t)items, sizeof *data);
        pst_halo *halo = open_halo(0, 2 * (size_t)items);
        CHECK(data);
        CHECK_OK(pst_halo_block(halo, SEND, peer, 0, 0, 0, items));
        CHECK_OK(pst_halo_block(halo, RECEIVE, peer, 0, 0, items, items));
        for (int round = 0; round < 150; round++) {
            data[0] = data[items - 1] = 2 * round + rank;
            if (round % 40 == 20 + rank) pause_for(0.02);
            exchange(halo, data);
            CHECK(data[items] == 2 * round + peer && data[2 * items - 1] == data[items]);
            if (round % 20 < 2) MPI_Barrier(MPI_COMM_WORLD);
        }
        CHECK_OK(pst_halo_destroy(halo));
        free(data);
    }
}

static void a_wait_times_out_goes_on_and_learns_of_an_abandon(void) {
    pst_context *patient = context;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, rank ? "" : "timeout=0.2", &context));
    double data[2] = {rank + 1, 0};
    pst_status status;
    int done;
    pst_halo *halo = open_swap();
    if (rank == 0) {
        CHECK_OK(begin(halo, data));
        REFUSED(pst_halo_end(halo), TIMEOUT, "in pst_halo_end for rank 1");
        while ((status = pst_halo_test(halo, &done)) == PST_OK) CHECK(!done);
        REFUSED(status, TIMEOUT, "in pst_halo_test for rank 1");
    }
    meet();
    if (rank == 1) CHECK_OK(begin(halo, data));
    while ((status = pst_halo_end(halo)) == PST_ERROR_TIMEOUT) continue;
    CHECK_OK(status);
    CHECK_EQUAL(data[1], peer + 1);
    if (rank == 0) {
        CHECK_OK(begin(halo, data));
        meet();
        while ((status = pst_halo_end(halo)) == PST_ERROR_TIMEOUT) continue;
        REFUSED(status, STATE, "rank 1");
        CHECK_OK(pst_context_abandon(context));
    } else {
        meet();
        CHECK_OK(pst_context_abandon(context));
        REFUSED(begin(halo, data), STATE, "abandoned");
    }
    meet();
    CHECK_OK(pst_halo_destroy(halo));
    context = patient;
}

int main(void) {
    open_job(MPI_THREAD_FUNNELED, "stall_report=20");
    peer = 1 - rank;
    RUN(bad_declarations_leave_no_trace);
    RUN(unequal_faces_fail_on_both_ranks_and_name_them);
    RUN(a_neighbour_that_has_destroyed_its_halo_is_not_waited_for);
    RUN(a_wait_serves_requests_which_cannot_take_its_halo);
    RUN(a_sets_handler_may_exchange_a_halo);
    RUN(steady_exchanges_bear_a_late_rank_and_one_that_then_blocks_in_mpi);
    RUN(a_wait_times_out_goes_on_and_learns_of_an_abandon);
    return close_job();
}
