/* Ring timing must not measure itself: what it reports for a circuit via MPI is set against a bare
 * loop of MPI_Send and MPI_Recv that reads the clock only at its ends. The ratio should be 1. */
/* BENCH: 2 shm */
#include <postillion.h>

#include "harness.h"

typedef struct experiment {
    pst_context *context;
    size_t bytes;
    int circuits;
} experiment;

static void circulate(char *buffer, int bytes, int circuits) {
    int peer = 1 - bench.rank;
    for (int i = 0; i < circuits; i++) {
        if (bench.rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (bench.rank == 1) MPI_Send(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
}

/* In both variants an iteration is a whole experiment, and counts as its average circuit. */
static double run_bare(void *state, long iterations) {
    const experiment *setup = state;
    double seconds = 0;
    for (long i = 0; i < iterations; i++) {
        char *buffer = malloc(setup->bytes + 1);
        BENCH_REQUIRE(buffer);
        memset(buffer, 1, setup->bytes);
        circulate(buffer, (int)setup->bytes, setup->circuits / 10);
        double start = MPI_Wtime();
        circulate(buffer, (int)setup->bytes, setup->circuits);
        seconds += (MPI_Wtime() - start) / setup->circuits;
        free(buffer);
    }
    return bench.rank == 0 ? seconds : 0;
}

static double run_reported(void *state, long iterations) {
    const experiment *setup = state;
    double seconds = 0;
    for (long i = 0; i < iterations; i++) {
        pst_ring *ring;
        BENCH_OK(pst_ring_time(setup->context, PST_VIA_MPI, &setup->bytes, 1,
                               (uint64_t)setup->circuits, PST_RING_NO_HOPS, &ring));
        seconds += pst_ring_circuit(ring, 0)->avg_us * 1e-6;
        pst_ring_destroy(ring);
    }
    return seconds;
}

int main(int argc, char **argv) {
    pst_context *context;
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    experiment experiments[] = {
        {context, 0, 1000}, {context, 2000, 1000}, {context, 4000, 1000}, {context, 1 << 20, 30}};
    for (size_t i = 0; i < sizeof experiments / sizeof *experiments; i++) {
        char row[64];
        bench_variant variants[] = {{"send+recv", BENCH_BASELINE, run_bare, &experiments[i]},
                                    {"reported", BENCH_POSTILLION, run_reported, &experiments[i]}};
        snprintf(row, sizeof row, "ring/%zu B via mpi", experiments[i].bytes);
        bench_row(row, 0.95, variants, 2);
    }
    BENCH_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
