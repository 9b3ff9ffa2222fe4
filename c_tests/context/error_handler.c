// While one thread waits in pst_context_create, the other threads' errors reach the host's handler.
// RUN: ranks=2
#include "check.h"

#include <postillion.h>
#include <pthread.h>
#include <unistd.h>

enum { MISTAKES = 50, NO_SUCH_RANK = 99 };
static int raised;

static void note(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    raised++;
}

/* Errs for a while, and only then lets rank 1 come to the create. */
static void *make_mistakes(void *unused) {
    for (int i = 0; i < MISTAKES; i++) {
        usleep(2000);
        MPI_Send(NULL, 0, MPI_INT, NO_SUCH_RANK, 0, MPI_COMM_WORLD);
    }
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int level, rank;
    pthread_t thread;
    pst_context *context;
    MPI_Errhandler handler;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (level < MPI_THREAD_MULTIPLE) return MPI_Finalize(), CHECK_SKIPPED;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    if (rank == 0) CHECK_EQUAL(pthread_create(&thread, NULL, make_mistakes, NULL), 0);
    else MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    if (rank == 0) CHECK_EQUAL(pthread_join(thread, NULL), 0);
    CHECK_EQUAL(raised, rank == 0 ? MISTAKES : 0);
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
