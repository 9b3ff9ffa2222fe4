// A program for MPI 4, which includes nothing of Postillion's.
// RUN: ranks=1,3
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "check.h"

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

enum { PARTS = 4, EACH = 6, COUNT = PARTS * EACH };

/* A transfer to the next rank of a communicator, and one from the rank before. */
typedef struct ring {
    int out[COUNT], in[COUNT], left, salt;
    MPI_Request send, receive;
} ring;

static void open_send(ring *r, MPI_Comm comm, int salt) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    r->left = (rank + size - 1) % size;
    r->salt = salt;
    for (int i = 0; i < COUNT; i++) r->out[i] = salt * 10000 + rank * 100 + i;
    OK(MPI_Psend_init(r->out, PARTS, EACH, MPI_INT, (rank + 1) % size, 9, comm, MPI_INFO_NULL,
                      &r->send));
}

static void open_receive(ring *r, MPI_Comm comm) {
    OK(MPI_Precv_init(r->in, 2, COUNT / 2, MPI_INT, r->left, 9, comm, MPI_INFO_NULL, &r->receive));
}

static void verify(ring *r, const MPI_Status *status) {
    int count, cancelled;
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(r->in[i], r->salt * 10000 + r->left * 100 + i);
    memset(r->in, 0, sizeof r->in);
    OK(MPI_Get_count(status, MPI_INT, &count));
    OK(MPI_Test_cancelled(status, &cancelled));
    CHECK(status->MPI_SOURCE == r->left && status->MPI_TAG == 9 && count == COUNT && !cancelled);
}

static void close_ring(ring *r) {
    OK(MPI_Request_free(&r->send));
    OK(MPI_Request_free(&r->receive));
    CHECK(r->send == MPI_REQUEST_NULL && r->receive == MPI_REQUEST_NULL);
}

enum { WAIT, TEST, PEEK, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, FORMS };
enum { MIXED = 5 };

/* Completes all the requests with one form of call, and keeps each one's status. */
static void complete(int form, MPI_Request requests[MIXED], MPI_Status statuses[MIXED]) {
    int flag = 0, count = 0, indices[MIXED], seen[MIXED] = {0};
    MPI_Status some[MIXED];
    for (int r = 0; form <= PEEK && r < MIXED; r++) {
        /* After a peek, MPICH 5 forgets the status of its own persistent receive. */
        for (flag = form == WAIT || (form == PEEK && r == 0); !flag;)
            OK(form == TEST ? MPI_Test(&requests[r], &flag, &statuses[r])
                            : MPI_Request_get_status(requests[r], &flag, &statuses[r]));
        if (form == PEEK && r == 1) CHECK_EQUAL(statuses[r].MPI_TAG, 9);
        if (form != TEST) OK(MPI_Wait(&requests[r], &statuses[r]));
    }
    if (form == WAITALL) OK(MPI_Waitall(MIXED, requests, statuses));
    while (form == TESTALL && !flag) OK(MPI_Testall(MIXED, requests, &flag, statuses));
    while (form >= WAITANY && count != MPI_UNDEFINED) {
        flag = 1;
        if (form == WAITANY) OK(MPI_Waitany(MIXED, requests, indices, some));
        if (form == TESTANY) OK(MPI_Testany(MIXED, requests, indices, &flag, some));
        if (form == WAITSOME) OK(MPI_Waitsome(MIXED, requests, &count, indices, some));
        if (form == TESTSOME) OK(MPI_Testsome(MIXED, requests, &count, indices, some));
        if (form <= TESTANY) count = !flag ? 0 : indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
        for (int i = 0; count != MPI_UNDEFINED && i < count; i++)
            statuses[indices[i]] = some[i], seen[indices[i]]++;
    }
    for (int r = 0; form >= WAITANY && r < MIXED; r++) CHECK_EQUAL(seen[r], r != 4);
}

static void every_wait_and_test_takes_a_mix_of_requests(void) {
    ring r;
    int rank, size, got, flag;
    MPI_Status statuses[MIXED];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    open_send(&r, MPI_COMM_WORLD, 1);
    open_receive(&r, MPI_COMM_WORLD);
    MPI_Request all[MIXED] = {MPI_REQUEST_NULL, r.receive, r.send, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    OK(MPI_Recv_init(&got, 1, MPI_INT, r.left, 9, MPI_COMM_WORLD, &all[0]));
    for (int form = 0; form < FORMS; form++) {
        got = -1;
        OK(MPI_Parrived(r.receive, 0, &flag));
        CHECK(flag);
        OK(MPI_Startall(3, all));
        OK(MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 9, MPI_COMM_WORLD, &all[3]));
        OK(MPI_Testall(MIXED, all, &flag, statuses));
        CHECK(!flag && all[3] != MPI_REQUEST_NULL);
        OK(MPI_Pready(3, r.send));
        OK(MPI_Pready_range(0, 1, r.send));
        OK(MPI_Pready_list(1, (int[]){2}, r.send));
        complete(form, all, statuses);
        verify(&r, &statuses[1]);
        CHECK(got == r.left && statuses[0].MPI_SOURCE == r.left);
        CHECK(all[1] == r.receive && all[2] == r.send && all[3] == MPI_REQUEST_NULL);
    }
    OK(MPI_Wait(&r.receive, statuses));
    CHECK_EQUAL(statuses[0].MPI_TAG, MPI_ANY_TAG);
    OK(MPI_Request_free(&all[0]));
    close_ring(&r);
}

