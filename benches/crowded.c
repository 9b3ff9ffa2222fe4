/* A step on more ranks than most test machines have cores.
 * BENCH: 8 shm */
#include "step_variants.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 8);
    for (int n = 0; n <= 16; n += 16)
        bench_step_row((step_row){"8 ranks", NULL, n, .target = -100});
    MPI_Finalize();
    return 0;
}
