// An MPI 4 program behind a profiler, which calls PMPI_ itself, as Fortran's bindings do.
// RUN: ranks=2
// RUN: ranks=1 args=behind_mpi
#define _GNU_SOURCE
#include <dlfcn.h>

#include "check.h"

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

static int seen;

int MPI_Init(int *argc, char ***argv) { return seen++, PMPI_Init(argc, argv); }
int MPI_Start(MPI_Request *request) { return seen++, PMPI_Start(request); }
int MPI_Wait(MPI_Request *request, MPI_Status *status) { return seen++, PMPI_Wait(request, status); }
int MPI_Comm_split(MPI_Comm comm, int color, int order, MPI_Comm *made) {
    return seen++, PMPI_Comm_split(comm, color, order, made);
}

/* The MPI's own definition, which only a tool that opens its library can reach. */
static void *in_mpi(const char *name) {
    Dl_info mpi;
    CHECK(dladdr(dlsym(RTLD_NEXT, "PMPI_Comm_rank"), &mpi));
    return dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), name);
}

static int raised;
static char raised_text[MPI_MAX_ERROR_STRING];

static void note_error(MPI_Comm *comm, int *code, ...) {
    int length;
    (void)comm;
    if (raised++ == 0) MPI_Error_string(*code, raised_text, &length);
}

static MPI_Comm comm;
static MPI_Request ends[2];
static int out, in;

static void open_ends(void) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    OK(PMPI_Psend_init(&out, 1, 1, MPI_INT, (rank + 1) % size, 0, comm, MPI_INFO_NULL, &ends[0]));
    OK(MPI_Precv_init(&in, 1, 1, MPI_INT, (rank + size - 1) % size, 0, comm, MPI_INFO_NULL, &ends[1]));
}

static void start_round(void) {
    out++;
    OK(MPI_Start(&ends[0]));
    OK(MPI_Start(&ends[1]));
    OK(PMPI_Pready(0, ends[0]));
}

static void the_data_arrives_and_the_profiler_sees_the_calls(void) {
    open_ends();
    for (int round = 0; round < 3; round++) {
        seen = 0;
        start_round();
        for (int end = 0; end < 2; end++) {
            MPI_Request as_fortran_has_it = MPI_Request_f2c(MPI_Request_c2f(ends[end]));
            OK(MPI_Wait(&as_fortran_has_it, MPI_STATUS_IGNORE));
            CHECK(as_fortran_has_it == ends[end]);
        }
        CHECK_EQUAL(in, out);
        CHECK_THAT(seen, >=, 4);
    }
}

static void a_request_found_complete_may_be_freed(void) {
    start_round();
    for (int end = 0; end < 2; end++) {
        for (int is_complete = 0; !is_complete;)
            OK(PMPI_Request_get_status(ends[end], &is_complete, MPI_STATUS_IGNORE));
        OK(PMPI_Request_free(&ends[end]));
    }
    CHECK_EQUAL(in, out);
}

static void a_wait_that_reaches_mpi_is_an_error(void) {
    int (*wait)(MPI_Request *, MPI_Status *);
    *(void **)&wait = in_mpi("PMPI_Wait");
    open_ends();
    start_round();
    CHECK(wait(&ends[1], MPI_STATUS_IGNORE) != MPI_SUCCESS);
    CHECK_CONTAINS(raised_text, "bypass postillion_compat");
    OK(MPI_Wait(&ends[0], MPI_STATUS_IGNORE));
}

static void an_init_that_reaches_mpi_is_an_error(void) {
    CHECK(MPI_Psend_init(&out, 1, 1, MPI_INT, 0, 0, comm, MPI_INFO_NULL, ends) != MPI_SUCCESS);
    CHECK(raised == 1 && ends[0] == MPI_REQUEST_NULL);
    CHECK_CONTAINS(raised_text, "bypass postillion_compat");
}

#define RUN(name) (check_case = #name, name())

int main(int argc, char **argv) {
    MPI_Errhandler handler;
    int (*init)(int *, char ***) = MPI_Init;
    if (argc > 1) *(void **)&init = in_mpi("PMPI_Init");
    OK(init(&argc, &argv));
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm));
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (argc > 1) {
        RUN(an_init_that_reaches_mpi_is_an_error);
    } else {
        RUN(the_data_arrives_and_the_profiler_sees_the_calls);
        RUN(a_request_found_complete_may_be_freed);
        RUN(a_wait_that_reaches_mpi_is_an_error);
    }
    return MPI_Finalize();
}
