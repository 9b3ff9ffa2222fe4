// Thousands of lanes, writers, streams and postmasters, most of them small or idle.
// RUN: ranks=1,3
#include "cases.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

enum { LANES = 150, STREAMS = 3, KINDS = 3, LARGEST = 400 };

static pst_stream *stream_at(uint32_t id, size_t item_size) {
    pst_stream *stream;
    CHECK_OK(pst_stream_open(postmaster, id, item_size, &stream));
    return stream;
}

static pst_writer *writer_at(pst_stream *stream, uint32_t lane, int to) {
    pst_writer *writer;
    CHECK_OK(pst_writer_open(stream, lane_at(lane), to, &writer));
    return writer;
}

/* How many items a writer gets in a step: mostly none or few, and now and then too many to be joined.
 * A lane is left alone for long enough to fall asleep. */
static size_t count_for(int step, int source, int lane, int stream, int kind) {
    static const size_t counts[] = {0, 0, 0, 1, 1, 2, 9, 40, LARGEST};
    if (step > 2 && step < 30 && lane % 2) return 0;
    return counts[mix(mix(mix(mix((uint64_t)step, (uint64_t)source), (uint64_t)lane), (uint64_t)stream), (uint64_t)kind) % 9];
}

static uint64_t seed_for(int step, int source, int lane, int kind) {
    return (uint64_t)(((step * ranks + source) * LANES + lane) * KINDS + kind);
}

static int gets(int source, int kind) { return kind == 0 ? source == previous : kind == 1 || source != rank; }

CASE(batches_keep_their_order_and_items_whatever_their_sizes, 1) {
    static const size_t sizes[STREAMS] = {8, 3, 20};
    static const uint32_t ids[STREAMS] = {7, 4000000000u, 0};
    const int recipients[KINDS] = {next, PST_ALL_RANKS, PST_OTHER_RANKS};
    unsigned char items[20 * LARGEST];
    uint64_t received = 0;
    for (int step = 0; step < 32; step++) {
        for (int at = LANES * STREAMS * KINDS; at-- > 0;) {
            int lane = at / KINDS / STREAMS, s = at / KINDS % STREAMS, kind = at % KINDS;
            pst_writer *writer = writer_at(stream_at(ids[s], sizes[s]), (uint32_t)lane * 7, recipients[kind]);
            size_t count = count_for(step, rank, lane, s, kind);
            fill_pattern(items, count * sizes[s], seed_for(step, rank, lane, kind));
            for (size_t i = 0; i < count; i++) CHECK_OK(pst_push(writer, items + i * sizes[s], sizes[s]));
        }
        EXCHANGE();
        for (int s = 0; s < STREAMS; s++) {
            const pst_batch *batch;
            size_t left;
            CHECK_OK(pst_stream_read(stream_at(ids[s], sizes[s]), &batch, &left));
            for (int at = 0; at < ranks * LANES * KINDS; at++) {
                int source = at / KINDS / LANES, lane = at / KINDS % LANES, kind = at % KINDS;
                size_t count = count_for(step, source, lane, s, kind);
                if (count == 0 || !gets(source, kind)) continue;
                CHECK(left-- > 0 && batch->source == source && batch->lane == (uint32_t)lane * 7);
                CHECK(batch->count == count && (uintptr_t)batch->items % 8 == 0);
                CHECK(has_pattern(batch++->items, count * sizes[s], seed_for(step, source, lane, kind)));
                received += count;
            }
            CHECK_EQUAL(left, 0);
        }
    }
    CHECK_EQUAL(counters().items_received, received);
    CHECK_EQUAL(host_reduce((long long)counters().items_sent, MPI_SUM), host_reduce((long long)received, MPI_SUM));
}

typedef struct tour {
    int step, at;
} tour;

/* The next of the step's messages that this rank gets. They are numbered by source, lane and turn. */
static int next_message(tour *seen) {
    for (; seen->at < ranks * LANES * KINDS; seen->at++) {
        int source = seen->at / KINDS / LANES, lane = seen->at / KINDS % LANES, turn = seen->at % KINDS;
        int kind = lane % 16 ? 0 : (lane / 16 + turn) % KINDS;
        if (count_for(seen->step, source, lane, 0, turn) && gets(source, kind)) return seen->at++;
    }
    return -1;
}

static int check_message(void *seen, const pst_message *message) {
    CHECK_EQUAL(message->target, next_message(seen));
    CHECK(message->lane == message->target / KINDS % LANES && has_pattern(message->data, message->size, message->target));
    return 0;
}

