// A host may go on working, and clean up, in a delete callback of MPI_COMM_SELF. One of its two
// callbacks runs before the library's own, and the other after it.
// RUN: ranks=3
// RUN: ranks=2 env=PST_TRANSPORT=mpi
// RUN: ranks=2 env=PST_TRANSPORT=mpi env=PST_PROGRESS_THREAD=on
#include "mail.h"

static pst_channel *out, *in;
static int sent, received, callbacks;
static pst_context *forgotten;

static void use_everything(void) {
    double one = 1;
    SEND(next, ++sent, 8);
    EXCHANGE();
    CHECK_MAIL(previous, sent, 8);
    CHECK_OK(echo(next, 1));
    CHECK_OK(pst_start(in));
    CHECK_OK(pst_start(out));
    CHECK_OK(pst_pready(out, 0));
    CHECK_OK(pst_wait(out));
    CHECK_OK(pst_wait(in));
    CHECK_EQUAL(received, sent);
    CHECK_OK(pst_sum(context, &one, 1, &one));
    CHECK(one == ranks);
}

static int on_delete(MPI_Comm comm, int key, void *is_last, void *extra) {
    (void)comm, (void)key, (void)extra;
    use_everything();
    callbacks++;
    if (!is_last) return MPI_SUCCESS;
    /* The fence in the destroy must still bring this set. */
    SET(next, 77, 8);
    CHECK_OK(pst_channel_destroy(out));
    CHECK_OK(pst_channel_destroy(in));
    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_MAIL(previous, 77, 8);
    CHECK_OK(pst_context_destroy(context));
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    CHECK_OK(pst_context_destroy(context));
    return MPI_SUCCESS;
}

static void add_callback(void *is_last) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, is_last);
    MPI_Comm_free_keyval(&key);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    add_callback(&level);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &forgotten));
    postmaster = open_postmaster(context);
    CHECK_OK(pst_psend_init(context, &sent, 1, 1, MPI_INT, next, 0, &out));
    CHECK_OK(pst_precv_init(context, &received, 1, 1, MPI_INT, previous, 0, &in));
    add_callback(NULL);
    use_everything();
    MPI_Finalize();
    CHECK_EQUAL(callbacks, 2);
    CHECK_STATUS(pst_poll(forgotten), PST_ERROR_STATE, "MPI_Finalize");
    CHECK_OK(pst_context_abandon(forgotten));
    free(mail);
    return 0;
}
