// Halos of the codes that have them: 26 neighbours on any grid of ranks, in every kind of region.
// RUN: ranks=1,2,4
// RUN: ranks=3 env=PST_TRANSPORT=mpi
// RUN: ranks=4 env=PST_RANKS_PER_NODE=2
// RUN: ranks=2 hosts=2
#include "common.h"

enum { N = 5, SIDE = N + 2, CELLS = SIDE * SIDE * SIDE, CENTRE = 13 };
enum { STRIDED, INDEXED, BLOCKS, DATATYPE, KINDS };

static int grid[3], place[3], is_periodic;

static int step_of(int direction, int axis) { return direction / (axis == 0 ? 9 : axis == 1 ? 3 : 1) % 3 - 1; }

static int neighbor(int direction) {
    int found = 0;
    for (int axis = 0; axis < 3; axis++) {
        int at = place[axis] + step_of(direction, axis);
        if (!is_periodic && (at < 0 || at == grid[axis])) return MPI_PROC_NULL;
        found = found * grid[axis] + (at + grid[axis]) % grid[axis];
    }
    return found;
}

/* The cells next to a neighbour: this rank's own, or the ghosts beyond them. */
static void declare(pst_halo *halo, int kind, uint32_t action, int direction, int tag, int ghosts) {
    int peer = neighbor(direction), starts[3], counts[3], cells = 0;
    int64_t list[N * N], first = 0, strides[3] = {SIDE * SIDE, SIDE, 1};
    for (int axis = 0; axis < 3; axis++) {
        int step = step_of(direction, axis);
        starts[axis] = step < 0 ? 1 - ghosts : step > 0 ? N + ghosts : 1;
        counts[axis] = step ? 1 : N;
        first += starts[axis] * strides[axis];
    }
    for (int i = 0; i < counts[0]; i++)
        for (int j = 0; j < counts[1]; j++)
            for (int k = 0; k < counts[2]; k++) list[cells++] = first + (i * SIDE + j) * SIDE + k;
    if (kind == STRIDED) {
        int64_t wide[3] = {counts[0], counts[1], counts[2]};
        CHECK_OK(pst_halo_strided(halo, action, peer, tag, PST_ALL_ARRAYS, first, 3, wide, strides));
    } else if (kind == INDEXED) {
        CHECK_OK(pst_halo_indexed(halo, action, peer, tag, PST_ALL_ARRAYS, list, (size_t)cells));
    }
    for (int array = 0; kind == BLOCKS && array < 2; array++)
        for (int cell = 0; cell < cells; cell += counts[2])
            CHECK_OK(pst_halo_block(halo, action, peer, tag, array, list[cell], counts[2]));
    for (int array = 0; kind == DATATYPE && array < 2; array++) {
        MPI_Datatype item, box;
        MPI_Type_contiguous(array ? 3 : 1, array ? MPI_INT32_T : MPI_DOUBLE, &item);
        MPI_Type_create_subarray(3, (int[]){SIDE, SIDE, SIDE}, counts, starts, MPI_ORDER_C, item, &box);
        CHECK_OK(pst_halo_datatype(halo, action, peer, tag, array, 0, 1, box));
        MPI_Type_free(&box), MPI_Type_free(&item);
    }
}

typedef struct fields {
    double scalar[CELLS];
    int32_t vector[CELLS][3];
} fields;

static pst_halo *open_fields(void) {
    pst_halo *halo = open_halo(3, CELLS);
    CHECK_OK(pst_halo_array(halo, CELLS, sizeof(int32_t[3]), PST_TYPE_INT32));
    return halo;
}

/* A cell's number in the whole grid, or -1 beyond its edge. */
static int global(int cell, int *is_ghost) {
    int number = 0, is_outside = 0;
    *is_ghost = 0;
    for (int axis = 0, stride = SIDE * SIDE; axis < 3; axis++, stride /= SIDE) {
        int local = cell / stride % SIDE, at = place[axis] * N + local - 1, length = grid[axis] * N;
        *is_ghost |= local == 0 || local == SIDE - 1;
        is_outside |= !is_periodic && (at < 0 || at == length);
        number = number * length + (at + length) % length;
    }
    return is_outside ? -1 : number;
}

static void put(fields *f, int cell, int value) {
    f->scalar[cell] = value;
    for (int part = 0; part < 3; part++) f->vector[cell][part] = value * (part + 2);
}

