/* The heat equation on a square plate, by explicit finite differences.
 *
 * Each rank has a band of rows, and each of its threads a strip of columns. A thread computes its
 * share of the band's first and last rows, marks them ready, and computes the inside while they
 * travel. So each halo is a channel with one partition for each thread.
 *
 *   mpirun -n 2 heat [SIDE [STEPS [THREADS]]]
 *
 * At the end rank 0 repeats the run alone, and compares the two bit for bit. */
#include <postillion.h>
#include <stdlib.h>

enum { UP, DOWN };

/* Rows `first` to `first + rows - 1` of the plate, in two copies that steps alternate between. Each
 * has a frame one cell wide, which holds the fixed edge or a neighbour's row. */
typedef struct band {
    int side, first, rows;
    double *copies[2];
} band;

static void check(pst_status status) {
    if (status == PST_OK) return;
    fprintf(stderr, "heat: %s\n", pst_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The first cell inside the frame. Rows -1 and `rows` are the frame's. */
static double *row_of(const band *b, int copy, int row) {
    return b->copies[copy] + (size_t)(row + 1) * (size_t)(b->side + 2) + 1;
}

/* The top edge is held at 100 degrees, the others at 0, and a disc in the middle starts hot. */
static band make_band(int side, int rank, int size) {
    int first = side * rank / size;
    band b = {side, first, side * (rank + 1) / size - first, {NULL, NULL}};
    for (int copy = 0; copy < 2; copy++) {
        b.copies[copy] = calloc((size_t)(b.rows + 2) * (size_t)(side + 2), sizeof(double));
        if (!b.copies[copy]) fputs("heat: out of memory\n", stderr), MPI_Abort(MPI_COMM_WORLD, 1);
        for (int row = -1; row <= b.rows; row++) {
            for (int column = 0; column < side; column++) {
                double x = (column + 0.5) / side - 0.5, y = (first + row + 0.5) / side - 0.5;
                row_of(&b, copy, row)[column] = first + row < 0 ? 100 : x * x + y * y < 0.1 ? 500 : 0;
            }
        }
    }
    return b;
}

static void update(const band *b, int from, int row, int left, int right) {
    const double *above = row_of(b, from, row - 1), *here = row_of(b, from, row);
    const double *below = row_of(b, from, row + 1);
    double *next = row_of(b, !from, row);
    for (int c = left; c < right; c++)
        next[c] = here[c] + 0.2 * (above[c] + below[c] + here[c - 1] + here[c + 1] - 4 * here[c]);
}

/* The four channels that fill the halos of one copy: two sends, then two receives. */
static void open_halos(pst_context *context, const band *b, int copy, int strips,
                       pst_channel *halos[4]) {
    int rank = pst_rank(context), width = b->side / strips;
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int down = rank + 1 < pst_size(context) ? rank + 1 : MPI_PROC_NULL;
    check(pst_psend_init(context, row_of(b, copy, 0), strips, width, MPI_DOUBLE, up, copy, &halos[UP]));
    check(pst_psend_init(context, row_of(b, copy, b->rows - 1), strips, width, MPI_DOUBLE, down, copy,
                         &halos[DOWN]));
    check(pst_precv_init(context, row_of(b, copy, -1), 1, b->side, MPI_DOUBLE, up, copy, &halos[2]));
    check(pst_precv_init(context, row_of(b, copy, b->rows), 1, b->side, MPI_DOUBLE, down, copy,
                         &halos[3]));
}

static void solve(pst_context *context, const band *b, int steps, int threads) {
    pst_channel *halos[2][4];
    for (int copy = 0; copy < 2; copy++) open_halos(context, b, copy, threads, halos[copy]);
    for (int step = 0; step < steps; step++) {
        int from = step % 2, width = b->side / threads;
        pst_channel **next = halos[!from];
        check(pst_start_all(next, 4));
#pragma omp parallel for num_threads(threads)
        for (int strip = 0; strip < threads; strip++) {
            int left = strip * width, right = left + width;
            update(b, from, 0, left, right);
            check(pst_pready(next[UP], strip));
            if (b->rows > 1) update(b, from, b->rows - 1, left, right);
            check(pst_pready(next[DOWN], strip));
            for (int row = 1; row < b->rows - 1; row++) update(b, from, row, left, right);
        }
        check(pst_wait_all(next, 4));
    }
    for (int halo = 0; halo < 8; halo++) check(pst_channel_destroy(halos[halo / 4][halo % 4]));
}

/* Gathers the bands on rank 0, which runs the plate serially and says whether the two are equal. */
static int equals_serial_run(const band *b, int steps, int rank, int size) {
    int side = b->side, last = steps % 2, equal = 1;
    if (rank > 0) {
        MPI_Send(row_of(b, last, 0) - 1, b->rows * (side + 2), MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        return 1;
    }
    band serial = make_band(side, 0, 1), gathered = make_band(side, 0, 1);
    for (int step = 0; step < steps; step++)
        for (int row = 0; row < side; row++) update(&serial, step % 2, row, 0, side);
    memcpy(gathered.copies[0], b->copies[last], sizeof(double) * (b->rows + 1) * (side + 2));
    for (int other = 1; other < size; other++) {
        int first = side * other / size;
        MPI_Recv(row_of(&gathered, 0, first) - 1, (side - first) * (side + 2), MPI_DOUBLE, other, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int row = 0; row < side; row++)
        equal &= !memcmp(row_of(&gathered, 0, row), row_of(&serial, last, row), sizeof(double) * side);
    printf("centre: %.17g degrees\n", row_of(&gathered, 0, side / 2)[side / 2]);
    puts(equal ? "equal to the serial result, bit for bit" : "DIFFERENT from the serial result");
    for (int copy = 0; copy < 2; copy++) free(serial.copies[copy]), free(gathered.copies[copy]);
    return equal;
}

int main(int argc, char **argv) {
    int provided, rank, size;
    pst_context *context;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int side = argc > 1 ? atoi(argv[1]) : 240, steps = argc > 2 ? atoi(argv[2]) : 500;
    int threads = argc > 3 ? atoi(argv[3]) : 2;
    if (argc > 4 || threads < 1 || steps < 1 || side < size || side > 20000 || side % threads) {
        if (rank == 0)
            fputs("usage: heat [SIDE [STEPS [THREADS]]]\n"
                  "SIDE is a multiple of THREADS, from the number of ranks to 20000.\n", stderr);
        MPI_Finalize();
        return 2;
    }
    check(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    band b = make_band(side, rank, size);
    double start = MPI_Wtime();
    solve(context, &b, steps, threads);
    if (rank == 0)
        printf("%d x %d cells, %d steps, %d ranks of %d threads: %.1f us a step\n", side, side, steps,
               size, threads, 1e6 * (MPI_Wtime() - start) / steps);
    check(pst_context_destroy(context));
    int equal = equals_serial_run(&b, steps, rank, size);
    free(b.copies[0]);
    free(b.copies[1]);
    MPI_Finalize();
    return !equal;
}
