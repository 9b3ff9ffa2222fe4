// Each rank sends its number to the next.
#include <postillion.h>
#include <stdio.h>

static int note_sender(void *user, const pst_message *message) {
    *(int *)user = *(const int *)message->data;
    return 0;
}

static void must(pst_status status) {
    if (status == PST_OK) return;
    fprintf(stderr, "%s\n", pst_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    pst_context *context;
    pst_postmaster *postmaster;
    must(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    must(pst_postmaster_create(context, &postmaster));

    int rank = pst_rank(context), size = pst_size(context), sender = -1;
    must(pst_on_message(postmaster, 1, note_sender, &sender));
    must(pst_send(postmaster, (rank + 1) % size, 1, 0, &rank, sizeof rank));
    must(pst_exchange(postmaster));

    must(pst_postmaster_destroy(postmaster));
    must(pst_context_destroy(context));
    MPI_Finalize();

    if (sender != (rank + size - 1) % size || pst_version() != PST_VERSION) return 1;
    if (rank == 0) printf("ring of %d: ok\n", size);
    return 0;
}
