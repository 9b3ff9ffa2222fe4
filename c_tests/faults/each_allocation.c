// Each allocation of each call fails in turn. The call then works, or gives PST_ERROR_LIMIT and works
// when it is made again. Nothing is lost, and nothing leaks.
//
//   PROGRAM STRIDE LASTING [SCENE...]
//
// It fails every STRIDEth allocation on one rank: that one alone, or if LASTING is 1, all from there on.
//
// LABEL: native
// RUN: ranks=2 args=41,0
// RUN: ranks=2 args=5,1,refusals,steps,requests,channels,halos,tools,rings
// RUN: ranks=2 args=19,1,creating
// RUN: ranks=2 args=1,1,reductions
// RUN: ranks=2 args=1,0 label=slow
#define _GNU_SOURCE
#include "heap.h"
#include "mail.h"

#include <limits.h>

static const char *transport;
static long limits;
static int lasts;

/* After a refusal there is memory again. A collective call that was refused is refused on all ranks. */
#define TRY(call) TRY_OR_END(call, 0)

/* If the scene `may_end`, a second refusal ends it. */
#define TRY_OR_END(call, may_end)                                                                  \
    do {                                                                                           \
        pst_status tried = (call);                                                                 \
        if (tried == PST_OK) break;                                                                \
        if (tried != PST_ERROR_LIMIT) CHECK_FAIL("%s gave %d: %s", #call, tried, pst_last_error()); \
        CHECK(*pst_last_error());                                                                  \
        limits++;                                                                                  \
        heap_relent();                                                                             \
        tried = (call);                                                                            \
        if (tried == PST_ERROR_LIMIT && (may_end)) return;                                         \
        if (tried != PST_OK) CHECK_FAIL("%s then gave %d: %s", #call, tried, pst_last_error());    \
    } while (0)

static void creating(void) {
    pst_context *other;
    pst_postmaster *made;
    TRY(pst_context_create(MPI_COMM_WORLD, transport, &other));
    TRY(pst_postmaster_create(other, &made));
    TRY(pst_exchange(made));
    TRY(pst_postmaster_destroy(made));
    TRY(pst_context_destroy(other));
}

static void refusals(void) {
    CHECK_STATUS(pst_send(postmaster, ranks, LOG, 0, NULL, 0), PST_ERROR_ARGUMENT, "pst_send: rank");
    TRY(post(pst_set, next, FAIL, 0, 8));
    pst_status status = pst_fence(postmaster);
    if (status == PST_ERROR_LIMIT) heap_relent(), status = pst_fence(postmaster);
    CHECK_STATUS(status, PST_ERROR_HANDLER, FAILURE_TEXT);
}

static void steps(void) {
    const int list[] = {next, MPI_PROC_NULL};
    const pst_batch *batches;
    pst_stream *stream;
    pst_writer *writer;
    pst_lane *lane;
    size_t count;
    double sum;
    void *room;
    TRY(pst_on_message(postmaster, 1000000, log_message, NULL));
    TRY(pst_lane_open(postmaster, 3, &lane));
    TRY(pst_stream_open(postmaster, 0, 8, &stream));
    TRY(pst_writer_open(stream, lane, next, &writer));
    TRY(post(pst_send, PST_ALL_RANKS, LOG, 0, 100));
    TRY(pst_reset_step(postmaster));
    for (int step = 0; step < 2; step++) {
        TRY(post(pst_send, next, 1000000, 1, 8));
        TRY(post(pst_send, next, LOG, 2, 100 * KIB));
        TRY(pst_multicast(postmaster, list, 2, LOG, 3, NULL, 0));
        TRY(pst_push_reserve(writer, 5000, &room));
        TRY(pst_reduce_double(postmaster, 0, PST_OP_SUM, 1));
        if (step == 0) TRY(pst_exchange_begin(postmaster));
        TRY(step == 0 ? pst_exchange_end(postmaster) : pst_quiesce(postmaster, NULL));
        CHECK_MAIL(previous, 1, 8);
        CHECK_MAIL(previous, 2, 100 * KIB);
        CHECK_MAIL(previous, 3, 0);
        CHECK_OK(pst_stream_read(stream, &batches, &count));
        CHECK_OK(pst_reduced_double(postmaster, 0, &sum));
        CHECK(count == 1 && batches->count == 5000 && sum == ranks);
        if (step == 0) TRY(pst_declare_neighbors(postmaster, list, 2));
    }
}

/* A getter that found no memory fails its get, which may be made again. */
static pst_status as_limit(pst_status status) {
    return status == PST_ERROR_HANDLER && strstr(pst_last_error(), "memory") ? PST_ERROR_LIMIT : status;
}

static int pass_on_once(void *user, const pst_message *get, pst_reply *reply) {
    (void)user;
    char inner[5];
    if ((!get->target || pst_get(postmaster, next, OWN, 0, NULL, 0, inner, 5, NULL) == PST_OK) &&
        pst_reply_append(reply, "abc", 3) == PST_OK &&
        pst_reply_append(reply, "de", 2) == PST_OK)
        return 0;
    heap_relent();
    return pst_fail(pst_last_error());
}

static void requests(void) {
    const size_t sizes[] = {0, 0, 0};
    pst_values *values;
    pst_ticket ticket;
    void *room;
    TRY(pst_on_get(postmaster, OWN, pass_on_once, NULL));
    TRY(pst_set_vec(postmaster, LOG, 0, NULL, 0, NULL, sizes));
    TRY(post(pst_set, next, LOG, 1, 8));
    TRY(post(pst_set, next, LOG, 2, 100 * KIB));
    TRY(pst_set_reserve(postmaster, next, LOG, 3, 0, &room));
    TRY(pst_set_commit(postmaster));
    TRY(pst_dispatch(postmaster));
    TRY(pst_flush(postmaster, next));
    TRY(pst_poll(context));
    TRY(pst_get_begin(postmaster, next, LOG, 0, NULL, 0, &ticket));
    TRY(pst_get_cancel(postmaster, ticket));
    TRY(pst_fence(postmaster));
    for (uint64_t target = 1; target <= 3; target++)
        CHECK_MAIL(previous, target, target == 1 ? 8 : target == 2 ? 100 * KIB : 0);
    TRY(as_limit(pst_get_vec(postmaster, next, OWN, 1, NULL, 0, &values)));
    CHECK_EQUAL(pst_values_count(values), 2);
    pst_values_destroy(values);
    TRY(pst_fence(postmaster));
}

static void reductions(void) {
    static double ones[20000], sums[20000];
    for (int i = 0; i < 20000; i++) ones[i] = 1;
    for (size_t count = 1; count <= 20000; count *= 20000) {
        /* A rank that cannot take a slice in ends the collectives. The others hear so in this call or the next. */
        const int may_end = lasts && count > 1;
        TRY_OR_END(pst_allreduce(context, ones, sums, count, PST_TYPE_DOUBLE, PST_OP_SUM), may_end);
        CHECK(sums[count - 1] == ranks);
        TRY_OR_END(pst_dot(context, ones, ones, count, sums), may_end);
        CHECK(sums[0] == (double)count * ranks);
    }
}

static void channels(void) {
    static int sent[4][600], received[4][300];
    pst_channel *ends[2];
    MPI_Datatype every_other, spread;
    MPI_Type_vector(300, 1, 2, MPI_INT, &every_other);
    MPI_Type_create_resized(every_other, 0, sizeof *sent, &spread);
    MPI_Type_commit(&spread);
    TRY(pst_psend_init(context, sent, 4, 1, spread, next, 0, &ends[0]));
    TRY(pst_precv_init(context, received, 2, 600, MPI_INT, previous, 0, &ends[1]));
    MPI_Type_free(&spread), MPI_Type_free(&every_other);
    for (int round = 1; round <= 3; round++) {
        for (int end = 0; end < 2; end++) TRY(pst_start(ends[end]));
        for (int part = 0; part < 4; part++) {
            sent[part][598] = round + part;
            TRY(pst_pready(ends[0], part));
        }
        for (int end = 0; end < 2; end++) TRY(pst_wait(ends[end]));
        for (int part = 0; part < 4; part++) CHECK_EQUAL(received[part][299], round + part);
    }
    for (int end = 0; end < 2; end++) TRY(pst_channel_destroy(ends[end]));
}

static void halos(void) {
    static double field[3000];
    const int64_t ghosts[] = {2999, 2001};
    pst_halo *halo;
    TRY(pst_halo_create(context, 0, &halo));
    TRY(pst_halo_array(halo, 3000, sizeof *field, PST_TYPE_DOUBLE));
    TRY(pst_halo_block(halo, PST_HALO_SEND, next, 0, 0, 0, 1000));
    TRY(pst_halo_block(halo, PST_HALO_RECEIVE, previous, 0, 0, 1000, 1000));
    TRY(pst_halo_block(halo, PST_HALO_SEND, previous, 1, 0, 0, 2));
    TRY(pst_halo_indexed(halo, PST_HALO_RECEIVE, next, 1, 0, ghosts, 2));
    for (int round = 1; round <= 3; round++) {
        field[1] = round;
        TRY(pst_halo_begin(halo, (void *[]){field}, 1));
        TRY(pst_halo_end(halo));
        CHECK(field[1001] == round && field[2001] == round);
    }
    TRY(pst_halo_destroy(halo));
}

static FILE *nowhere;

static int offer(void *user, int *priority, void **module) {
    return *priority = 1, *module = user, 0;
}

static void tools(void) {
    pst_selector *selector;
    TRY(pst_write(context, nowhere, "text", 4, NULL, 0, 0));
    TRY(pst_write_hostinfo(context, nowhere));
    TRY(pst_selector_create("mapper", "mapper=^none mapper_one_priority=3", &selector));
    TRY(pst_selector_register(selector, "one", offer, &limits));
    TRY(pst_selector_register(selector, "none", offer, &limits));
    TRY(pst_select(selector, context));
    CHECK_EQUAL(pst_selector_choice(selector, 0)->priority, 3);
    TRY(pst_selector_destroy(selector));
}

static void rings(void) {
    const size_t size = 100;
    pst_ring *ring;
    /* A ring whose channels open on some ranks only ends the context, so that way is left out. */
    for (uint32_t via = PST_VIA_MPI; via <= PST_VIA_POSTMASTER; via++) {
        TRY(pst_ring_time(context, via, &size, 1, 1, PST_RING_NO_HOPS, &ring));
        CHECK(pst_ring_circuit(ring, 0)->tests == 1 && *pst_ring_report(ring));
        pst_ring_destroy(ring);
    }
}

/* Plays a scene in a new context, and says whether any rank was refused memory in it. */
static int play(void (*scene)(void), long first, long last_refused) {
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, transport, &context));
    postmaster = open_postmaster(context);
    forget_mail();
    host_barrier();
    heap.requests = heap.refused = 0, heap.first = first, heap.last = last_refused;
    scene();
    heap_relent();
    CHECK_NO_MORE_MAIL();
    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_OK(pst_context_destroy(context));
    return (int)host_reduce(heap.refused > 0, MPI_MAX);
}

