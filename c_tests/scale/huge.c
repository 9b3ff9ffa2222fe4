// Sizes that overflow an int, and 32 bits.
// RUN: ranks=2 label=slow
// RUN: ranks=3 args=more_than_2_gib,ranks_per_node=2;exchange=by_node label=slow
// RUN: ranks=2 args=more_than_2_gib,transport=mpi;exchange=sparse label=slow
#include "cases.h"

static const size_t beyond_4_gib = 4 * GIB + 13, beyond_2_gib = 2 * GIB + 13;

CASE_WITH(a_step_of_more_than_2_gib_to_one_rank_arrives_whole, 2, "") {
    const size_t size = 100003, count = beyond_2_gib / size + 1;
    for (size_t i = 0; i < count && rank == last; i++) SEND(1 % last, i, size);
    EXCHANGE();
    for (size_t i = 0; i < count && rank == 1 % last; i++) CHECK_MAIL(last, i, size);
    CHECK_NO_MORE_MAIL();
}

CASE_WITH(a_message_beyond_4_gib_arrives_whole, 2, "") {
    void *room;
    if (rank == 0) {
        CHECK_OK(pst_reserve(postmaster, last, LOG, 1, beyond_4_gib, &room));
        fill_pattern(room, beyond_4_gib, seed_of(rank, 1));
        SEND(last, 2, 8);
    }
    EXCHANGE();
    if (rank == last) CHECK_MAIL(0, 1, beyond_4_gib);
    if (rank == last) CHECK_MAIL(0, 2, 8);
}

CASE_WITH(a_set_beyond_4_gib_arrives_whole, 2, "") {
    void *room;
    if (rank == 0) {
        CHECK_OK(pst_set_reserve(postmaster, last, LOG, 1, beyond_4_gib, &room));
        fill_pattern(room, beyond_4_gib, seed_of(rank, 1));
        CHECK_OK(pst_set_commit(postmaster));
    }
    FENCE();
    if (rank == last) CHECK_MAIL(0, 1, beyond_4_gib);
}

CASE_WITH(a_reply_beyond_2_gib_arrives_whole, 2, "") {
    pst_values *values;
    size_t size;
    if (rank != 0) return;
    CHECK_OK(pst_get_vec(postmaster, last, PATTERN, beyond_2_gib, NULL, 0, &values));
    const void *item = pst_values_item(values, 0, &size);
    CHECK(size == beyond_2_gib && has_pattern(item, size, (uint64_t)last));
    pst_values_destroy(values);
}

CASE_WITH(a_batch_of_more_items_than_an_int_counts_arrives_whole, 2, "") {
    pst_stream *stream;
    pst_writer *writer;
    const pst_batch *batches;
    size_t count;
    void *room;
    CHECK_OK(pst_stream_open(postmaster, 1, 1, &stream));
    if (rank == 0) {
        CHECK_OK(pst_writer_open(stream, lane_at(0), last, &writer));
        CHECK_OK(pst_push_reserve(writer, beyond_2_gib, &room));
        fill_pattern(room, beyond_2_gib, 1);
    }
    EXCHANGE();
    CHECK_OK(pst_stream_read(stream, &batches, &count));
    CHECK_EQUAL(count, rank == last);
    CHECK(!count || (batches->count == beyond_2_gib && has_pattern(batches->items, beyond_2_gib, 1)));
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
