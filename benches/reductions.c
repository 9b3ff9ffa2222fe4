/* Reductions that the caller waits for, against MPI_Allreduce, which rounds at every addition. */
/* BENCH: 2 shm mpi hosts */
/* BENCH: 8,32 shm hosts */
#include "harness.h"
#include "limit.h"

#include <postillion.h>

typedef struct reduction {
    pst_context *context;
    size_t count;
    int is_min;
    double *x, *y;
    mailboxes boxes;
    uint64_t step;
} reduction;

static double sum_of_ranks(void) { return bench.size * (bench.size - 1) / 2; }

static inline double run_reductions(reduction *r, long iterations, int ours) {
    size_t last = r->count - 1;
    MPI_Op op = r->is_min ? MPI_MIN : MPI_SUM;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        r->x[last] = (double)(i + bench.rank);
        if (ours)
            BENCH_OK(pst_allreduce(r->context, r->x, r->y, r->count, PST_TYPE_DOUBLE,
                                   r->is_min ? PST_OP_MIN : PST_OP_SUM));
        else MPI_Allreduce(r->x, r->y, (int)r->count, MPI_DOUBLE, op, MPI_COMM_WORLD);
        BENCH_REQUIRE(r->y[last] == (r->is_min ? i : (double)i * bench.size + sum_of_ranks()));
    }
    return MPI_Wtime() - start;
}

static double reduce_by_mpi(void *r, long iterations) { return run_reductions(r, iterations, 0); }
static double reduce_exactly(void *r, long iterations) { return run_reductions(r, iterations, 1); }

/* Two ranks swap one value through shared memory. */
static double swap_at_the_limit(void *state, long iterations) {
    reduction *r = state;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        mailbox *out = mailbox_for(&r->boxes, bench.rank, 1 - bench.rank, ++r->step);
        mailbox *in = mailbox_for(&r->boxes, 1 - bench.rank, bench.rank, r->step);
        out->least = (double)(i + bench.rank);
        publish(&out->step, r->step);
        await(&r->boxes, &in->step, r->step);
        BENCH_REQUIRE(in->least == (double)(i + 1 - bench.rank));
    }
    return MPI_Wtime() - start;
}

/* As a solver writes it. Without -ffast-math, each addition waits for the last. */
static double plain_dot(const double *x, const double *y, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += x[i] * y[i];
    return sum;
}

/* As a BLAS does it. `count` is a multiple of 16. */
#if defined(__x86_64__)
__attribute__((target_clones("arch=haswell", "default")))
#endif
static double vector_dot(const double *x, const double *y, size_t count) {
    typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
    const four *xs = (const four *)x, *ys = (const four *)y;
    four a = {0}, b = {0}, c = {0}, d = {0};
    for (size_t i = 0; i < count / 4; i += 4) {
        a += xs[i] * ys[i], b += xs[i + 1] * ys[i + 1];
        c += xs[i + 2] * ys[i + 2], d += xs[i + 3] * ys[i + 3];
    }
    a += b + c + d;
    return a[0] + a[1] + a[2] + a[3];
}

static inline double run_dots(reduction *r, long iterations,
                              double (*dot)(const double *, const double *, size_t)) {
    double start = MPI_Wtime(), sum = 0;
    for (long i = 0; i < iterations; i++) {
        if (dot) {
            double own = dot(r->x, r->y, r->count);
            MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        } else BENCH_OK(pst_dot(r->context, r->x, r->y, r->count, &sum));
    }
    double seconds = MPI_Wtime() - start, terms = (double)r->count * bench.size;
    BENCH_REQUIRE(sum > 0.999999 * terms && sum < 1.000001 * terms);
    return seconds;
}

static double dot_plainly(void *r, long iterations) { return run_dots(r, iterations, plain_dot); }
static double dot_in_vectors(void *r, long iterations) { return run_dots(r, iterations, vector_dot); }
static double dot_exactly(void *r, long iterations) { return run_dots(r, iterations, NULL); }

static void bench_reduction(pst_context *context, const char *table, size_t count, double target) {
    char name[64];
    snprintf(name, sizeof name, "%s/%zu", table, count);
    if (!bench_wants(name)) return;
    reduction r = {context, count, .is_min = strstr(table, "min") != NULL};
    r.x = aligned_alloc(64, 64 * (count / 8 + 1)), r.y = aligned_alloc(64, 64 * (count / 8 + 1));
    BENCH_REQUIRE(r.x && r.y);
    for (size_t i = 0; i < count; i++) {
        r.x[i] = 1 / (3.0 + (double)((i + (size_t)bench.rank) % 1000));
        r.y[i] = 1 / r.x[i];
    }
    r.boxes = mailboxes_open(0);
    int has_limit = r.boxes.base && bench.size == 2 && count == 1;
    const bench_variant reductions[] = {
        {"allreduce", BENCH_BASELINE, reduce_by_mpi, &r},
        {"postillion", BENCH_POSTILLION, reduce_exactly, &r},
        {"limit", BENCH_LIMIT, has_limit ? swap_at_the_limit : NULL, &r}};
    const bench_variant dots[] = {{"plain", BENCH_BASELINE, dot_plainly, &r},
                                  {"vectors", BENCH_BASELINE, dot_in_vectors, &r},
                                  {"postillion", BENCH_POSTILLION, dot_exactly, &r}};
    if (strstr(table, "dot")) bench_row(name, target, dots, 3);
    else bench_row(name, target, reductions, 3);
    mailboxes_close(&r.boxes);
    free(r.x);
    free(r.y);
}

int main(int argc, char **argv) {
    pst_context *context;
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 0);
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    bench_reduction(context, "allreduce min", 1, bench_target(2, 0, 0.9));
    bench_reduction(context, "allreduce sum", 1, bench_target(2, 0, 0.9));
    bench_reduction(context, "allreduce sum", 1024, 0);
    if (bench.size <= 8) bench_reduction(context, "allreduce sum", 2000000, 0);
    for (size_t count = 512; count <= (bench.size == 2 ? 2097152 : 4096); count *= 8)
        bench_reduction(context, "exact dot", count, 0);
    BENCH_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
