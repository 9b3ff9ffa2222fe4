// Lanes and streams, filled and read by many threads, and exchanges that overlap with both.
// RUN: ranks=1,3
#include "cases.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, EACH = 1500 };

static pthread_t threads[THREADS];

static void start_threads(void *(*work)(void *index)) {
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
}

static void join_threads(void) {
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
}

static void finish_by_testing(void) {
    for (int done = 0; !done; sched_yield()) CHECK_OK(pst_exchange_test(postmaster, &done));
}

CASE(delivery_is_by_lane_before_order_of_sending, 1) {
    const uint32_t lanes[] = {65535, 300, 2, 0};
    for (int i = 0; i < 8; i++)
        send_on_lane(lane_at(lanes[i % 4]), i < 4 ? next : PST_ALL_RANKS, (uint64_t)i, 8);
    SEND(next, 8, 8);
    EXCHANGE();
    for (int from = 0; from < ranks; from++) {
        for (int i = 3; i >= 0; i--) {
            if (from == previous) CHECK_MAIL(from, i, 8);
            CHECK_MAIL(from, i + 4, 8);
            CHECK_EQUAL(mail[mail_read - 1].lane, lanes[i]);
            if (from == previous && i == 3) CHECK_MAIL(from, 8, 8);
        }
    }
    CHECK_NO_MORE_MAIL();
    CHECK(lane_at(300) == lane_at(300) && lane_at(300) != lane_at(2));
}

static size_t size_of_message(int i) { return i % 500 == 499 ? 30000 : (size_t)i % 40; }

static void *fill_a_lane(void *index) {
    pst_lane *lane = lane_at((uint32_t)(uintptr_t)index);
    for (int i = 0; i < EACH; i++)
        send_on_lane(lane, i % 7 ? i % ranks : PST_ALL_RANKS, (uint64_t)i, size_of_message(i));
    return NULL;
}

static void check_filled_lanes(void) {
    for (int from = 0; from < ranks; from++) {
        for (int n = 0; n < THREADS * EACH; n++) {
            int i = n % EACH;
            if (i % 7 && i % ranks != rank) continue;
            CHECK_MAIL(from, i, size_of_message(i));
            CHECK_EQUAL(mail[mail_read - 1].lane, n / EACH);
        }
    }
    CHECK_NO_MORE_MAIL();
}

CASE(nothing_is_lost_when_buffers_grow_under_several_threads, 1) {
    CHECK_OK(pst_set_buffer_size(postmaster, 64));
    start_threads(fill_a_lane);
    join_threads();
    EXCHANGE();
    check_filled_lanes();
}

CASE(threads_fill_the_next_step_while_an_exchange_is_in_flight, 1) {
    for (int step = 0; step < 3; step++) {
        CHECK_OK(pst_exchange_begin(postmaster));
        if (step < 2) start_threads(fill_a_lane);
        if (step == 1) finish_by_testing();
        CHECK_OK(pst_exchange_end(postmaster));
        if (step < 2) join_threads();
        if (step > 0) check_filled_lanes();
        CHECK_NO_MORE_MAIL();
    }
}

enum { LEND = 90, COUNT };
static atomic_bool is_lent;
static atomic_long lent_sends;
static long lent_arrivals;

static void *send_while_lent(void *lane) {
    for (int i = 0; is_lent && i < 200000; i++, lent_sends++)
        CHECK_OK((pst_lane_send)(lane, rank, COUNT, 0, NULL, 0));
    return NULL;
}

static int lend_lane_0(void *lane, const pst_message *message) {
    const long before = lent_sends;
    (void)message;
    is_lent = 1;
    CHECK(!pthread_create(threads, NULL, send_while_lent, lane));
    while (lent_sends == before) sched_yield();
    return 0;
}

static int count_arrival(void *user, const pst_message *message) {
    (void)user, (void)message;
    lent_arrivals++;
    return 0;
}

CASE(a_sets_handler_may_give_lane_0_to_a_thread_for_the_rest_of_the_exchange, 2) {
    CHECK_OK(pst_on_message(postmaster, LEND, lend_lane_0, lane_at(0)));
    CHECK_OK(pst_on_message(postmaster, COUNT, count_arrival, NULL));
    for (int step = 0; step < 30; step++) {
        SEND(next, step, 20000);
        if (rank == last) CHECK_OK(pst_set(postmaster, 0, LEND, 0, NULL, 0));
        EXCHANGE();
        if (atomic_exchange(&is_lent, 0)) CHECK(!pthread_join(*threads, NULL));
        CHECK_MAIL(previous, step, 20000);
    }
    EXCHANGE();
    CHECK_EQUAL(lent_arrivals, lent_sends);
    CHECK(rank != 0 || lent_sends >= 30);
}

