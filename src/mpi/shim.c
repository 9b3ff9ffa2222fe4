/* What mpi-sys lacks: values that mpi.h gives only as macros. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

MPI_Datatype postillion_mpi_byte(void) { return MPI_BYTE; }
int postillion_mpi_max_error_string(void) { return MPI_MAX_ERROR_STRING; }

/* The key of the attribute that holds a callback in this library, and whether the process is ending. */
static int key, is_attached, is_exiting;
static MPI_Comm_delete_attr_function *hook;

static int detached(MPI_Comm comm, int own_key, void *value, void *state) {
    is_attached = 0;
    return hook(comm, own_key, value, state);
}

/* Later exit handlers may still unload a plugin and then finalize, so from here on it stays. */
static void note_exit(void) {
    Dl_info own;
    is_exiting = 1;
    if (is_attached && dladdr(&key, &own)) dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* A plugin that holds the static library must take the callback with it when it is unloaded. At
 * dlclose this runs before note_exit, and at exit after it, when no call to MPI would be safe. */
__attribute__((destructor)) static void detach(void) {
    if (!is_attached || is_exiting) return;
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    MPI_Comm_free_keyval(&key);
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while MPI still works. */
int postillion_mpi_at_finalize(MPI_Comm_delete_attr_function *callback) {
    hook = callback;
    int code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detached, &key, 0);
    if (code == MPI_SUCCESS) code = MPI_Comm_set_attr(MPI_COMM_SELF, key, 0);
    is_attached = code == MPI_SUCCESS && atexit(note_exit) == 0;
    return code;
}