static void fail_in_turn(const char *name, void (*scene)(void), long stride) {
    static char title[200];
    check_case = title;
    snprintf(title, sizeof title, "%s \"%s\"", name, transport);
    play(scene, 1, 0);
    const size_t kept = heap.count;
    for (long first = stride / 2, more = 1; more; first += stride) {
        int is_victim = rank == (lasts ? last : 0);
        snprintf(title, sizeof title, "%s \"%s\", allocation %ld%s", name, transport, first,
                 lasts ? " and on" : "");
        more = play(scene, first, !is_victim ? -1 : lasts ? LONG_MAX : first);
        CHECK_THAT(heap.count, <=, kept);
    }
}

static int is_chosen(const char *name, int argc, char **argv) {
    for (int i = 3; i < argc; i++)
        if (!strcmp(argv[i], name)) return 1;
    return argc == 3;
}

int main(int argc, char **argv) {
    const char *transports[] = {"stall_report=10", "stall_report=10 transport=mpi join=on"};
    start_mpi(&argc, &argv);
    if (!heap_watch()) return MPI_Finalize(), CHECK_SKIPPED;
    CHECK(argc > 2 && ranks <= 3 && (nowhere = fopen("/dev/null", "w")));
    lasts = atoi(argv[2]);
#define SCENE(scene)                                                                               \
    if (is_chosen(#scene, argc, argv)) fail_in_turn(#scene, scene, atol(argv[1]))
    for (int i = 0; i < 2; i++) {
        transport = transports[i];
        SCENE(creating);
        SCENE(refusals);
        SCENE(steps);
        SCENE(requests);
        SCENE(reductions);
        SCENE(channels);
        SCENE(halos);
        SCENE(tools);
        SCENE(rings);
    }
    /* The reserve hides most single failures, but never a lasting one. */
    CHECK(host_reduce(limits, MPI_SUM) > 0 || !lasts);
    MPI_Finalize();
    return 0;
}
