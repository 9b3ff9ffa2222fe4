/* Errors in MPI's manner. */
#include "compat.h"

int pst_compat_class(pst_status status, int argument) {
    switch (status) {
    case PST_OK: return MPI_SUCCESS;
    case PST_ERROR_ARGUMENT: return argument;
    case PST_ERROR_STATE: return MPI_ERR_REQUEST;
    case PST_ERROR_LIMIT: return MPI_ERR_NO_MEM;
    case PST_ERROR_MISMATCH: return MPI_ERR_TRUNCATE;
    case PST_ERROR_INTERNAL: return MPI_ERR_INTERN;
    default: return MPI_ERR_OTHER;
    }
}

static void say(const char *call, const char *why) { fprintf(stderr, "postillion: %s: %s\n", call, why); }

int pst_compat_raise(MPI_Comm comm, int code, const char *call, const char *why) {
    MPI_Errhandler handler;
    if (PMPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS) {
        /* MPI's own last words would name neither the call nor the cause. */
        if (handler == MPI_ERRORS_ARE_FATAL) say(call, why);
        PMPI_Errhandler_free(&handler);
    }
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

int pst_compat_raise_anywhere(int code, const char *call, const char *why) {
    int is_initialized, is_finalized;
    PMPI_Initialized(&is_initialized);
    PMPI_Finalized(&is_finalized);
    if (is_initialized && !is_finalized) return pst_compat_raise(MPI_COMM_WORLD, code, call, why);
    /* With sessions alone there is no handler that we could call. */
    say(call, why);
    return code;
}

int pst_compat_refuse(const char *call) {
    return pst_compat_raise_anywhere(MPI_ERR_REQUEST, call, "the request is not partitioned");
}

static const char bypassed[] =
    "the program's MPI calls bypass postillion_compat: link it into the executable ahead of MPI, or "
    "name it in LD_PRELOAD, after any profiler";
static int bypass_code = MPI_ERR_OTHER;

static void add_bypass_code(void) {
    /* MPICH loses the string of a code that is added to one of its own classes. */
    int class, code;
    if (PMPI_Add_error_class(&class) == MPI_SUCCESS && PMPI_Add_error_code(class, &code) == MPI_SUCCESS &&
        PMPI_Add_error_string(code, bypassed) == MPI_SUCCESS)
        bypass_code = code;
}

int pst_compat_raise_bypass(MPI_Comm comm, const char *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_bypass_code);
    return pst_compat_raise(comm, bypass_code, call, bypassed);
}