static void expect(const fields *f, int cell, int value) {
    CHECK_EQUAL(f->scalar[cell], value);
    for (int part = 0; part < 3; part++) CHECK_EQUAL(f->vector[cell][part], value * (part + 2));
}

static void ghosts_get_their_owners_values_in_arrays_that_swap(void) {
    static fields copies[2];
    for (int kind = 0; kind < KINDS; kind++) {
        pst_halo *halo = open_fields();
        for (int direction = 0; direction < 27; direction++) {
            if (direction == CENTRE) continue;
            declare(halo, kind, PST_HALO_SEND, direction, direction, 0);
            declare(halo, (kind + rank + 1) % KINDS, PST_HALO_RECEIVE, direction, 26 - direction, 1);
        }
        for (int step = 1, is_ghost; step <= 5; step++) {
            fields *f = &copies[step % 2];
            for (int cell = 0; cell < CELLS; cell++) {
                int number = global(cell, &is_ghost);
                put(f, cell, is_ghost ? -1 : number * 8 + step);
            }
            CHECK_OK(pst_halo_begin(halo, (void *[]){f->scalar, f->vector}, 2));
            /* Begin has read all that it sends, and nothing is written before end. */
            for (int cell = 0; cell < CELLS; cell++) put(f, cell, -2);
            for (int done = step % 2; !done; sched_yield()) CHECK_OK(pst_halo_test(halo, &done));
            for (int cell = 0; cell < CELLS; cell++) expect(f, cell, -2);
            CHECK_OK(pst_halo_end(halo));
            for (int cell = 0; cell < CELLS; cell++) {
                int number = global(cell, &is_ghost);
                expect(f, cell, is_ghost && number >= 0 ? number * 8 + step : -2);
            }
        }
        CHECK_OK(pst_halo_destroy(halo));
    }
}

static void what_ghosts_have_gathered_is_added_to_their_owners(void) {
    static fields f;
    for (int kind = 0, is_ghost; kind < KINDS; kind++) {
        pst_halo *halo = open_fields();
        for (int direction = 0; direction < 27; direction++) {
            if (direction == CENTRE) continue;
            declare(halo, (kind + 1) % KINDS, PST_HALO_SEND, direction, direction, 1);
            declare(halo, kind, PST_HALO_ADD, direction, 26 - direction, 0);
        }
        for (int cell = 0; cell < CELLS; cell++) put(&f, cell, global(cell, &is_ghost));
        CHECK_OK(pst_halo_begin(halo, (void *[]){f.scalar, f.vector}, 2));
        CHECK_OK(pst_halo_end(halo));
        for (int cell = 0; cell < CELLS; cell++) {
            int number = global(cell, &is_ghost), copies = 1;
            for (int axis = 0, stride = SIDE * SIDE; axis < 3; axis++, stride /= SIDE) {
                int local = cell / stride % SIDE;
                if (local == 1 && (is_periodic || place[axis] > 0)) copies *= 2;
                if (local == N && (is_periodic || place[axis] < grid[axis] - 1)) copies *= 2;
            }
            expect(&f, cell, is_ghost ? number : number * copies);
        }
        CHECK_OK(pst_halo_destroy(halo));
    }
}

static void sums_follow_the_order_declared_whoever_comes_first(void) {
    pst_halo *halo = open_halo(0, 2);
    CHECK_OK(pst_halo_array(halo, 2, sizeof(float), PST_TYPE_FLOAT));
    CHECK_OK(pst_halo_array(halo, 2, sizeof(uint64_t), PST_TYPE_UINT64));
    for (int turn = 0; turn < size; turn++) {
        int peer = (rank + size - turn) % size;
        CHECK_OK(pst_halo_block(halo, PST_HALO_SEND, peer, 0, PST_ALL_ARRAYS, 0, 1));
        CHECK_OK(pst_halo_block(halo, PST_HALO_ADD, peer, 0, PST_ALL_ARRAYS, 1, 1));
    }
    const double terms[4] = {1e17, 1, -1e17, 3};
    for (int late = 0; late < size; late++) {
        double wide[2] = {terms[rank % 4], 0}, wanted_wide = 0;
        float narrow[2] = {(float)terms[rank % 4], 0}, wanted_narrow = 0;
        uint64_t whole[2] = {UINT64_MAX, 9};
        if (rank == late) meet();
        CHECK_OK(pst_halo_begin(halo, (void *[]){wide, narrow, whole}, 3));
        if (rank != late) meet();
        CHECK_OK(pst_halo_end(halo));
        for (int turn = 0; turn < size; turn++) {
            wanted_wide += terms[(rank + size - turn) % size % 4];
            wanted_narrow += (float)terms[(rank + size - turn) % size % 4];
        }
        CHECK(wide[1] == wanted_wide && narrow[1] == wanted_narrow && whole[1] == 9u - (uint64_t)size);
    }
    CHECK_OK(pst_halo_destroy(halo));
}