CASE(only_the_end_of_an_exchange_runs_handlers, 1) {
    SET(next, 1, 8);
    SEND(next, 2, 100 * KIB);
    CHECK_OK(pst_exchange_begin(postmaster));
    CHECK_EQUAL(pst_step(postmaster), 1);
    SEND(next, 3, 8);
    finish_by_testing();
    CHECK_NO_MORE_MAIL();
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 2, 100 * KIB);
    CHECK_NO_MORE_MAIL();
    EXCHANGE();
    CHECK_MAIL(previous, 3, 8);
}

CASE(begin_and_test_do_not_wait_for_a_late_rank, 2) {
    int done = 1;
    SEND(PST_OTHER_RANKS, 1, 300 * KIB);
    if (rank == last) host_barrier();
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank != last) {
        CHECK_OK(pst_exchange_test(postmaster, &done));
        CHECK(!done);
        host_barrier();
    }
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_EQUAL(mail_count, ranks - 1);
}

CASE(gets_and_polls_work_while_an_exchange_is_in_flight, 1) {
    SEND(next, 1, 8);
    CHECK_OK(pst_exchange_begin(postmaster));
    CHECK_OK(echo(next, 5));
    poll_a_while();
    CHECK_NO_MORE_MAIL();
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_MAIL(previous, 1, 8);
}

CASE(begin_test_and_end_are_refused_out_of_turn, 1) {
    int done;
    CHECK_STATUS(pst_exchange_end(postmaster), PST_ERROR_STATE, "pst_exchange_end");
    CHECK_STATUS(pst_exchange_test(postmaster, &done), PST_ERROR_STATE, "pst_exchange_test");
    SEND(next, 1, 8);
    CHECK_OK(pst_exchange_begin(postmaster));
    CHECK_STATUS(pst_exchange_begin(postmaster), PST_ERROR_STATE, "pst_exchange_begin");
    CHECK_STATUS(pst_postmaster_destroy(postmaster), PST_ERROR_STATE, "pst_postmaster_destroy");
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_MAIL(previous, 1, 8);
}

/* Streams */

static pst_stream *stream;

static pst_writer *writer_to(uint32_t lane, int to) {
    pst_writer *writer;
    CHECK_OK(pst_writer_open(stream, lane_at(lane), to, &writer));
    return writer;
}

static size_t read_batches(const pst_batch **batches) {
    size_t count;
    CHECK_OK(pst_stream_read(stream, batches, &count));
    return count;
}

static void check_batch(const pst_batch *batch, int source, uint32_t lane, size_t count,
                        size_t item_size, uint64_t target) {
    CHECK_EQUAL(batch->source, source);
    CHECK_EQUAL(batch->lane, lane);
    CHECK_EQUAL(batch->count, count);
    CHECK_EQUAL((uintptr_t)batch->items % 8, 0);
    CHECK(has_pattern(batch->items, count * item_size, seed_of(source, target)));
}

/* Pushes `count` items of a pattern, in thirds: singly, as an array, and in place. */
static void push_items(pst_writer *writer, size_t count, size_t item_size, uint64_t target) {
    char *items = new_payload(target, count * item_size);
    size_t third = count / 3, rest = count - 2 * third;
    void *room;
    for (size_t i = 0; i < rest; i++) CHECK_OK(pst_push(writer, items + i * item_size, item_size));
    CHECK_OK(pst_push_array(writer, items + rest * item_size, item_size, third));
    CHECK_OK(pst_push_reserve(writer, third, &room));
    if (third) memcpy(room, items + (rest + third) * item_size, third * item_size);
    free(items);
}

CASE(items_of_any_size_arrive_as_one_array, 1) {
    const size_t item_sizes[] = {1, 3, 8, 12, 5000}, counts[] = {1, 2, 40, 0, 700, 5};
    for (uint32_t id = 0; id < 5; id++) {
        const pst_batch *batches;
        CHECK_OK(pst_stream_open(postmaster, id * 1000003, item_sizes[id], &stream));
        CHECK_EQUAL(read_batches(&batches), 0);
        pst_writer *writer = writer_to(0, next);
        for (size_t i = 0; i < 6; i++) {
            size_t count = id == 4 ? counts[i] % 100 : counts[i];
            push_items(writer, count, item_sizes[id], i);
            EXCHANGE();
            CHECK_EQUAL(read_batches(&batches), count > 0);
            if (count) check_batch(batches, previous, 0, count, item_sizes[id], i);
        }
    }
}

