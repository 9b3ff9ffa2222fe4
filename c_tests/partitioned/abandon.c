// What becomes of channels when a rank gives up its context.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
// RUN: ranks=2 hosts=2
// LABEL: alone
#define _GNU_SOURCE
#include <sys/mman.h>

#include "common.h"

enum { LONG = 100000 };

static void open_context(const char *settings) {
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, settings, &context));
}

static void abandon_and_close(side *end) {
    CHECK_OK(pst_context_abandon(context));
    close_side(end);
}

static void rounds_that_were_sent_still_arrive(void) {
    for (int count = 1; count <= LONG; count *= LONG) {
        open_context(NULL);
        if (rank == 1) meet();
        for (double end = MPI_Wtime() + 0.02; rank == 1 && MPI_Wtime() < end;) CHECK_OK(pst_poll(context));
        side end = open_pair(3, (size_t)count);
        one_round(&end);
        if (rank == 1) {
            start(&end);
            CHECK_STATUS(pst_wait(end.channel), PST_ERROR_STATE, "rank 0");
        }
        abandon_and_close(&end);
        if (rank == 0) meet();
    }
}

typedef enum loop { ARRIVED, TEST, TEST_ALL, WAIT, LOOPS } loop;

static pst_status spin(const side *end, loop how) {
    pst_status status = PST_OK;
    for (int done = 0; status == PST_OK; CHECK(!done)) {
        if (how == ARRIVED && !end->sends) status = pst_parrived(end->channel, 0, &done);
        else if (how == TEST_ALL) status = pst_test_all(&end->channel, 1, &done);
        else if (how == WAIT) status = pst_wait(end->channel);
        else status = pst_test(end->channel, &done);
    }
    return status;
}

/* The rank that leaves has made its end or not, and keeps it until the other knows. */
static void every_loop_learns_that_the_peer_has_left(void) {
    for (int choice = 0; choice < 4 * LOOPS; choice++) {
        int leaver = choice % 2, has_end = choice / 2 % 2;
        side end = {0};
        open_context(NULL);
        if (rank != leaver || has_end) end = open_pair(2, 10);
        /* A sender's first round needs no receiver. */
        if (rank == 0 && rank != leaver) one_round(&end);
        if (rank != leaver) launch(&end);
        meet();
        if (rank == leaver) CHECK_OK(pst_context_abandon(context));
        else CHECK_STATUS(spin(&end, (loop)(choice / 4)), PST_ERROR_STATE, "has abandoned");
        meet();
        if (rank != leaver) CHECK_OK(pst_context_abandon(context));
        if (end.channel) close_side(&end);
    }
}

static void a_loop_learns_of_the_mismatch_that_made_its_peer_leave(void) {
    pst_postmaster *postmaster;
    open_context(NULL);
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    side end = open_pair(2, 10);
    start(&end);
    CHECK_STATUS(rank ? pst_exchange(postmaster) : pst_fence(postmaster), PST_ERROR_MISMATCH, "different");
    if (rank == 1) CHECK_STATUS(spin(&end, ARRIVED), PST_ERROR_MISMATCH, "different collectives");
    abandon_and_close(&end);
    CHECK_OK(pst_postmaster_destroy(postmaster));
}

static void a_loop_times_out_as_a_wait_does_and_may_go_on(void) {
    open_context(rank ? "timeout=0.3" : NULL);
    side end = open_pair(2, 10);
    start(&end);
    if (rank == 1) CHECK_STATUS(spin(&end, TEST), PST_ERROR_TIMEOUT, "in pst_test (receiving round 1, tag 5)");
    meet();
    if (rank == 0) ready(&end, 0), ready(&end, 1);
    meet();
    finish(&end);
    abandon_and_close(&end);
}

/* A steady channel, in the middle of a round, whose buffer faults once it is gone. */
static void mpi_leaves_a_buffer_alone_once_its_channel_is_gone(void) {
    const size_t bytes = 4 * LONG * sizeof(unsigned);
    for (int choice = 0; choice < 6; choice++) {
        int leaver = choice % 2, marked = choice / 2 * 2;
        side end = {.sends = rank == 0, .partitions = 4, .count = LONG};
        end.data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        open_context(NULL);
        CHECK_OK(rank ? pst_precv_init(context, end.data, 4, LONG, MPI_UNSIGNED, 0, 0, &end.channel)
                      : pst_psend_init(context, end.data, 4, LONG, MPI_UNSIGNED, 1, 0, &end.channel));
        one_round(&end), one_round(&end);
        start(&end);
        meet();
        for (int p = 0; end.sends && p < marked; p++) ready(&end, p);
        if (rank != leaver) {
            meet();
            /* The sender has heard of the start, and not yet of the abandon. */
            for (int p = marked; end.sends && p < 4; p++) ready(&end, p);
            pst_status status = pst_wait(end.channel);
            if (!end.sends) CHECK_EQUAL(status, marked == 4 ? PST_OK : PST_ERROR_STATE);
            for (int p = 0; !end.sends && status == PST_OK && p < 4; p++) verify(&end, p);
        }
        CHECK_OK(pst_context_abandon(context));
        CHECK_OK(pst_channel_destroy(end.channel));
        CHECK(!mprotect(end.data, bytes, PROT_NONE));
        if (rank == leaver) meet();
        meet();
    }
}

static int must_fail;

/* MPI itself is left to find a bad rank, so that the error is its own. */
int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    if (must_fail) to = 1 << 20, must_fail = 0;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}

static void an_error_from_mpi_fails_the_round_at_both_ends(void) {
    open_context("transport=mpi");
    side end = open_pair(2, 10);
    one_round(&end);
    must_fail = end.sends;
    launch(&end);
    CHECK_STATUS(pst_wait(end.channel), end.sends ? PST_ERROR_MPI : PST_ERROR_STATE, "MPI_Isend");
    meet();
    abandon_and_close(&end);
}

int main(void) {
    open_job(MPI_THREAD_FUNNELED, NULL);
    CHECK_OK(pst_context_destroy(context));
    RUN(rounds_that_were_sent_still_arrive);
    RUN(every_loop_learns_that_the_peer_has_left);
    RUN(a_loop_learns_of_the_mismatch_that_made_its_peer_leave);
    RUN(a_loop_times_out_as_a_wait_does_and_may_go_on);
    RUN(mpi_leaves_a_buffer_alone_once_its_channel_is_gone);
    RUN(an_error_from_mpi_fails_the_round_at_both_ends);
    return MPI_Finalize();
}