static void scattered_items_of_any_size_travel_one_way(void) {
    enum { ITEMS = 3001 };
    static const size_t sizes[] = {1, 4, 8, 16, 24, 50, 300};
    static int64_t from[ITEMS], to[ITEMS];
    static unsigned char out[ITEMS * 300], in[ITEMS * 300];
    for (int i = 0; i < ITEMS; i++) from[i] = i * i % ITEMS, to[i] = i * 1234 % ITEMS;
    for (const size_t *item = sizes; item < sizes + sizeof sizes / sizeof *sizes; item++) {
        pst_halo *halo;
        CHECK_OK(pst_halo_create(context, 0, &halo));
        for (int array = 0; array < 2; array++) CHECK_OK(pst_halo_array(halo, ITEMS, *item, 0));
        int next = rank + 1 < size ? rank + 1 : MPI_PROC_NULL, last = rank ? rank - 1 : MPI_PROC_NULL;
        CHECK_OK(pst_halo_indexed(halo, PST_HALO_SEND, next, 0, 0, from, ITEMS));
        CHECK_OK(pst_halo_indexed(halo, PST_HALO_RECEIVE, last, 0, 1, to, ITEMS));
        for (size_t step = 0; step < 8; step++) {
            for (size_t at = 0; at < ITEMS * *item; at++) out[at] = (unsigned char)(at % 251 + step);
            CHECK_OK(pst_halo_begin(halo, (void *[]){out, in}, 2));
            CHECK_OK(pst_halo_end(halo));
            for (int i = 0; rank > 0 && i < ITEMS; i++)
                CHECK(!memcmp(in + to[i] * *item, out + from[i] * *item, *item));
        }
        CHECK_OK(pst_halo_destroy(halo));
    }
}

static void halos_match_by_tag_and_leave_channels_alone(void) {
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    side out = open_side(1, right, 1, 1, 2), in = open_side(0, left, 1, 1, 2);
    pst_halo *halos[2];
    double data[2][2] = {{10 + rank}, {20 + rank}};
    for (int turn = 0; turn < 2; turn++) {
        int tag = (turn + rank) % 2;
        halos[tag] = open_halo(tag, 2);
        CHECK_OK(pst_halo_block(halos[tag], PST_HALO_SEND, right, 1, 0, 0, 1));
        CHECK_OK(pst_halo_block(halos[tag], PST_HALO_RECEIVE, left, 1, 0, 1, 1));
        CHECK_OK(begin(halos[tag], data[tag]));
    }
    launch(&in), launch(&out);
    for (int tag = 0; tag < 2; tag++) {
        CHECK_OK(pst_halo_end(halos[tag]));
        CHECK_EQUAL(data[tag][1], 10 * (tag + 1) + left);
        CHECK_OK(pst_halo_destroy(halos[tag]));
    }
    finish(&in), finish(&out);
    close_side(&in), close_side(&out);
}

int main(void) {
    open_job(MPI_THREAD_FUNNELED, "stall_report=20");
    MPI_Dims_create(size, 3, grid);
    for (int axis = 2, rest = rank; axis >= 0; rest /= grid[axis--]) place[axis] = rest % grid[axis];
    for (is_periodic = 0; is_periodic < 2; is_periodic++) {
        RUN(ghosts_get_their_owners_values_in_arrays_that_swap);
        RUN(what_ghosts_have_gathered_is_added_to_their_owners);
    }
    RUN(sums_follow_the_order_declared_whoever_comes_first);
    RUN(scattered_items_of_any_size_travel_one_way);
    RUN(halos_match_by_tag_and_leave_channels_alone);
    return close_job();
}