CASE(messages_of_many_lanes_keep_their_order_whatever_their_sizes, 1) {
    const int recipients[KINDS] = {next, PST_ALL_RANKS, PST_OTHER_RANKS};
    tour seen;
    CHECK_OK(pst_on_message(postmaster, 77, check_message, &seen));
    for (int step = 0; step < 32; step++) {
        for (int lane = LANES; lane-- > 0;)
            for (int turn = 0; turn < KINDS; turn++) {
                size_t size = 5 * count_for(step, rank, lane, 0, turn);
                uint64_t number = (uint64_t)((rank * LANES + lane) * KINDS + turn);
                int to = recipients[lane % 16 ? 0 : (lane / 16 + turn) % KINDS];
                void *data;
                if (size == 0) continue;
                CHECK_OK(pst_lane_reserve(lane_at((uint32_t)lane), to, 77, number, size, &data));
                fill_pattern(data, size, number);
            }
        seen = (tour){step, 0};
        EXCHANGE();
        CHECK_EQUAL(next_message(&seen), -1);
    }
}

CASE(one_stream_that_does_not_match_costs_the_others_nothing, 2) {
    const uint64_t item[2] = {5, 6};
    const size_t size = rank == 0 ? 8 : 16;
    pst_stream *streams[] = {stream_at(1, size), stream_at(2, 8)};
    for (int s = 0; s < 2 && rank == 0; s++) CHECK_OK(pst_push(writer_at(streams[s], 3, 1), item, 8));
    if (rank != 1) {
        EXCHANGE();
        return;
    }
    const pst_batch *batches;
    size_t count;
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_MISMATCH, "items of 8 bytes on rank 0");
    CHECK_OK(pst_stream_read(streams[1], &batches, &count));
    CHECK(count == 1 && batches->count == 1 && *(const uint64_t *)batches->items == 5);
}

static size_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* The heap has the writers and their lanes. The message buffers hold the packs, at both ends. */
CASE_WITH(a_writer_with_a_few_items_takes_under_512_bytes, 1, "") {
    enum { WRITERS = 8192, EACH_LANE = 16 };
    const size_t heap_before = heap_in_use(), buffers_before = counters().memory;
    for (uint64_t step = 0; step < 4; step++) {
        for (uint32_t w = 0; w < WRITERS; w++)
            for (int item = 0; item < 2; item++)
                CHECK_OK(pst_push(writer_at(stream_at(w % EACH_LANE, 8), w / EACH_LANE, next), &step, 8));
        EXCHANGE();
    }
    /* Only buffers in shared memory are sure not to be in the heap too. */
    size_t buffers = ranks > 1 && !path_has("=") ? counters().memory - buffers_before : 0;
    CHECK_THAT((heap_in_use() - heap_before + buffers) / WRITERS, <, 512);
}

static int count_call(void *calls, const pst_message *message) {
    (void)message;
    return ++*(int *)calls, 0;
}

CASE_WITH(a_postmaster_that_has_been_idle_serves_and_sends_as_before, 1, "join=on") {
    pst_postmaster *idle;
    int calls = 0;
    CHECK_OK(pst_postmaster_create(context, &idle));
    CHECK_OK(pst_on_message(idle, 0, count_call, &calls));
    for (int way = 1; way <= 3; way++) {
        for (int step = 0; step < 70; step++) EXCHANGE();
        if (way < 3) {
            CHECK_OK(pst_set(idle, way == 1 ? next : rank, 0, 0, NULL, 0));
            while (calls < way) CHECK_OK(pst_poll(context));
        } else {
            CHECK_OK(pst_send(idle, next, 0, 0, NULL, 0));
            CHECK_OK(pst_exchange_begin(idle));
            EXCHANGE();
            CHECK_OK(pst_exchange_end(idle));
        }
        CHECK_EQUAL(calls, way);
    }
    CHECK_OK(pst_postmaster_destroy(idle));
}

static atomic_int at_work;

static void *push_until_refused(void *writer) {
    const uint64_t item[4] = {0};
    pst_status status;
    for (at_work++; (status = pst_push(writer, item, sizeof item)) == PST_OK;) sched_yield();
    CHECK_EQUAL(status, PST_ERROR_STATE);
    return NULL;
}

static void *send_until_refused(void *lane) {
    pst_status status;
    for (at_work++; (status = (pst_lane_send)(lane, rank, 0, 0, "item", 4)) == PST_OK;) sched_yield();
    CHECK_EQUAL(status, PST_ERROR_STATE);
    return NULL;
}

CASE_WITH(threads_may_be_in_their_lanes_during_an_abandon, 1, "") {
    pthread_t pusher, sender;
    at_work = 0;
    CHECK(!pthread_create(&pusher, NULL, push_until_refused, writer_at(stream_at(0, 32), 1, next)));
    CHECK(!pthread_create(&sender, NULL, send_until_refused, lane_at(0)));
    while (at_work < 2) sched_yield();
    host_barrier();
    CHECK_OK(pst_context_abandon(context));
    context = NULL;
    CHECK(!pthread_join(pusher, NULL) && !pthread_join(sender, NULL));
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