CASE(batches_are_ordered_by_source_then_lane_then_audience, 1) {
    const int audiences[] = {next, PST_ALL_RANKS, PST_OTHER_RANKS};
    const pst_batch *batch;
    CHECK_OK(pst_stream_open(postmaster, 1, 8, &stream));
    for (uint32_t i = 6; i-- > 0;) push_items(writer_to(i / 3 * 9, audiences[i % 3]), 10 + i, 8, i);
    SEND(next, 1, 8);
    EXCHANGE();
    CHECK_MAIL(previous, 1, 8);
    CHECK_EQUAL(read_batches(&batch), 2 * (1 + ranks + last));
    for (int from = 0; from < ranks; from++)
        for (uint32_t i = 0; i < 6; i++)
            if (i % 3 == 1 || (i % 3 == 0 ? from == previous : from != rank))
                check_batch(batch++, from, i / 3 * 9, 10 + i, 8, i);
}

static uint64_t threads_step;

static void *read_then_push(void *index) {
    const pst_batch *batches;
    uint32_t lane = (uint32_t)(uintptr_t)index;
    size_t count = read_batches(&batches);
    CHECK_EQUAL(count, threads_step < 2 ? 0 : ranks * THREADS);
    for (size_t i = 0; i < count; i++)
        check_batch(&batches[i], (int)i / THREADS, i % THREADS, 2000, 8,
                    (threads_step - 2) * THREADS + i % THREADS);
    push_items(writer_to(lane, PST_ALL_RANKS), 2000, 8, threads_step * THREADS + lane);
    return NULL;
}

CASE(threads_read_a_stream_in_place_while_the_next_exchange_is_in_flight, 1) {
    CHECK_OK(pst_stream_open(postmaster, 1, 8, &stream));
    for (threads_step = 0; threads_step < 6; threads_step++) {
        CHECK_OK(pst_exchange_begin(postmaster));
        /* Every other time the next step's items are all here before the threads look. */
        if (threads_step % 2) finish_by_testing();
        start_threads(read_then_push);
        finish_by_testing();
        join_threads();
        CHECK_OK(pst_exchange_end(postmaster));
    }
}

CASE(items_stay_readable_while_their_sender_runs_ahead, 2) {
    const pst_batch *batches;
    CHECK_OK(pst_stream_open(postmaster, 1, 8, &stream));
    pst_writer *writer = writer_to(0, next);
    for (size_t count = 1; count <= 10000; count *= 100) {
        push_items(writer, count, 8, 1);
        EXCHANGE();
        CHECK_EQUAL(read_batches(&batches), 1);
        push_items(writer, count, 8, 2);
        CHECK_OK(pst_exchange_begin(postmaster));
        finish_by_testing();
        if (rank == 0) {
            push_items(writer, count, 8, 3);
            poll_a_while();
            check_batch(batches, previous, 0, count, 8, 1);
        }
        CHECK_OK(pst_exchange_end(postmaster));
        if (rank != 0) push_items(writer, count, 8, 3);
        EXCHANGE();
    }
}

CASE(streams_keep_their_items_apart, 1) {
    pst_stream *streams[3];
    const pst_batch *batches;
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t id = (i + (uint32_t)rank) % 3;
        CHECK_OK(pst_stream_open(postmaster, id, 4 + id, &streams[id]));
        stream = streams[id];
        push_items(writer_to(0, next), 7, 4 + id, id);
    }
    EXCHANGE();
    for (uint32_t id = 0; id < 3; id++) {
        stream = streams[id];
        CHECK_EQUAL(read_batches(&batches), 1);
        check_batch(batches, previous, 0, 7, 4 + id, id);
    }
}

CASE(a_stream_that_the_ranks_disagree_on_is_a_mismatch_and_spares_the_messages, 2) {
    CHECK_OK(pst_stream_open(postmaster, 77, rank == 0 ? 12 : 8, &stream));
    for (int step = 0; step < 2; step++) {
        if (rank == 0 && step == 1) CHECK_OK(pst_stream_open(postmaster, 78, 12, &stream));
        if (rank == 0) push_items(writer_to(0, last), 2, 12, 0);
        SEND(next, 1, 8);
        if (rank != last) EXCHANGE();
        else CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_MISMATCH, step ? "78" : "77");
        CHECK_MAIL(previous, 1, 8);
    }
    EXCHANGE();
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
