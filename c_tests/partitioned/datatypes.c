// Every constructor, against what the MPI itself sends.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "common.h"

enum { ROOM = 1 << 20, MIDDLE = ROOM / 2, ELEMENTS = 6 };

static unsigned char typed[ROOM], expected[ROOM], packed[ROOM], reference[ROOM];

static void pass(pst_channel *channel, int partitions) {
    CHECK_OK(pst_start(channel));
    for (int p = partitions; rank == 0 && p-- > 0;) CHECK_OK(pst_pready(channel, p));
    CHECK_OK(pst_wait(channel));
    CHECK_OK(pst_channel_destroy(channel));
}

/* Sends the type as bytes, and bytes as the type. The channels outlive `type`. */
static void try_at(const char *name, MPI_Datatype type, void *origin, void *expected_origin) {
    pst_channel *packing, *unpacking;
    int bytes;
    check_case = name;
    MPI_Type_commit(&type);
    for (unsigned i = 0; i < ROOM; i++) typed[i] = (unsigned char)(i * 2654435761u >> 24);
    MPI_Type_size(type, &bytes);
    bytes *= ELEMENTS;
    if (bytes > 0)
        MPI_Sendrecv(origin, ELEMENTS, type, 0, 0, reference, bytes, MPI_PACKED, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    if (rank == 0) {
        CHECK_OK(pst_psend_init(context, origin, 3, ELEMENTS / 3, type, 1, 0, &packing));
        CHECK_OK(pst_psend_init(context, reference, bytes ? bytes : 1, !!bytes, MPI_BYTE, 1, 0, &unpacking));
    } else {
        memset(typed, 0, ROOM), memset(expected, 0, ROOM);
        if (bytes > 0)
            MPI_Sendrecv(reference, bytes, MPI_PACKED, 0, 0, expected_origin, ELEMENTS, type, 0, 0,
                         MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK_OK(pst_precv_init(context, packed, 1, bytes, MPI_BYTE, 0, 0, &packing));
        CHECK_OK(pst_precv_init(context, origin, 2, ELEMENTS / 2, type, 0, 0, &unpacking));
    }
    MPI_Type_free(&type);
    pass(packing, 3);
    pass(unpacking, bytes ? bytes : 1);
    CHECK(rank == 0 || (!memcmp(packed, reference, (size_t)bytes) && !memcmp(typed, expected, ROOM)));
}

static MPI_Datatype made;
#define TRY(constructor, ...)                                                                      \
    (constructor(__VA_ARGS__, &made),                                                              \
     try_at(#constructor "(" #__VA_ARGS__ ")", made, typed + MIDDLE, expected + MIDDLE))

static void try_constructors(MPI_Datatype inner) {
    int lengths[] = {2, 0, 1, 3}, places[] = {9, 1, -4, 2};
    int sizes[] = {5, 7, 4}, part[] = {2, 3, 4}, corner[] = {3, 1, 0};
    MPI_Aint addresses[] = {1600, 8, -800, 400};
    MPI_Datatype mixed[] = {MPI_DOUBLE, MPI_INT, inner, MPI_CHAR};
    TRY(MPI_Type_dup, inner);
    TRY(MPI_Type_contiguous, 3, inner);
    TRY(MPI_Type_vector, 700, 2, 3, inner);
    TRY(MPI_Type_vector, 3, 2, -5, inner);
    TRY(MPI_Type_create_hvector, 4, 2, 200, inner);
    TRY(MPI_Type_indexed, 4, lengths, places, inner);
    TRY(MPI_Type_create_hindexed, 4, lengths, addresses, inner);
    TRY(MPI_Type_create_indexed_block, 4, 1, places, inner);
    TRY(MPI_Type_create_hindexed_block, 4, 2, addresses, inner);
    TRY(MPI_Type_create_struct, 4, lengths, addresses, mixed);
    TRY(MPI_Type_create_resized, inner, -16, 96);
    TRY(MPI_Type_create_subarray, 3, sizes, part, corner, MPI_ORDER_C, inner);
    TRY(MPI_Type_create_subarray, 3, sizes, part, corner, MPI_ORDER_FORTRAN, inner);
#if MPI_VERSION >= 4
    MPI_Count long_lengths[] = {2, 1, 3}, long_places[] = {9, 5, 0}, long_sizes[] = {12, 7, 4};
    TRY(MPI_Type_vector_c, 4, 2, 3, inner);
    TRY(MPI_Type_create_hvector_c, 4, 2, 200, inner);
    TRY(MPI_Type_indexed_c, 3, long_lengths, long_places, inner);
    TRY(MPI_Type_create_subarray_c, 3, long_sizes, long_lengths, long_places, MPI_ORDER_C, inner);
#endif
}

static void try_distributed_arrays(void) {
    int sizes[] = {11, 3, 7}, grid[] = {2, 1, 3}, usual = MPI_DISTRIBUTE_DFLT_DARG;
    int cyclic[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK};
    int blocked[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
    int threes[] = {3, usual, usual}, eights[] = {8, usual, usual};
#ifdef I_MPI_VERSION
    /* Within a cyclic block of several rows, Intel MPI itself sends other ranks' elements. */
    threes[0] = 1;
#endif
    for (int r = 0; r < 6; r++) {
        TRY(MPI_Type_create_darray, 6, r, 3, sizes, cyclic, threes, grid, MPI_ORDER_C, MPI_INT);
        TRY(MPI_Type_create_darray, 6, r, 3, sizes, blocked, eights, grid, MPI_ORDER_FORTRAN, MPI_INT);
    }
}

static void try_absolute_addresses(void) {
    MPI_Aint addresses[2];
    MPI_Get_address(typed + 40, &addresses[0]);
    MPI_Get_address(typed, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 3, addresses, MPI_INT, &made);
    try_at("MPI_BOTTOM", made, MPI_BOTTOM, (void *)((uintptr_t)expected - (uintptr_t)typed));
}

static void a_type_nested_too_deeply_is_refused(void) {
    MPI_Datatype type = MPI_INT;
    pst_channel *channel;
    for (int depth = 0; depth < 129; depth++) {
        MPI_Type_contiguous(1, type, &made);
        if (depth > 0) MPI_Type_free(&type);
        type = made;
    }
    CHECK_STATUS(pst_psend_init(context, typed, 1, 1, type, rank, 0, &channel), PST_ERROR_LIMIT, "128");
    MPI_Type_free(&type);
}

int main(void) {
    MPI_Datatype gappy;
    open_job(MPI_THREAD_SINGLE, NULL);
    MPI_Type_vector(2, 1, 3, MPI_SHORT, &gappy);
    try_constructors(MPI_DOUBLE);
    try_constructors(gappy);
    MPI_Type_free(&gappy);
    TRY(MPI_Type_contiguous, 0, MPI_INT);
    TRY(MPI_Type_contiguous, 2, MPI_SHORT_INT);
    TRY(MPI_Type_contiguous, 2, MPI_DOUBLE_INT);
    try_distributed_arrays();
    try_absolute_addresses();
    RUN(a_type_nested_too_deeply_is_refused);
    return close_job();
}
