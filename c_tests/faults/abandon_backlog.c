/* The notice that a rank has left gets past all that it still had queued for a peer. */
// LABEL: alone
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "check.h"

#include <postillion.h>

static int ignore(void *user, const pst_message *message) {
    (void)user, (void)message;
    return 0;
}

int main(int argc, char **argv) {
    pst_context *context;
    pst_postmaster *postmaster;
    MPI_Init(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, "timeout=20", &context));
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    CHECK_OK(pst_on_message(postmaster, 0, ignore, NULL));
    int rank = pst_rank(context);
    if (rank == 0) {
        for (uint64_t i = 0; i < 1000; i++) CHECK_OK(pst_set(postmaster, 1, 0, i, &i, sizeof i));
        CHECK_OK(pst_context_abandon(context));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "rank 0 has abandoned");
        CHECK_OK(pst_context_abandon(context));
    }
    CHECK_OK(pst_postmaster_destroy(postmaster));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
