// A host that uses an MPI session, and never calls MPI_Init.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "mail.h"

#ifdef MPI_SESSION_NULL
static void use_a_channel(void) {
    pst_channel *out, *in;
    MPI_Datatype every_other;
    int sent[] = {rank, -1, 7}, received[2];
    MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    CHECK_OK(pst_psend_init(context, sent, 1, 1, every_other, next, 0, &out));
    CHECK_OK(pst_precv_init(context, received, 1, 2, MPI_INT, previous, 0, &in));
    MPI_Type_free(&every_other);
    CHECK_OK(pst_start(in));
    CHECK_OK(pst_start(out));
    CHECK_OK(pst_pready(out, 0));
    CHECK_OK(pst_wait(out));
    CHECK_OK(pst_wait(in));
    CHECK(received[0] == previous && received[1] == 7);
    CHECK_OK(pst_channel_destroy(out));
    CHECK_OK(pst_channel_destroy(in));
}

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "postillion test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    next = previous = 1 - rank;
    for (int from_fortran = 0; from_fortran < 2; from_fortran++) {
        CHECK_OK(from_fortran ? pst_context_create_fortran(MPI_Comm_c2f(comm), NULL, &context)
                              : pst_context_create(comm, NULL, &context));
        postmaster = open_postmaster(context);
        SEND(next, 1, 8);
        EXCHANGE();
        CHECK_MAIL(previous, 1, 8);
        CHECK_OK(echo(next, 1));
        use_a_channel();
        CHECK_OK(pst_hostinfo(context));
        CHECK_OK(pst_postmaster_destroy(postmaster));
        CHECK_OK(pst_context_destroy(context));
    }
    CHECK_STATUS(pst_context_create(MPI_COMM_WORLD, NULL, &context), PST_ERROR_STATE, "MPI_Init");
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return 0;
}
#else
int main(void) { return CHECK_SKIPPED; }
#endif
