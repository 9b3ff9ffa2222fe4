// A serial context does all that a context of one rank does, with no MPI_Init. package/no_mpi.sh
// also builds this where there is no MPI.
// RUN: ranks=1 expect=serial: ok
#include <postillion.h>
#include <pthread.h>
#include <stdlib.h>

// check.h needs MPI.
#define MUST(condition)                                                                            \
    ((condition) ? (void)0                                                                         \
                 : (printf("line %d: %s: %s\n", __LINE__, #condition, pst_last_error()), exit(1)))
#define OK(call) MUST((call) == PST_OK)

static int add(void *total, const pst_message *message) {
    *(int *)total += *(const int *)message->data;
    return 0;
}

static int tell(void *total, const pst_message *message, pst_reply *reply) {
    (void)message;
    return pst_reply_append(reply, total, sizeof(int));
}

static void steps_and_requests(pst_context *context) {
    pst_postmaster *postmaster;
    int total = 0, one = 1, seen = 0;
    OK(pst_postmaster_create(context, &postmaster));
    OK(pst_on_message(postmaster, 1, add, &total));
    OK(pst_on_get(postmaster, 2, tell, &total));
    for (int step = 0; step < 3; step++) {
        OK(pst_send(postmaster, 0, 1, 0, &one, sizeof one));
        OK(pst_send(postmaster, MPI_PROC_NULL, 1, 0, &one, sizeof one));
        MUST(total == step);
        OK(pst_exchange(postmaster));
    }
    OK(pst_set(postmaster, 0, 1, 0, &one, sizeof one));
    OK(pst_get(postmaster, 0, 2, 0, NULL, 0, &seen, sizeof seen, NULL));
    MUST(seen == 4);
    MUST(pst_send(postmaster, 1, 1, 0, &one, sizeof one) == PST_ERROR_ARGUMENT);
    OK(pst_postmaster_destroy(postmaster));
}

static void *mark_the_rest(void *channel) {
    OK(pst_pready_range((pst_channel *)channel, 1, 3));
    return NULL;
}

static void channels(pst_context *context, int count) {
    double *out = (double *)calloc(8 * (size_t)count, sizeof(double)), *in = out + 4 * count;
    pst_channel *sender, *receiver;
    OK(pst_psend_init(context, out, 4, count, MPI_DOUBLE, 0, 5, &sender));
    OK(pst_precv_init(context, in, 2, 16 * count, PST_BYTE, 0, 5, &receiver));
    for (int round = 0; round < 6; round++) {
        pthread_t thread;
        for (int i = 0; i < 4 * count; i++) out[i] = round + i;
        // In odd rounds the sender finishes before its receiver starts.
        if (round % 2 == 0) OK(pst_start(receiver));
        OK(pst_start(sender));
        MUST(pthread_create(&thread, NULL, mark_the_rest, sender) == 0);
        OK(pst_pready(sender, 0));
        OK(pst_wait(sender));
        pthread_join(thread, NULL);
        if (round % 2 == 1) OK(pst_start(receiver));
        OK(pst_wait(receiver));
        MUST(memcmp(in, out, 4 * (size_t)count * sizeof(double)) == 0);
    }
    OK(pst_channel_destroy(sender));
    OK(pst_channel_destroy(receiver));
    free(out);
}

static void halos(pst_context *context) {
    double ring[] = {0, 1, 2, 0};
    void *arrays[] = {ring};
    pst_halo *halo;
    OK(pst_halo_create(context, 0, &halo));
    OK(pst_halo_array(halo, 4, sizeof(double), PST_TYPE_DOUBLE));
    OK(pst_halo_block(halo, PST_HALO_SEND, 0, 0, 0, 2, 1));
    OK(pst_halo_datatype(halo, PST_HALO_RECEIVE, 0, 0, 0, 0, 1, MPI_DOUBLE));
    OK(pst_halo_block(halo, PST_HALO_RECEIVE, MPI_PROC_NULL, 1, 0, 3, 1));
    OK(pst_halo_begin(halo, arrays, 1));
    OK(pst_halo_end(halo));
    MUST(ring[0] == 2 && ring[3] == 0);
    OK(pst_halo_destroy(halo));
}

static void reductions(pst_context *context) {
    double x[] = {1e100, 1, -1e100}, y[] = {1, 3, 1}, result = 0;
    OK(pst_dot(context, x, y, 3, &result));
    MUST(result == 3);
    OK(pst_allreduce(context, &y[1], &result, 1, PST_TYPE_DOUBLE, PST_OP_SUM));
    MUST(result == 3);
}

static void tools(pst_context *context) {
    size_t size = 100;
    OK(pst_hostinfo(context));
    for (uint32_t via = PST_VIA_MPI; via <= PST_VIA_PARTITIONED; via++) {
        pst_ring *ring;
        OK(pst_ring_time(context, via, &size, 1, 2, 0, &ring));
        MUST(pst_ring_circuit(ring, 0)->tests == 2);
        pst_ring_destroy(ring);
    }
}

static void everything(pst_context *context) {
    MUST(pst_rank(context) == 0 && pst_size(context) == 1);
    steps_and_requests(context);
    channels(context, 3);
    channels(context, 100000);
    halos(context);
    reductions(context);
    tools(context);
}

int main(void) {
    pst_context *context, *other;
    pst_channel *channel;
    MUST(pst_context_create_serial("io_rank=1", &context) == PST_ERROR_SETTING && !context);
    MUST(pst_context_create_serial(NULL, NULL) == PST_ERROR_ARGUMENT);
    OK(pst_context_create_serial(NULL, &context));
    everything(context);
    MUST(pst_psend_init(context, &other, 1, 1, (MPI_Datatype)0, 0, 0, &channel) != PST_OK);

    OK(pst_context_create_serial("progress_thread=on", &other));
    channels(other, 1000);
    OK(pst_context_abandon(other));

#if PST_HAS_MPI
    // MPI may come and go beside it. While MPI runs, it can describe derived datatypes.
    MPI_Datatype pair;
    MPI_Init(NULL, NULL);
    OK(pst_context_create(MPI_COMM_WORLD, NULL, &other));
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    OK(pst_psend_init(context, &other, 1, 0, pair, 0, 9, &channel));
    OK(pst_channel_destroy(channel));
    MPI_Type_free(&pair);
    MPI_Finalize();
    OK(pst_context_abandon(other));
    everything(context);
#else
    MUST(pst_context_create(0, NULL, &other) == PST_ERROR_STATE);
    MUST(strstr(pst_last_error(), "pst_context_create_serial"));
#endif
    OK(pst_context_destroy(context));
    puts("serial: ok");
    return 0;
}
