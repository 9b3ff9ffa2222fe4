/* One context, from MPI_Init to MPI_Finalize, and errors in MPI's manner. */
#include <pthread.h>
#include <sched.h>

#include "compat.h"

pst_context *compat_context;
static pthread_t main_thread;
static bool is_serialized;

int compat_class(pst_status status, int argument) {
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

int compat_raise(MPI_Comm comm, int code, const char *call, const char *why) {
    MPI_Errhandler handler;
    if (PMPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS) {
        /* MPI's own last words would name neither the call nor the cause. */
        if (handler == MPI_ERRORS_ARE_FATAL) fprintf(stderr, "postillion: %s: %s\n", call, why);
        PMPI_Errhandler_free(&handler);
    }
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

bool compat_must_poll(void) { return is_serialized && !pthread_equal(pthread_self(), main_thread); }

/* Whether any rank has a round in flight. This rank's keep moving until all have asked. */
static bool any_in_flight(void) {
    int own = compat_free_all(), any = 1, done = 0;
    MPI_Request request;
    int code = PMPI_Iallreduce(&own, &any, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    while (code == MPI_SUCCESS && !done) {
        compat_free_all();
        sched_yield();
        code = PMPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    return any;
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF, the newest first. So this runs after the
 * program's callbacks, which may still use requests, and before the core's, which closes contexts. */
static int close_context(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    /* A round still in flight once every rank is here has nobody left to wait for it. */
    bool is_stuck = any_in_flight() && any_in_flight();
    if (is_stuck || pst_context_destroy(compat_context) != PST_OK)
        pst_context_abandon(compat_context);
    compat_context = NULL;
    compat_forget_all();
    compat_scopes_close();
    return MPI_SUCCESS;
}

/* Making the context is collective, and MPI_Psend_init must not be, so it happens here. */
static int open_context(const char *call) {
    pst_context *context;
    int level, key;
    if (pst_context_create(MPI_COMM_WORLD, NULL, &context) != PST_OK)
        return compat_raise(MPI_COMM_WORLD, MPI_ERR_OTHER, call, pst_last_error());
    compat_context = context;
    PMPI_Query_thread(&level);
    main_thread = pthread_self();
    is_serialized = level == MPI_THREAD_SERIALIZED;
    int code = compat_scopes_open();
    if (code == MPI_SUCCESS)
        code = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_context, &key, NULL);
    if (code == MPI_SUCCESS) code = PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return code == MPI_SUCCESS ? PMPI_Comm_free_keyval(&key) : code;
}

EXPORT int MPI_Init(int *argc, char ***argv) {
    int code = PMPI_Init(argc, argv);
    return code == MPI_SUCCESS ? open_context(__func__) : code;
}

EXPORT int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    int code = PMPI_Init_thread(argc, argv, required, provided);
    return code == MPI_SUCCESS ? open_context(__func__) : code;
}
