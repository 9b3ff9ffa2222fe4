// An MPI 4 program that knows nothing of Postillion. Valid as C and as C++.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int out[2] = {rank, -rank}, in[2] = {size, size};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(out, 2, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 2, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Finalize();

    if (in[0] != previous || in[1] != -previous) return 1;
    if (rank == 0) printf("ring of %d: ok\n", size);
    return 0;
}
