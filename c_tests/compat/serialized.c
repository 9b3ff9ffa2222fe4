// An MPI 4 program whose threads take turns in MPI, and which cleans up inside MPI_Finalize.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include <pthread.h>

#include "check.h"

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

enum { PARTS = 8 };
static MPI_Request request;
static int rank, round_number, data[PARTS];

/* Marks every partition, or waits for every one. */
static void *take_part(void *unused) {
    for (int p = 0; p < PARTS; p++) {
        if (rank == 0) {
            data[p] = 100 * round_number + p;
            OK(MPI_Pready(p, request));
        } else {
            for (int arrived = 0; !arrived;) OK(MPI_Parrived(request, p, &arrived));
            CHECK_EQUAL(data[p], 100 * round_number + p);
        }
    }
    return unused;
}

/* The main thread makes no call between the worker's and the barrier. */
static void one_round(int on_worker) {
    pthread_t worker;
    round_number++;
    OK(MPI_Start(&request));
    if (on_worker)
        CHECK(!pthread_create(&worker, NULL, take_part, NULL) && !pthread_join(worker, NULL));
    else
        take_part(NULL);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int clean_up(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    one_round(0);
    OK(MPI_Request_free(&request));
    return MPI_SUCCESS;
}

int main(void) {
    int provided, key;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    CHECK_THAT(provided, >=, MPI_THREAD_SERIALIZED);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    OK(rank == 0
           ? MPI_Psend_init(data, PARTS, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request)
           : MPI_Precv_init(data, PARTS, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    one_round(rank == 0);
    one_round(rank == 1);
    one_round(1);
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL));
    OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    OK(MPI_Finalize());
    CHECK(round_number == 4 && request == MPI_REQUEST_NULL);
    return 0;
}
