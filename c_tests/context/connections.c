// MPIs connect two ranks when they first talk. Setting up and stepping must not connect all to all.
// RUN: ranks=18 hosts=3 label=slow
#include "mail.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* This process's established connections to other hosts. */
static int count_connections(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct sockaddr_in own, peer;
        socklen_t size = sizeof peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &size) || peer.sin_family != AF_INET)
            continue;
        CHECK_EQUAL(getsockname(descriptor, (struct sockaddr *)&own, &size), 0);
        count += own.sin_addr.s_addr != peer.sin_addr.s_addr;
    }
    return count;
}

int main(int argc, char **argv) {
    start_mpi(&argc, &argv);
    int before = count_connections(), far_ranks = ranks - ranks / 3;
    double value = 1;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    postmaster = open_postmaster(context);
    CHECK_OK(pst_allreduce(context, &value, &value, 1, PST_TYPE_DOUBLE, PST_OP_SUM));
    SEND(PST_OTHER_RANKS, 1, 8);
    EXCHANGE();
    FENCE();
    int opened = count_connections() - before, all, most;
    /* Nobody may open another while one still counts. */
    FENCE();
    MPI_Allreduce(&opened, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(&opened, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) printf("%d connections, and at most %d for one rank\n", all / 2, most);
    CHECK_THAT(all, >, 0);
    CHECK_THAT(all, <=, ranks * far_ranks / 2);
    CHECK_THAT(most, <, far_ranks);
    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
