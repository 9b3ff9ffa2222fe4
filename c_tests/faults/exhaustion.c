// With little memory or none, calls that are made without end, or given huge arguments, are refused.
// LABEL: native
// RUN: ranks=1
#define _GNU_SOURCE
#include "heap.h"
#include "mail.h"

enum { HUGE = 1 << 20 };

static char text[HUGE + 1];
static int zeros[HUGE];
static pst_stream *stream;
static pst_selector *selector;
static FILE *nowhere;

static pst_status register_handler(uint32_t turn) {
    return pst_on_message(postmaster, turn, log_message, NULL);
}

static pst_status open_lane(uint32_t turn) {
    return pst_lane_open(postmaster, turn, &(pst_lane *){NULL});
}

static pst_status open_writer(uint32_t turn) {
    pst_status status = pst_stream_open(postmaster, turn, 8, &stream);
    return status ? status : pst_writer_open(stream, lane_at(0), 0, &(pst_writer *){NULL});
}

static pst_status send(uint32_t turn) {
    return pst_send(postmaster, turn % 2 ? 0 : PST_ALL_RANKS, LOG, 0, NULL, 0);
}

static pst_status set(uint32_t turn) { return pst_set(postmaster, 0, FAIL, turn, text, 100); }

static pst_status begin_get(uint32_t turn) {
    return pst_get_begin(postmaster, 0, LOG, turn, NULL, 0, &(pst_ticket){0});
}

static pst_values *values[HUGE];
static pst_channel *channels[HUGE];
static pst_postmaster *postmasters[HUGE];
static pst_selector *selectors[HUGE];

static pst_status keep_values(uint32_t turn) {
    pst_status status = pst_get_vec(postmaster, 0, LOG, 0, NULL, 0, &values[turn]);
    /* The getter may be the one that is refused. */
    return status == PST_ERROR_HANDLER ? PST_ERROR_LIMIT : status;
}

static pst_status make_channel(uint32_t turn) {
    return pst_psend_init(context, zeros, 4, 1, MPI_INT, 0, (int)turn % 1000, &channels[turn]);
}

static pst_status make_postmaster(uint32_t turn) {
    return pst_postmaster_create(context, &postmasters[turn]);
}

static pst_status make_selector(uint32_t turn) {
    return pst_selector_create("mapper", NULL, &selectors[turn]);
}

static pst_status register_component(uint32_t turn) {
    char name[2000];
    snprintf(name, sizeof name, "%u%.1900s", turn, text);
    return pst_selector_register(selector, name, NULL, NULL);
}

static void open_all(void) {
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    CHECK_OK(pst_selector_create("mapper", NULL, &selector));
    postmaster = open_postmaster(context);
}

/* This needs no memory either. */
static void free_all(void) {
    CHECK_OK(pst_context_abandon(context));
    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_OK(pst_selector_destroy(selector));
    for (size_t i = 0; values[i]; values[i++] = NULL) pst_values_destroy(values[i]);
    for (size_t i = 0; channels[i]; channels[i++] = NULL) CHECK_OK(pst_channel_destroy(channels[i]));
    for (size_t i = 0; selectors[i]; selectors[i++] = NULL) CHECK_OK(pst_selector_destroy(selectors[i]));
    for (size_t i = 0; postmasters[i]; postmasters[i++] = NULL)
        CHECK_OK(pst_postmaster_destroy(postmasters[i]));
    heap_relent();
}

static void check_hoarding_is_refused(const char *name, pst_status (*call)(uint32_t)) {
    check_case = name;
    for (size_t spare = 0; spare <= 200 * KIB; spare += 200 * KIB) {
        uint32_t turn = 0;
        open_all();
        heap.budget = heap.in_use + spare;
        while (turn < HUGE - 1 && call(turn) == PST_OK) turn++;
        for (int again = 0; again < 1000; again++) CHECK_EQUAL(call(turn), PST_ERROR_LIMIT);
        heap_relent();
        CHECK_OK(call(turn));
        heap.budget = 0;
        free_all();
    }
}

/* Whatever else may be wrong with the arguments, the process goes on. */
static void give_huge_arguments(size_t spare) {
    static size_t sizes[HUGE];
    pst_context *other = NULL;
    pst_ring *ring;
    MPI_Datatype scattered;
    for (int i = 0; i < 50000; i++) zeros[i] = 3 * i + i % 2;
    MPI_Type_create_indexed_block(50000, 1, zeros, MPI_BYTE, &scattered);
    MPI_Type_commit(&scattered);
    memset(zeros, 0, sizeof zeros);
    open_all();
    heap.budget = heap.in_use + spare;
    CHECK(pst_context_create(MPI_COMM_WORLD, text, &other) != PST_OK);
    CHECK(pst_selector_create("mapper", text, &selectors[0]) != PST_OK);
    CHECK_STATUS(pst_selector_register(selector, text, NULL, NULL), PST_ERROR_LIMIT, "memory");
    CHECK_STATUS(pst_ring_time(context, PST_VIA_MPI, sizes, HUGE, 1, 0, &ring), PST_ERROR_LIMIT,
                 "pst_ring_time");
    CHECK_STATUS(pst_write(context, nowhere, "", 0, zeros, HUGE, 0), PST_ERROR_LIMIT, "memory");
    CHECK(pst_fail(text) != 0);
#define MAY_BE_REFUSED(call)                                                                       \
    do {                                                                                           \
        pst_status status = (call);                                                                \
        if (status != PST_OK) CHECK_STATUS(status, PST_ERROR_LIMIT, "memory");                     \
    } while (0)
    MAY_BE_REFUSED(pst_write(context, nowhere, text, HUGE, NULL, 0, 0));
    MAY_BE_REFUSED(pst_declare_neighbors(postmaster, zeros, HUGE));
    MAY_BE_REFUSED(pst_allreduce(context, sizes, sizes, HUGE, PST_TYPE_DOUBLE, PST_OP_SUM));
    MAY_BE_REFUSED(pst_precv_init(context, text, 1, 1, scattered, 0, 0, &channels[0]));
    MAY_BE_REFUSED(pst_psend_init(context, text, HUGE, 1, MPI_BYTE, 0, 1, &channels[!!channels[0]]));
    free_all();
    MPI_Type_free(&scattered);
}

int main(int argc, char **argv) {
    start_mpi(&argc, &argv);
    if (!heap_watch()) return MPI_Finalize(), CHECK_SKIPPED;
    CHECK((nowhere = fopen("/dev/null", "w")));
    memset(text, 'x', HUGE);
    open_all(), free_all();
    const size_t kept = heap.count;
#define HOARD(call) check_hoarding_is_refused(#call, call), CHECK(heap.count <= kept)
    HOARD(register_handler);
    HOARD(open_lane);
    HOARD(open_writer);
    HOARD(send);
    HOARD(set);
    HOARD(begin_get);
    HOARD(keep_values);
    HOARD(make_channel);
    HOARD(make_postmaster);
    HOARD(make_selector);
    HOARD(register_component);
    check_case = "huge arguments";
    for (size_t spare = 0; spare < 16 * MIB; spare = 2 * spare + 300 * KIB) give_huge_arguments(spare);
    MPI_Finalize();
    return 0;
}
