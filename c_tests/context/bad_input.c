// A bad call names itself and the value, and what is queued before and after it still arrives.
// RUN: ranks=1,2
#include "cases.h"

#include <limits.h>
#include <math.h>

static void before_a_bad_call(void) {
    SEND(next, 1, 8);
    SET(next, 2, 8);
}

static void after_a_bad_call(void) {
    SET(next, 3, 8);
    SEND(next, 4, 8);
    EXCHANGE();
    FENCE();
    CHECK_MAIL(previous, 2, 8);
    CHECK_MAIL(previous, 3, 8);
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 4, 8);
    CHECK_NO_MORE_MAIL();
}

#define REFUSED(status, text, function, ...)                                                       \
    do {                                                                                           \
        before_a_bad_call();                                                                       \
        if (rank == 0) CHECK_STATUS(function(__VA_ARGS__), status, text);                          \
        if (rank == 0) CHECK_CONTAINS(pst_last_error(), #function ": ");                           \
        after_a_bad_call();                                                                        \
    } while (0)

#define NO_NULL(...) REFUSED(PST_ERROR_ARGUMENT, "NULL", __VA_ARGS__)

static char bytes[64];
static void *room;
static size_t size;
static pst_values *values;
static pst_ticket ticket;
static pst_lane *lane;
static pst_stream *stream;
static pst_writer *writer;

static void open_a_stream(void) {
    lane = lane_at(0);
    CHECK_OK(pst_stream_open(postmaster, 1, 8, &stream));
    CHECK_OK(pst_writer_open(stream, lane, next, &writer));
}

CASE(a_null_handle_is_refused, 1) {
    const pst_batch *batches;
    pst_counters read;
    double seconds;
    int done;
    open_a_stream();
    NO_NULL(pst_poll, NULL);
    NO_NULL(pst_serve, NULL, 0, NULL);
    NO_NULL(pst_on_message, NULL, 1, log_message, NULL);
    NO_NULL(pst_on_get, NULL, 1, stock_getter, NULL);
    NO_NULL(pst_on_default_message, NULL, log_message, NULL);
    NO_NULL(pst_on_default_get, NULL, stock_getter, NULL);
    NO_NULL(pst_send, NULL, 0, LOG, 0, bytes, 8);
    NO_NULL(pst_reserve, NULL, 0, LOG, 0, 8, &room);
    NO_NULL(pst_multicast, NULL, &rank, 1, LOG, 0, bytes, 8);
    NO_NULL(pst_exchange, NULL);
    NO_NULL(pst_exchange_begin, NULL);
    NO_NULL(pst_exchange_test, NULL, &done);
    NO_NULL(pst_exchange_end, NULL);
    NO_NULL(pst_quiesce, NULL, NULL);
    NO_NULL(pst_declare_neighbors, NULL, &rank, 1);
    NO_NULL(pst_set_buffer_size, NULL, 100);
    NO_NULL(pst_lane_open, NULL, 0, &lane);
    NO_NULL(pst_lane_send, NULL, 0, LOG, 0, bytes, 8);
    NO_NULL(pst_lane_reserve, NULL, 0, LOG, 0, 8, &room);
    NO_NULL(pst_lane_multicast, NULL, &rank, 1, LOG, 0, bytes, 8);
    NO_NULL(pst_stream_read, NULL, &batches, &size);
    NO_NULL(pst_push_array, NULL, bytes, 8, 1);
    NO_NULL(pst_push_reserve, NULL, 1, &room);
    NO_NULL(pst_writer_open, stream, NULL, 0, &writer);
    NO_NULL(pst_writer_open, NULL, lane_at(0), 0, &writer);
    NO_NULL(pst_stream_open, NULL, 1, 8, &stream);
    NO_NULL(pst_reduce_double, NULL, 0, PST_OP_MIN, 0);
    NO_NULL(pst_reduced_double, NULL, 0, &seconds);
    NO_NULL(pst_set, NULL, 0, LOG, 0, bytes, 8);
    NO_NULL(pst_set_vec, NULL, LOG, 0, NULL, 0, bytes, &size);
    NO_NULL(pst_set_reserve, NULL, 0, LOG, 0, 8, &room);
    NO_NULL(pst_set_commit, NULL);
    NO_NULL(pst_get, NULL, 0, ECHO, 0, NULL, 0, bytes, 8, &size);
    NO_NULL(pst_get_vec, NULL, 0, ECHO, 0, NULL, 0, &values);
    NO_NULL(pst_get_begin, NULL, 0, ECHO, 0, NULL, 0, &ticket);
    NO_NULL(pst_get_end, NULL, 1, bytes, 8, &size);
    NO_NULL(pst_reply_append, NULL, bytes, 8);
    NO_NULL(pst_flush, NULL, 0);
    NO_NULL(pst_fence, NULL);
    NO_NULL(pst_hold, NULL);
    NO_NULL(pst_release, NULL);
    NO_NULL(pst_read_counters, NULL, &read, sizeof read);
    NO_NULL(pst_waited_for, NULL, 0, &seconds);
    CHECK_STATUS(pst_push(NULL, bytes, 8), PST_ERROR_ARGUMENT, "NULL");
}

CASE(calls_without_a_status_survive_null, 1) {
    CHECK(pst_rank(NULL) < 0 && pst_size(NULL) <= 0);
    CHECK(pst_step(NULL) == 0 && pst_buffer_size(NULL) == 0);
    CHECK(pst_values_count(NULL) == 0 && pst_values_count_from(NULL, 0) == 0);
    CHECK(!pst_values_item(NULL, 0, &size) && !pst_values_block(NULL, 0, &size));
    CHECK(pst_fail(NULL) != 0);
    pst_values_destroy(NULL);
}

CASE(null_data_or_a_null_result_is_refused, 1) {
    const size_t slices[] = {8, 8};
    open_a_stream();
    NO_NULL(pst_send, postmaster, next, LOG, 0, NULL, 8);
    NO_NULL(pst_reserve, postmaster, next, LOG, 0, 8, NULL);
    NO_NULL(pst_multicast, postmaster, NULL, 1, LOG, 0, bytes, 8);
    NO_NULL(pst_multicast, postmaster, &next, 1, LOG, 0, NULL, 8);
    NO_NULL(pst_lane_open, postmaster, 0, NULL);
    NO_NULL(pst_stream_open, postmaster, 2, 8, NULL);
    NO_NULL(pst_writer_open, stream, lane, next, NULL);
    NO_NULL(pst_push_array, writer, NULL, 8, 1);
    NO_NULL(pst_push_reserve, writer, 1, NULL);
    NO_NULL(pst_stream_read, stream, NULL, &size);
    NO_NULL(pst_set, postmaster, next, LOG, 0, NULL, 8);
    NO_NULL(pst_set_reserve, postmaster, next, LOG, 0, 8, NULL);
    NO_NULL(pst_set_vec, postmaster, LOG, 0, NULL, 4, bytes, slices);
    NO_NULL(pst_set_vec, postmaster, LOG, 0, NULL, 0, NULL, slices);
    NO_NULL(pst_set_vec, postmaster, LOG, 0, NULL, 0, bytes, NULL);
    NO_NULL(pst_get, postmaster, next, ECHO, 0, NULL, 8, bytes, 8, &size);
    NO_NULL(pst_get, postmaster, next, ECHO, 0, bytes, 8, NULL, 8, &size);
    NO_NULL(pst_get_vec, postmaster, next, ECHO, 0, NULL, 0, NULL);
    NO_NULL(pst_get_begin, postmaster, next, ECHO, 0, NULL, 0, NULL);
    NO_NULL(pst_read_counters, postmaster, NULL, 8);
    CHECK_EQUAL(counters().items_sent + counters().gets_made, 0);
}

CASE(a_rank_out_of_range_is_refused, 1) {
    const int wrong[] = {ranks, -7, INT_MIN, PST_OTHER_RANKS - 1};
    double seconds;
    char text[32];
    open_a_stream();
#define NO_SUCH_RANK(...) REFUSED(PST_ERROR_ARGUMENT, text, __VA_ARGS__)
    for (int i = 0; i < 4; i++) {
        const int list[] = {next, wrong[i]};
        snprintf(text, sizeof text, "rank %d", wrong[i]);
        NO_SUCH_RANK(pst_send, postmaster, wrong[i], LOG, 0, bytes, 8);
        NO_SUCH_RANK(pst_reserve, postmaster, wrong[i], LOG, 0, 8, &room);
        NO_SUCH_RANK(pst_lane_send, lane, wrong[i], LOG, 0, bytes, 8);
        NO_SUCH_RANK(pst_multicast, postmaster, list, 2, LOG, 0, bytes, 8);
        NO_SUCH_RANK(pst_writer_open, stream, lane, wrong[i], &writer);
        NO_SUCH_RANK(pst_set, postmaster, wrong[i], LOG, 0, bytes, 8);
        NO_SUCH_RANK(pst_get, postmaster, wrong[i], ECHO, 0, NULL, 0, bytes, 8, &size);
        NO_SUCH_RANK(pst_get_vec, postmaster, wrong[i], ECHO, 0, NULL, 0, &values);
        NO_SUCH_RANK(pst_flush, postmaster, wrong[i]);
        NO_SUCH_RANK(pst_waited_for, postmaster, wrong[i], &seconds);
    }
    REFUSED(PST_ERROR_ARGUMENT, "rank", pst_get, postmaster, PST_ALL_RANKS, ECHO, 0, NULL, 0, bytes,
            8, &size);
}

/* Either status is fair: the size is both wrong and beyond any memory. */
#define TOO_LARGE(call)                                                                            \
    do {                                                                                           \
        before_a_bad_call();                                                                       \
        pst_status status = (call);                                                                \
        if (status != PST_ERROR_LIMIT) CHECK_STATUS(status, PST_ERROR_ARGUMENT, "pst_");           \
        after_a_bad_call();                                                                        \
    } while (0)

CASE(an_absurd_size_is_refused_before_anything_is_read, 1) {
    const size_t absurd[] = {SIZE_MAX, SIZE_MAX - 15, SIZE_MAX / 2 + 1, SIZE_MAX / 2, GIB << 20};
    open_a_stream();
    for (int i = 0; i < 5; i++) {
        const size_t slices[] = {ranks > 1 ? 16 : absurd[i], absurd[i]};
        TOO_LARGE(pst_send(postmaster, next, LOG, 0, bytes, absurd[i]));
        TOO_LARGE(pst_send(postmaster, PST_ALL_RANKS, LOG, 0, bytes, absurd[i]));
        TOO_LARGE(pst_reserve(postmaster, next, LOG, 0, absurd[i], &room));
        TOO_LARGE(pst_multicast(postmaster, &next, 1, LOG, 0, bytes, absurd[i]));
        TOO_LARGE(pst_push_array(writer, bytes, 8, absurd[i]));
        TOO_LARGE(pst_push_reserve(writer, absurd[i], &room));
        TOO_LARGE(pst_set(postmaster, next, LOG, 0, bytes, absurd[i]));
        TOO_LARGE(pst_set_reserve(postmaster, next, LOG, 0, absurd[i], &room));
        TOO_LARGE(pst_set_vec(postmaster, LOG, 0, bytes, 8, bytes, slices));
        TOO_LARGE(pst_get(postmaster, next, ECHO, 0, bytes, absurd[i], bytes, 8, &size));
        TOO_LARGE(pst_set_buffer_size(postmaster, absurd[i]));
    }
}

CASE(other_senseless_values_are_refused, 1) {
    const int twice[] = {next, next};
    open_a_stream();
    REFUSED(PST_ERROR_ARGUMENT, "twice", pst_multicast, postmaster, twice, 2, LOG, 0, bytes, 8);
    REFUSED(PST_ERROR_ARGUMENT, "-1", pst_multicast, postmaster, twice, -1, LOG, 0, bytes, 8);
    REFUSED(PST_ERROR_ARGUMENT, "12", pst_push_array, writer, bytes, 12, 1);
    CHECK_STATUS(pst_push(writer, bytes, 4), PST_ERROR_ARGUMENT, "4");
    REFUSED(PST_ERROR_ARGUMENT, "-1", pst_serve, context, -1, NULL);
    REFUSED(PST_ERROR_ARGUMENT, "NaN", pst_serve, context, NAN, NULL);
    REFUSED(PST_ERROR_ARGUMENT, "0", pst_stream_open, postmaster, 2, 0, &stream);
    REFUSED(PST_ERROR_ARGUMENT, "16", pst_stream_open, postmaster, 1, 16, &stream);
    TOO_LARGE(pst_lane_open(postmaster, 65536, &lane));
    CHECK_CONTAINS(pst_last_error(), "65536");
    CHECK_EQUAL(counters().items_sent, 0);
}

CASE(a_writer_needs_a_lane_and_a_stream_of_one_postmaster, 1) {
    pst_postmaster *another = open_postmaster(context);
    open_a_stream();
    CHECK_OK(pst_lane_open(another, 0, &lane));
    REFUSED(PST_ERROR_ARGUMENT, "postmaster", pst_writer_open, stream, lane, next, &writer);
    CHECK_OK(pst_postmaster_destroy(another));
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
