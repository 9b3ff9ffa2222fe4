/* Two ranks exchange a halo in place, against persistent MPI requests with packing loops written
 * for the shape. The grid is of doubles, and each rank sends one face and receives one.
 *
 * "rows": the face lies along the fastest axis.  "columns": it lies across that axis.
 * "list": the rows' cells in a shuffled order, added into their targets. */
#include "harness.h"

#include <postillion.h>

enum { THICKNESS = 6, EDGE = THICKNESS - 2, GHOST = 0 };
typedef enum face_kind { ROWS, COLUMNS, LIST } face_kind;

typedef struct grid {
    face_kind kind;
    /* The face's two axes, and the distance to the next layer. */
    int64_t counts[2], strides[2], layer;
    int cells, *list;
    double *values, *out, *in, step;
    MPI_Request requests[2];
    pst_halo *halo;
} grid;

static void pack(const grid *g, const double *restrict face, double *restrict out) {
    const int64_t rows = g->counts[0], row = g->counts[1], pitch = g->strides[0];
    if (g->kind == LIST)
        for (int i = 0; i < g->cells; i++) out[i] = face[g->list[i]];
    for (int64_t i = 0; g->kind == ROWS && i < rows; i++)
        memcpy(out + i * row, face + i * pitch, (size_t)row * sizeof *out);
    for (int64_t i = 0; g->kind == COLUMNS && i < rows; i++)
        for (int64_t j = 0; j < row; j++) out[i * row + j] = face[i * pitch + j * THICKNESS];
}

static void unpack(const grid *g, double *restrict face, const double *restrict in) {
    const int64_t rows = g->counts[0], row = g->counts[1], pitch = g->strides[0];
    if (g->kind == LIST)
        for (int i = 0; i < g->cells; i++) face[g->list[i]] += in[i];
    for (int64_t i = 0; g->kind == ROWS && i < rows; i++)
        memcpy(face + i * pitch, in + i * row, (size_t)row * sizeof *in);
    for (int64_t i = 0; g->kind == COLUMNS && i < rows; i++)
        for (int64_t j = 0; j < row; j++) face[i * pitch + j * THICKNESS] = in[i * row + j];
}

static void by_requests(grid *g) {
    /* Through a variable, since GCC takes MPICH's constant for an array of no size. */
    MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
    MPI_Start(&g->requests[0]);
    pack(g, g->values + EDGE * g->layer, g->out);
    MPI_Start(&g->requests[1]);
    MPI_Waitall(2, g->requests, ignore);
    unpack(g, g->values + GHOST * g->layer, g->in);
}

static void by_halo(grid *g) {
    BENCH_OK(pst_halo_begin(g->halo, (void *[]){g->values}, 1));
    BENCH_OK(pst_halo_end(g->halo));
}

static inline double run(grid *g, long iterations, void (*exchange)(grid *)) {
    double *edge = g->values + EDGE * g->layer, *ghost = g->values + GHOST * g->layer;
    int64_t last = (g->counts[0] - 1) * g->strides[0] + (g->counts[1] - 1) * g->strides[1];
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        edge[0] = edge[last] = (g->step += 2) + bench.rank;
        ghost[0] = ghost[last] = 0;
        exchange(g);
        BENCH_REQUIRE(ghost[0] == g->step + 1 - bench.rank && ghost[last] == ghost[0]);
    }
    return MPI_Wtime() - start;
}

static double run_requests(void *g, long iterations) { return run(g, iterations, by_requests); }
static double run_halo(void *g, long iterations) { return run(g, iterations, by_halo); }

static void declare(const grid *g, uint32_t action, int64_t first) {
    int peer = 1 - bench.rank;
    if (g->kind != LIST) {
        BENCH_OK(pst_halo_strided(g->halo, action, peer, 0, 0, first, 2, g->counts, g->strides));
        return;
    }
    int64_t *indices = malloc((size_t)g->cells * sizeof *indices);
    BENCH_REQUIRE(indices);
    for (int i = 0; i < g->cells; i++) indices[i] = first + g->list[i];
    BENCH_OK(pst_halo_indexed(g->halo, action, peer, 0, 0, indices, (size_t)g->cells));
    free(indices);
}

static void measure(pst_context *context, face_kind kind, int rows, int row) {
    static const char *const names[] = {"rows", "columns", "list"};
    char name[64];
    int cells = rows * row, bytes = cells * (int)sizeof(double), peer = 1 - bench.rank;
    snprintf(name, sizeof name, "in place/%s, %d KiB", names[kind], bytes >> 10);
    if (!bench_wants(name)) return;
    /* Each line of cells has two ghosts at its ends. */
    int64_t pitch = (row + 2) * THICKNESS;
    grid g = {.kind = kind, .counts = {rows, row}, .cells = cells};
    g.strides[0] = pitch, g.strides[1] = kind == COLUMNS ? THICKNESS : 1;
    g.layer = kind == COLUMNS ? 1 : row + 2;
    size_t items = (size_t)(rows * pitch);
    g.values = malloc(items * sizeof(double)), g.list = malloc((size_t)cells * sizeof(int));
    g.out = malloc((size_t)bytes), g.in = malloc((size_t)bytes);
    BENCH_REQUIRE(g.values && g.list && g.out && g.in);
    for (size_t i = 0; i < items; i++) g.values[i] = 1;
    /* As in a mesh, cells that are near in the list are near in memory. */
    for (int i = 0; i < cells; i++) g.list[i] = i / row * (int)pitch + (i * 5 + i / row) % row;
    MPI_Recv_init(g.in, cells, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &g.requests[0]);
    MPI_Send_init(g.out, cells, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &g.requests[1]);
    BENCH_OK(pst_halo_create(context, 0, &g.halo));
    BENCH_OK(pst_halo_array(g.halo, items, sizeof(double), PST_TYPE_DOUBLE));
    declare(&g, PST_HALO_SEND, EDGE * g.layer);
    declare(&g, kind == LIST ? PST_HALO_ADD : PST_HALO_RECEIVE, GHOST * g.layer);
    const bench_variant variants[] = {{"persistent", BENCH_BASELINE, run_requests, &g},
                                      {"postillion", BENCH_POSTILLION, run_halo, &g}};
    bench_row(name, bench_target(1.5, 0, 0.95), variants, 2);
    BENCH_OK(pst_halo_destroy(g.halo));
    MPI_Request_free(&g.requests[0]);
    MPI_Request_free(&g.requests[1]);
    free(g.values), free(g.list), free(g.out), free(g.in);
}

int main(int argc, char **argv) {
    static const int shapes[][2] = {{8, 16}, {32, 32}, {128, 128}, {256, 512}};
    pst_context *context;
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    for (face_kind kind = ROWS; kind <= LIST; kind++)
        for (int s = 0; s < 4; s++) measure(context, kind, shapes[s][0], shapes[s][1]);
    BENCH_OK(pst_context_destroy(context));
    return MPI_Finalize();
}
