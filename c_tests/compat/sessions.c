// An MPI 4 program that uses sessions, and never calls MPI_Init.
// RUN: ranks=3
#include "check.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

static MPI_Comm comm_of(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    OK(MPI_Group_from_session_pset(session, set, &group));
    OK(MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    OK(MPI_Group_free(&group));
    return comm;
}

static void pass_round_and_free(MPI_Comm comm) {
    int rank, size, in = -1;
    MPI_Request ends[2];
    MPI_Status statuses[2];
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    OK(MPI_Psend_init(&rank, 1, 1, MPI_INT, (rank + 1) % size, 0, comm, MPI_INFO_NULL, &ends[0]));
    OK(MPI_Precv_init(&in, 1, 1, MPI_INT, (rank + size - 1) % size, 0, comm, MPI_INFO_NULL, &ends[1]));
    OK(MPI_Startall(2, ends));
    OK(MPI_Pready(0, ends[0]));
    OK(MPI_Waitall(2, ends, statuses));
    CHECK_EQUAL(in, (rank + size - 1) % size);
    for (int end = 0; end < 2; end++) OK(MPI_Request_free(&ends[end]));
    OK(MPI_Comm_free(&comm));
}

int main(void) {
    MPI_Session outer, inner;
    MPI_Comm split, copy;
    int rank;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &outer));
    MPI_Comm all = comm_of(outer, "mpi://WORLD");
    MPI_Comm_rank(all, &rank);
    OK(MPI_Comm_split(all, rank % 2, -rank, &split));
    OK(MPI_Comm_dup(all, &copy));

    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &inner));
    pass_round_and_free(comm_of(inner, "mpi://WORLD"));
    pass_round_and_free(comm_of(inner, "mpi://SELF"));
    OK(MPI_Session_finalize(&inner));

    pass_round_and_free(all);
    pass_round_and_free(split);
    pass_round_and_free(copy);
    return MPI_Session_finalize(&outer);
}

#else

int main(void) {
    MPI_Init(NULL, NULL);
    puts("This MPI has no sessions.");
    MPI_Finalize();
    return 77;
}

#endif
