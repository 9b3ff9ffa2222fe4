/* What mpi-sys lacks: values that mpi.h gives only as macros. */
#include <mpi.h>

MPI_Datatype postillion_mpi_byte(void) { return MPI_BYTE; }
int postillion_mpi_max_error_string(void) { return MPI_MAX_ERROR_STRING; }

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while MPI still works. */
int postillion_mpi_at_finalize(MPI_Comm_delete_attr_function *callback) {
    int key;
    int code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, 0);
    if (code == MPI_SUCCESS) code = MPI_Comm_set_attr(MPI_COMM_SELF, key, 0);
    if (code == MPI_SUCCESS) code = MPI_Comm_free_keyval(&key);
    return code;
}
