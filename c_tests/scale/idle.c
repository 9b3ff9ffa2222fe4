// The first context of a process, with a postmaster that has stepped, takes under 2 MiB resident.
// Its data gets half of that. The rest is for pages of code, which vary with the build and the MPI.
// RUN: ranks=2,8
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "mail.h"

static long long resident_data(void) {
    return 1024 * (proc_number("/proc/self/status", "RssAnon:") +
                   proc_number("/proc/self/status", "RssShmem:"));
}

int main(int argc, char **argv) {
    int words[2][64] = {{0}};
    MPI_Comm duplicate, second;
    check_case = "an_idle_context_takes_under_2_mib";
    start_mpi(&argc, &argv);
    /* What MPI takes on first use would be taken by any host. Intel MPI takes 3 MiB once it has
     * two duplicates at a time. */
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Comm_dup(duplicate, &second);
    MPI_Comm_free(&second);
    MPI_Alltoall(words[0], 1, MPI_INT, words[1], 1, MPI_INT, duplicate);
    MPI_Comm_free(&duplicate);
    host_barrier();

    long long before = resident_bytes(), data_before = resident_data();
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    postmaster = open_postmaster(context);
    for (int step = 0; step < 100; step++) EXCHANGE();
    long long taken = resident_bytes() - before, data = resident_data() - data_before;
    if (rank == 0) printf("%lld KiB of data, %lld KiB with code\n", data / 1024, taken / 1024);
    CHECK_THAT(data, <, MIB);

    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
