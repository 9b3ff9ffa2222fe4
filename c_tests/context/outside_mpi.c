// Work before MPI_Init and after MPI_Finalize gets a status, and everything can still be freed.
// RUN: ranks=1,2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "mail.h"

#define CHECK_TOO_LATE(call) CHECK_STATUS(call, PST_ERROR_STATE, "MPI_Finalize")

int main(int argc, char **argv) {
    pst_context *another;
    pst_postmaster *other;
    pst_values *values;
    check_case = "work_before_mpi_init_is_refused";
    CHECK_STATUS(pst_context_create(MPI_COMM_WORLD, NULL, &context), PST_ERROR_STATE, "MPI_Init");
    CHECK_STATUS(pst_context_create_fortran(0, NULL, &context), PST_ERROR_STATE, "MPI_Init");

    start_mpi(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    postmaster = open_postmaster(context);
    pst_lane *lane = lane_at(1);
    /* Warm, so that the fast paths are the ones that must notice. */
    for (int step = 0; step < 3; step++) {
        EXCHANGE();
        SEND(next, 1, 8);
        send_on_lane(lane, next, 1, 8);
        SET(next, 2, 8);
    }
    FENCE();
    MPI_Finalize();

    check_case = "work_after_mpi_finalize_is_refused";
    CHECK_TOO_LATE(post(pst_send, next, LOG, 1, 8));
    CHECK_TOO_LATE(pst_lane_send(lane, next, LOG, 1, "12345678", 8));
    CHECK_TOO_LATE(post(pst_set, next, LOG, 1, 8));
    CHECK_TOO_LATE(echo(next, 1));
    CHECK_TOO_LATE(pst_get_vec(postmaster, PST_ALL_RANKS, ECHO, 0, NULL, 0, &values));
    CHECK_TOO_LATE(pst_exchange(postmaster));
    CHECK_TOO_LATE(pst_exchange_begin(postmaster));
    CHECK_TOO_LATE(pst_quiesce(postmaster, NULL));
    CHECK_TOO_LATE(pst_flush(postmaster, next));
    CHECK_TOO_LATE(pst_fence(postmaster));
    CHECK_TOO_LATE(pst_poll(context));
    CHECK_TOO_LATE(pst_serve(context, 0.01, NULL));
    CHECK_TOO_LATE(pst_postmaster_create(context, &other));
    CHECK_TOO_LATE(pst_context_create(MPI_COMM_WORLD, NULL, &another));
    CHECK_TOO_LATE(pst_postmaster_destroy(postmaster));
    CHECK(pst_rank(context) == rank && pst_size(context) == ranks);

    check_case = "a_context_can_be_abandoned_after_mpi_finalize";
    CHECK_OK(pst_context_abandon(context));
    CHECK_OK(pst_postmaster_destroy(postmaster));
    return 0;
}
