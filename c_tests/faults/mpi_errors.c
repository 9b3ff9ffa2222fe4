// An error inside MPI becomes a status that carries MPI's own text.
// LABEL: alone
// RUN: ranks=2 args=error,transport=mpi
#include "cases.h"

static int must_fail;
static char mpi_text[MPI_MAX_ERROR_STRING];

/* MPI itself is left to find a bad rank, so that its error handler has its say. */
int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    int length, code = PMPI_Isend(data, count, type, must_fail ? 1 << 20 : to, tag, comm, request);
    must_fail = 0;
    if (code != MPI_SUCCESS && !*mpi_text) {
        MPI_Error_string(code, mpi_text, &length);
        mpi_text[strcspn(mpi_text, ",\n")] = 0;
    }
    return code;
}

static int must_truncate;
static MPI_Request truncated, freed_by_mpi;

int MPI_Recv_init(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                  MPI_Request *request) {
    int code = PMPI_Recv_init(data, must_truncate ? 1 : count, type, from, tag, comm, request);
    truncated = *request;
    return code;
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    const MPI_Request before = *request;
    int code = PMPI_Test(request, done, status);
    if (must_truncate && before == truncated && *request == MPI_REQUEST_NULL) freed_by_mpi = before;
    return code;
}

int MPI_Request_free(MPI_Request *request) {
    CHECK(!must_truncate || *request != freed_by_mpi);
    return PMPI_Request_free(request);
}

static void check_reported(pst_status (*work)(void)) {
    EXCHANGE();
    host_barrier();
    *mpi_text = 0;
    must_fail = rank == 0;
    pst_status status = work();
    if (rank == 0) {
        CHECK(*mpi_text);
        CHECK_STATUS(status, PST_ERROR_MPI, mpi_text);
        CHECK_CONTAINS(pst_last_error(), "MPI_Isend");
    } else {
        /* This call may have had all it needed, but a later one must hear of the failure. */
        while (status == PST_OK) status = work();
        CHECK_STATUS(status, PST_ERROR_STATE, "rank 0");
    }
    abandon_context();
    host_barrier();
}

static pst_status step(void) {
    SEND(next, 1, 8);
    return pst_exchange(postmaster);
}

static pst_status get(void) { return echo(next, 1); }

static pst_status set_and_fence(void) {
    pst_status status = post(pst_set, next, LOG, 1, 8);
    return status != PST_OK ? status : pst_fence(postmaster);
}

CASE_WITH(an_error_in_an_exchange_carries_mpis_text, 2, "") { check_reported(step); }

CASE_WITH(an_error_in_a_get_carries_mpis_text, 2, "") { check_reported(get); }

CASE_WITH(an_error_in_a_set_carries_mpis_text, 2, "") { check_reported(set_and_fence); }

CASE_WITH(an_error_in_a_persistent_receive_frees_nothing_twice, 2, "") {
    pst_status status = PST_OK;
    must_truncate = rank == 0;
    for (int i = 0; i < 1000 && status == PST_OK; i++) status = step();
    CHECK_EQUAL(status, rank == 0 ? PST_ERROR_MPI : PST_ERROR_STATE);
    abandon_context();
    must_truncate = 0;
    host_barrier();
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