static void equal_tags_on_any_communicators_stay_apart(void) {
    enum { COMMS = 11 };
    MPI_Comm world = MPI_COMM_WORLD, comms[COMMS] = {world, MPI_COMM_SELF};
    MPI_Group group;
    MPI_Request request;
    MPI_Status status;
    static ring rings[COMMS];
    int rank, size, yes = 1;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_group(world, &group);
    OK(MPI_Comm_dup(world, &comms[2]));
    OK(MPI_Comm_idup(world, &comms[3], &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Comm_split(world, 0, -rank, &comms[4]));
    OK(MPI_Comm_split(world, rank % 2, 0, &comms[5]));
    OK(MPI_Comm_dup(comms[5], &comms[6]));
    OK(MPI_Comm_create_group(world, group, 0, &comms[7]));
    OK(MPI_Cart_create(world, 1, &size, &yes, 0, &comms[8]));
    OK(MPI_Cart_sub(comms[8], &yes, &comms[9]));
    if (size > 1) {
        MPI_Comm inter;
        OK(MPI_Intercomm_create(comms[5], 0, world, 1 - rank % 2, 0, &inter));
        OK(MPI_Intercomm_merge(inter, rank % 2, &comms[10]));
        OK(MPI_Comm_free(&inter));
    } else {
        OK(MPI_Comm_create(world, group, &comms[10]));
    }
    MPI_Group_free(&group);
    for (int c = 0; c < COMMS; c++) open_send(&rings[c], comms[c], c);
    for (int c = COMMS; c-- > 0;) open_receive(&rings[c], comms[c]);
    for (int c = 2; c < COMMS; c++) OK(MPI_Comm_free(&comms[c]));
    for (int c = 0; c < COMMS; c++) {
        OK(MPI_Start(&rings[c].receive));
        OK(MPI_Start(&rings[c].send));
        OK(MPI_Pready_range(0, PARTS - 1, rings[c].send));
        OK(MPI_Wait(&rings[c].send, MPI_STATUS_IGNORE));
        OK(MPI_Wait(&rings[c].receive, &status));
        verify(&rings[c], &status);
    }
    for (int c = 0; c < COMMS; c++) close_ring(&rings[c]);
}

static int last_raised;
static void note_error(MPI_Comm *comm, int *code, ...) { (void)comm, last_raised = *code; }

#define RAISES(call, class)                                                                        \
    do {                                                                                           \
        last_raised = MPI_SUCCESS;                                                                 \
        CHECK_EQUAL(call, class);                                                                  \
        CHECK_EQUAL(last_raised, class);                                                           \
    } while (0)

static void errors_go_to_the_communicators_handler(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Request pair[2];
    MPI_Status statuses[2];
    MPI_Info none = MPI_INFO_NULL;
    int data[4] = {0}, flag;
    OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    OK(MPI_Comm_create_errhandler(note_error, &handler));
    OK(MPI_Comm_set_errhandler(comm, handler));
    OK(MPI_Errhandler_free(&handler));
    RAISES(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, none, pair), MPI_ERR_RANK);
    RAISES(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, comm, none, pair), MPI_ERR_TAG);
    RAISES(MPI_Psend_init(data, 1, -1, MPI_INT, 0, 0, comm, none, pair), MPI_ERR_COUNT);
    RAISES(MPI_Psend_init(data, 1, 1, MPI_DATATYPE_NULL, 0, 0, comm, none, pair), MPI_ERR_TYPE);
    RAISES(MPI_Psend_init(NULL, 1, 1, MPI_INT, 0, 0, comm, none, pair), MPI_ERR_BUFFER);
    OK(MPI_Psend_init(data, 2, 1, MPI_INT, 0, 0, comm, none, &pair[0]));
    RAISES(MPI_Pready(0, pair[0]), MPI_ERR_REQUEST);
    OK(MPI_Start(&pair[0]));
    RAISES(MPI_Start(&pair[0]), MPI_ERR_REQUEST);
    RAISES(MPI_Pready(2, pair[0]), MPI_ERR_ARG);
    RAISES(MPI_Parrived(pair[0], 0, &flag), MPI_ERR_REQUEST);
    RAISES(MPI_Cancel(&pair[0]), MPI_ERR_REQUEST);
    OK(MPI_Precv_init(data + 3, 1, 1, MPI_INT, 0, 0, comm, none, &pair[1]));
    OK(MPI_Comm_free(&comm));
    RAISES(MPI_Request_free(&pair[0]), MPI_ERR_REQUEST);
    OK(MPI_Start(&pair[1]));
    RAISES(MPI_Waitall(2, pair, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
    for (int r = 0; r < 2; r++) OK(MPI_Request_free(&pair[r]));
}

static void a_thousand_requests_to_nobody_have_the_status_of_nobody(void) {
    enum { MANY = 1000 };
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    int data = 7, count;
    for (int r = 0; r < MANY; r++)
        OK(MPI_Precv_init(&data, 1, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, MPI_INFO_NULL,
                          &requests[r]));
    OK(MPI_Startall(MANY, requests));
    OK(MPI_Waitall(MANY, requests, statuses));
    for (int r = 0; r < MANY; r++) {
        OK(MPI_Get_count(&statuses[r], MPI_INT, &count));
        CHECK(statuses[r].MPI_SOURCE == MPI_PROC_NULL && statuses[r].MPI_TAG == MPI_ANY_TAG);
        CHECK(count == 0 && data == 7);
        /* The rest are left to MPI_Finalize. */
        if (r % 2) OK(MPI_Request_free(&requests[r]));
    }
}

#define RUN(name) (check_case = #name, name())

int main(void) {
    MPI_Init(NULL, NULL);
    RUN(every_wait_and_test_takes_a_mix_of_requests);
    RUN(equal_tags_on_any_communicators_stay_apart);
    RUN(errors_go_to_the_communicators_handler);
    RUN(a_thousand_requests_to_nobody_have_the_status_of_nobody);
    return MPI_Finalize();
}
