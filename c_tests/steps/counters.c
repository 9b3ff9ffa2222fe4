// The counters, and the summary that report=on prints.
// LABEL: alone
// RUN: ranks=1,3
#include "cases.h"

CASE(steps_messages_and_bytes_are_counted_on_both_sides, 1) {
    for (int step = 0; step < 5; step++) {
        for (int i = 0; i <= rank; i++) SEND(next, 1, 13);
        SEND(PST_OTHER_RANKS, 2, 5000);
        EXCHANGE();
    }
    pst_counters read = counters();
    CHECK_EQUAL(read.steps, 5);
    CHECK_EQUAL(read.messages_sent, 5 * (rank + 1 + last));
    CHECK_EQUAL(read.messages_received, 5 * (previous + 1 + last));
    CHECK_EQUAL(read.bytes_sent, 5 * (13 * (rank + 1) + 5000 * last));
    CHECK_EQUAL(read.bytes_received, 5 * (13 * (previous + 1) + 5000 * last));
    CHECK_EQUAL(read.items_sent + read.sets_made + read.gets_made + read.requests_served, 0);
}

CASE(items_and_requests_are_counted, 1) {
    const uint64_t items[7] = {0};
    pst_stream *stream;
    pst_writer *writer;
    CHECK_OK(pst_stream_open(postmaster, 0, sizeof *items, &stream));
    CHECK_OK(pst_writer_open(stream, lane_at(0), next, &writer));
    CHECK_OK(pst_push_array(writer, items, sizeof *items, 7));
    for (int i = 0; i < rank; i++) CHECK_OK(pst_push(writer, items, sizeof *items));
    for (int i = 0; i < 3; i++) SET(next, 1, 8);
    for (int i = 0; i < 2; i++) CHECK_OK(echo(next, 1));
    EXCHANGE();
    FENCE();
    pst_counters read = counters();
    CHECK_EQUAL(read.items_sent, 7 + rank);
    CHECK_EQUAL(read.items_received, 7 + previous);
    CHECK_EQUAL(read.sets_made, 3);
    CHECK_EQUAL(read.gets_made, 2);
    CHECK_EQUAL(read.requests_served, 5);
}

CASE(waiting_is_put_down_to_the_late_rank, 3) {
    double for_late, for_punctual;
    host_barrier();
    double start = MPI_Wtime();
    if (rank == last) host_await(0), pause_for(0.2);
    CHECK_OK(pst_exchange_begin(postmaster));
    if (rank == 0) host_await(1), host_signal(last);
    if (rank == 1) host_signal(0);
    CHECK_OK(pst_exchange_end(postmaster));
    if (rank != 0) return;
    CHECK_OK(pst_waited_for(postmaster, last, &for_late));
    CHECK_OK(pst_waited_for(postmaster, 1, &for_punctual));
    CHECK_THAT(1e3 * for_late, >, 50);
    CHECK_THAT(1e3 * for_punctual, <, 1e3 * for_late / 2);
    CHECK(counters().wait_seconds > 0.05 && counters().wait_seconds <= MPI_Wtime() - start);
}

CASE_WITH(a_broadcast_or_multicast_is_stored_once, 3, "") {
    const int list[] = {0, 1, 2};
    void *data = new_payload(1, 4 * MIB);
    uint64_t before = counters().memory;
    SEND(PST_ALL_RANKS, 1, 4 * MIB);
    CHECK_OK(pst_multicast(postmaster, list, 3, LOG, 1, data, 4 * MIB));
    free(data);
    CHECK_THAT(counters().memory - before, >=, 8 * MIB);
    CHECK_THAT(counters().memory - before, <, 12 * MIB);
    EXCHANGE();
    CHECK_EQUAL(mail_count, rank < 3 ? 2 * ranks : ranks);
    CHECK_THAT(counters().peak_memory, >=, 8 * MIB);
}

CASE(a_host_with_a_shorter_or_longer_struct_gets_what_fits, 1) {
    pst_counters read[2];
    memset(read, 0xff, sizeof read);
    EXCHANGE();
    CHECK_OK(pst_read_counters(postmaster, read, sizeof read->steps));
    CHECK(read->steps == 1 && read->messages_sent == UINT64_MAX);
    CHECK_OK(pst_read_counters(postmaster, read, sizeof *read + 8));
    CHECK(read->messages_sent == 0 && read[1].messages_sent == UINT64_MAX);
}

static const char *output_of_destroy(void) {
    capture errors = capture_begin(STDERR_FILENO);
    int output = dup(STDOUT_FILENO);
    CHECK(dup2(STDERR_FILENO, STDOUT_FILENO) == STDOUT_FILENO);
    pst_status status = pst_postmaster_destroy(postmaster);
    CHECK(dup2(output, STDOUT_FILENO) == STDOUT_FILENO && close(output) == 0);
    postmaster = NULL;
    CHECK_OK(status);
    return capture_end(errors);
}

CASE_WITH(the_report_comes_from_the_io_rank_and_shows_imbalance, 3, "report=on io_rank=1") {
    for (int step = 0; step < 7; step++) {
        for (int i = 0; i < (rank == last ? 111 : 1); i++) SEND(0, 1, 8);
        EXCHANGE();
    }
    const char *report = output_of_destroy();
    if (rank != 1) CHECK_EQUAL(strlen(report), 0);
    if (rank != 1) return;
    CHECK_CONTAINS(report, "7 steps");
    CHECK_CONTAINS(report, "777");
    CHECK_CONTAINS(report, "imbalance");
}

CASE(nothing_is_printed_unless_asked_for, 1) {
    EXCHANGE();
    CHECK_EQUAL(strlen(output_of_destroy()), 0);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
