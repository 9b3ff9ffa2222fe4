/* The other C files of this folder, for a build without MPI. Since MPI never runs there, most of
 * these are only linked. */
#include <postillion/no_mpi.h>

#define UNREACHED(name) int name(void) { return 1; }

const int postillion_mpi_order_c, postillion_mpi_distribute_cyclic, postillion_mpi_distribute_none,
    postillion_mpi_default_darg;

UNREACHED(postillion_mpi_at_finalize)
UNREACHED(postillion_mpi_type_envelope)
UNREACHED(postillion_mpi_type_contents)
UNREACHED(postillion_mpi_type_release)

MPI_Datatype postillion_mpi_byte(void) { return PST_BYTE; }
int postillion_mpi_max_error_string(void) { return 0; }
int postillion_mpi_type_is_null(MPI_Datatype type) { return type == 0; }

int postillion_mpi_plain_size(MPI_Datatype type) {
    int is_ours = type > PST_DATATYPE_BASE && type <= PST_DATATYPE_BASE + PST_DATATYPE_LARGEST;
    return is_ours ? type - PST_DATATYPE_BASE : 0;
}
