/* A step between two ranks: through shared memory, through MPI, and with a minimum. */
#include "step_variants.h"

int main(int argc, char **argv) {
    const int counts[] = {0, 16, 1024, 100000};
    const double targets[] = {3, 2, 1.5, 1.2}, targets_over_mpi[] = {1, 1, 1, 0};
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    int apart = bench.hosts > 1;
    for (int i = 0; i < 4 && !apart; i++)
        bench_step_row((step_row){"steps", NULL, counts[i], .target = targets[i]});
    for (int i = 0; i < 4; i++)
        bench_step_row((step_row){"steps over MPI", apart ? NULL : "transport=mpi", counts[i],
                                  .target = targets_over_mpi[i], .over_mpi = 1});
    for (int n = 1; n <= 16; n *= 16)
        bench_step_row((step_row){"step with min", NULL, n, .with_min = 1, .target = apart ? 0 : 3});
    MPI_Finalize();
    return 0;
}
