// What stays on its rank: traffic for MPI_PROC_NULL, and a step that is reset.
// RUN: ranks=1,3
#include "cases.h"

static pst_stream *stream;

static pst_writer *writer_to(int to) {
    pst_writer *writer;
    CHECK_OK(pst_stream_open(postmaster, 0, sizeof(uint64_t), &stream));
    CHECK_OK(pst_writer_open(stream, lane_at(1), to, &writer));
    return writer;
}

static size_t count_items(void) {
    const pst_batch *batches;
    size_t count, items = 0;
    CHECK_OK(pst_stream_read(stream, &batches, &count));
    for (size_t i = 0; i < count; i++) items += batches[i].count;
    return items;
}

static void push(pst_writer *writer, uint64_t count) {
    for (uint64_t item = 0; item < count; item++) CHECK_OK(pst_push(writer, &item, sizeof item));
}

static void multicast(const int *list, int count, uint64_t target, size_t size) {
    void *data = new_payload(target, size);
    CHECK_OK(pst_multicast(postmaster, list, count, LOG, target, data, size));
    free(data);
}

CASE_WITH(what_is_sent_to_proc_null_vanishes_and_takes_no_room, 1, "max_buffer=64K") {
    const int list[] = {MPI_PROC_NULL, next, MPI_PROC_NULL};
    void *room;
    CHECK_OK(pst_declare_neighbors(postmaster, list, 3));
    pst_writer *writer = writer_to(MPI_PROC_NULL);
    for (int step = 0; step < 3; step++) {
        SEND(next, 1, 8);
        SEND(MPI_PROC_NULL, 0, 8);
        SEND(MPI_PROC_NULL, 0, MIB);
        send_on_lane(lane_at(1), MPI_PROC_NULL, 0, 8);
        for (size_t size = 0; size < MIB; size = 8 * size + 3) {
            CHECK_OK(pst_reserve(postmaster, MPI_PROC_NULL, LOG, 0, size, &room));
            CHECK(room && (uintptr_t)room % 8 == 0);
            memset(room, 1, size);
            CHECK_OK(pst_push_reserve(writer, size, &room));
            memset(room, 1, 8 * size);
        }
        push(writer, 20000);
        multicast(list, 1, 0, 8);
        multicast(list, 3, 2, 8);
        multicast(list, 3, 3, 4000);
        EXCHANGE();
        CHECK_MAIL(previous, 1, 8);
        CHECK_MAIL(previous, 2, 8);
        CHECK_MAIL(previous, 3, 4000);
        CHECK_NO_MORE_MAIL();
        CHECK_EQUAL(count_items(), 0);
    }
    CHECK(counters().messages_sent == 9 && counters().items_sent == 0);
}

CASE(a_request_to_proc_null_is_done_at_once_and_has_no_items, 1) {
    uint64_t value = 7;
    size_t size = 1;
    double seconds = 1;
    int done = 0;
    void *room;
    pst_values *values;
    pst_ticket ticket;
    SET(MPI_PROC_NULL, 1, 8);
    SET(MPI_PROC_NULL, 1, MIB);
    CHECK_OK(pst_set_reserve(postmaster, MPI_PROC_NULL, LOG, 0, 100, &room));
    memset(room, 1, 100);
    CHECK_OK(pst_set_commit(postmaster));
    CHECK_OK(pst_flush(postmaster, MPI_PROC_NULL));
    CHECK_OK(pst_get(postmaster, MPI_PROC_NULL, ECHO, 0, "x", 1, &value, sizeof value, &size));
    CHECK(size == 0 && value == 7);
    CHECK_OK(pst_get_begin(postmaster, MPI_PROC_NULL, ECHO, 0, "x", 1, &ticket));
    CHECK_OK(pst_get_test(postmaster, ticket, &done));
    CHECK_OK(pst_get_end_vec(postmaster, ticket, &values));
    CHECK(done && pst_values_count(values) == 0 && !pst_values_block(values, MPI_PROC_NULL, NULL));
    pst_values_destroy(values);
    CHECK_OK(pst_waited_for(postmaster, MPI_PROC_NULL, &seconds));
    FENCE();
    CHECK(seconds == 0 && mail_count == 0 && counters().sets_made + counters().gets_made == 0);
}

CASE_WITH(a_reset_drops_one_ranks_step_and_nothing_else, 1, "max_buffer=1M") {
    const int list[] = {next, previous};
    pst_writer *writer = writer_to(next);
    int64_t sum;
    for (int step = 0; step < 4; step++) {
        SEND(next, 1, 8);
        if (rank == 0) {
            SEND(PST_ALL_RANKS, 0, 300 * KIB);
            send_on_lane(lane_at(2), next, 0, 8);
            multicast(list, ranks > 2 ? 2 : 1, 0, 300 * KIB);
            push(writer, 1000);
            CHECK_OK(pst_reduce_int64(postmaster, 0, PST_OP_SUM, 100));
            CHECK_OK(pst_reduce_int64(postmaster, 1, PST_OP_MIN, 100));
            CHECK_OK(pst_reset_step(postmaster));
            CHECK_EQUAL(count_items(), 0);
        }
        SEND(next, 2, 600 * KIB);
        push(writer, 3);
        CHECK_OK(pst_reduce_int64(postmaster, 0, PST_OP_SUM, 1));
        EXCHANGE();
        if (previous != 0) CHECK_MAIL(previous, 1, 8);
        CHECK_MAIL(previous, 2, 600 * KIB);
        CHECK_NO_MORE_MAIL();
        CHECK_OK(pst_reduced_int64(postmaster, 0, &sum));
        CHECK(count_items() == 3 && sum == ranks);
    }
    CHECK(counters().messages_sent == (rank == 0 ? 4 : 8) && counters().items_sent == 12);
}

CASE_WITH(a_reset_frees_the_memory_of_queues_and_batches, 1, "") {
    void *room;
    CHECK_OK(pst_push_reserve(writer_to(rank), MIB, &room));
    EXCHANGE();
    CHECK_OK(pst_reserve(postmaster, next, LOG, 0, 8 * MIB, &room));
    CHECK_THAT(counters().memory, >=, 16 * MIB);
    CHECK_OK(pst_reset_step(postmaster));
    CHECK_THAT(counters().memory, <, 2 * MIB);
}

CASE(a_reset_leaves_sets_alone_and_is_refused_during_an_exchange, 1) {
    SET(next, 1, 8);
    CHECK_OK(pst_reset_step(postmaster));
    SEND(next, 2, 8);
    CHECK_OK(pst_exchange_begin(postmaster));
    CHECK_STATUS(pst_reset_step(postmaster), PST_ERROR_STATE, "pst_exchange_end");
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 2, 8);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
