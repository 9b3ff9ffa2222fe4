/* A step between two ranks, with and without a minimum. */
#include "step_variants.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    bench_step_row((step_row){"steps", .n = 0, .target = bench_target(1.9, 0.8, 0.95)});
    bench_step_row((step_row){"steps", .n = 16, .target = bench_target(2, 0.8, 0.95)});
    bench_step_row((step_row){"steps", .n = 1024, .target = bench_target(1.5, 1, 0.95)});
    bench_step_row((step_row){"steps", .n = 100000, .target = bench_target(0.95, 1, 0.95)});
    bench_step_row(
        (step_row){"step with min", .n = 16, .with_min = 1, .target = bench_target(1.6, 0.8, 0.95)});
    MPI_Finalize();
    return 0;
}
