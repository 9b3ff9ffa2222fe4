/* Datatype queries in one form for every MPI: MPI 4 has large-count types that the older calls
 * refuse, and each mpi.h numbers the constructors its own way. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

/* datatype/decode.rs has the same list, as `Constructor::ALL`. */
enum {
    BASIC, SAME, CONTIGUOUS, VECTOR, HVECTOR, INDEXED, HINDEXED, INDEXED_BLOCK, HINDEXED_BLOCK,
    STRUCT, SUBARRAY, DARRAY, UNKNOWN
};

typedef struct {
    int64_t size, extent, true_lb, true_extent;
    int64_t constructor, integers, addresses, large_counts, types;
} envelope;

const int postillion_mpi_order_c = MPI_ORDER_C;
const int postillion_mpi_distribute_cyclic = MPI_DISTRIBUTE_CYCLIC;
const int postillion_mpi_distribute_none = MPI_DISTRIBUTE_NONE;
const int postillion_mpi_default_darg = MPI_DISTRIBUTE_DFLT_DARG;

static int constructor_of(int combiner) {
    switch (combiner) {
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    case MPI_COMBINER_VALUE_INDEX:
#endif
    case MPI_COMBINER_NAMED:
    case MPI_COMBINER_F90_REAL:
    case MPI_COMBINER_F90_COMPLEX:
    case MPI_COMBINER_F90_INTEGER: return BASIC;
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return SAME;
    case MPI_COMBINER_CONTIGUOUS: return CONTIGUOUS;
    case MPI_COMBINER_VECTOR: return VECTOR;
    case MPI_COMBINER_HVECTOR: return HVECTOR;
    case MPI_COMBINER_INDEXED: return INDEXED;
    case MPI_COMBINER_HINDEXED: return HINDEXED;
    case MPI_COMBINER_INDEXED_BLOCK: return INDEXED_BLOCK;
    case MPI_COMBINER_HINDEXED_BLOCK: return HINDEXED_BLOCK;
    case MPI_COMBINER_STRUCT: return STRUCT;
    case MPI_COMBINER_SUBARRAY: return SUBARRAY;
    case MPI_COMBINER_DARRAY: return DARRAY;
    default: return UNKNOWN;
    }
}

int postillion_mpi_type_is_null(MPI_Datatype type) {
    return type == MPI_DATATYPE_NULL || type == (MPI_Datatype)0;
}

/* The size of a predefined datatype of C, or 0 for any other. It needs no running MPI. */
int postillion_mpi_plain_size(MPI_Datatype type) {
#define PLAIN(name, c_type) if (type == name) return sizeof(c_type);
    if (postillion_mpi_type_is_null(type)) return 0;
    PLAIN(MPI_BYTE, char) PLAIN(MPI_PACKED, char) PLAIN(MPI_C_BOOL, _Bool)
    PLAIN(MPI_CHAR, char) PLAIN(MPI_SIGNED_CHAR, char) PLAIN(MPI_UNSIGNED_CHAR, char)
    PLAIN(MPI_WCHAR, wchar_t) PLAIN(MPI_SHORT, short) PLAIN(MPI_UNSIGNED_SHORT, short)
    PLAIN(MPI_INT, int) PLAIN(MPI_UNSIGNED, int) PLAIN(MPI_LONG, long) PLAIN(MPI_UNSIGNED_LONG, long)
    PLAIN(MPI_LONG_LONG, long long) PLAIN(MPI_UNSIGNED_LONG_LONG, long long)
    PLAIN(MPI_FLOAT, float) PLAIN(MPI_DOUBLE, double) PLAIN(MPI_LONG_DOUBLE, long double)
    PLAIN(MPI_C_FLOAT_COMPLEX, float[2]) PLAIN(MPI_C_DOUBLE_COMPLEX, double[2])
    PLAIN(MPI_C_LONG_DOUBLE_COMPLEX, long double[2])
    PLAIN(MPI_INT8_T, int8_t) PLAIN(MPI_INT16_T, int16_t) PLAIN(MPI_INT32_T, int32_t)
    PLAIN(MPI_INT64_T, int64_t) PLAIN(MPI_UINT8_T, int8_t) PLAIN(MPI_UINT16_T, int16_t)
    PLAIN(MPI_UINT32_T, int32_t) PLAIN(MPI_UINT64_T, int64_t)
    PLAIN(MPI_AINT, MPI_Aint) PLAIN(MPI_OFFSET, MPI_Offset) PLAIN(MPI_COUNT, MPI_Count)
    return 0;
}

int postillion_mpi_type_envelope(MPI_Datatype type, envelope *out) {
    MPI_Count size = 0, lb = 0, extent = 0, true_lb = 0, true_extent = 0, large_counts = 0;
    int combiner = 0;
#if MPI_VERSION >= 4
    MPI_Count integers = 0, addresses = 0, types = 0;
    int code = MPI_Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner);
#else
    int integers = 0, addresses = 0, types = 0;
    int code = MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
    if (code == MPI_SUCCESS) code = MPI_Type_size_x(type, &size);
    if (code == MPI_SUCCESS) code = MPI_Type_get_extent_x(type, &lb, &extent);
    if (code == MPI_SUCCESS) code = MPI_Type_get_true_extent_x(type, &true_lb, &true_extent);
    *out = (envelope){size,     extent,    true_lb,      true_extent, constructor_of(combiner),
                      integers, addresses, large_counts, types};
    return code;
}

int postillion_mpi_type_contents(MPI_Datatype type, const envelope *counts, int *integers,
                                 MPI_Aint *addresses, MPI_Count *large_counts, MPI_Datatype *types) {
#if MPI_VERSION >= 4
    return MPI_Type_get_contents_c(type, counts->integers, counts->addresses, counts->large_counts,
                                   counts->types, integers, addresses, large_counts, types);
#else
    (void)large_counts;
    return MPI_Type_get_contents(type, (int)counts->integers, (int)counts->addresses,
                                 (int)counts->types, integers, addresses, types);
#endif
}

/* Frees a handle that MPI_Type_get_contents gave, unless it is a predefined type's. */
void postillion_mpi_type_release(MPI_Datatype type) {
    envelope found;
    if (postillion_mpi_type_envelope(type, &found) == MPI_SUCCESS && found.constructor != BASIC)
        MPI_Type_free(&type);
}
