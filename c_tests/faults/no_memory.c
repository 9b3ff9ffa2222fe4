// Running into max_buffer, and into the system's cap on memory.
// LABEL: alone
// RUN: ranks=2
#include "cases.h"

#include <sys/resource.h>

/* Sends or sets from rank 0 to the last rank until refused, and returns how many were accepted. */
static size_t post_until_refused(int sets, size_t size, const char *text) {
    static char data[MIB];
    for (size_t count = 0;; count++) {
        fill_pattern(data, size, seed_of(rank, count));
        pst_status status = (sets ? pst_set : pst_send)(postmaster, last, OWN, count, data, size);
        CHECK_THAT(count * size, <, GIB);
        if (status == PST_OK) continue;
        CHECK_STATUS(status, PST_ERROR_LIMIT, text);
        return count;
    }
}

static int count_in_order(void *count, const pst_message *message) {
    CHECK_EQUAL(message->target, (*(size_t *)count)++);
    check_payload(message);
    return 0;
}

/* Returns the bytes that were accepted, all of which have arrived. */
static size_t check_refusal_loses_nothing(int sets, size_t size, const char *text) {
    size_t accepted = 0, arrived = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, count_in_order, &arrived));
    if (rank == 0) accepted = post_until_refused(sets, size, text);
    accepted = (size_t)host_reduce((long long)accepted, MPI_MAX);
    EXCHANGE();
    FENCE();
    CHECK_EQUAL(arrived, rank == last ? accepted : 0);
    return accepted * size;
}

CASE_WITH(max_buffer_refuses_a_send_and_makes_room_again_each_step, 2, "max_buffer=1M") {
    for (size_t size = 8; size <= 80000; size *= 100) {
        size_t accepted = check_refusal_loses_nothing(0, size, "max_buffer");
        CHECK_THAT(accepted, <=, MIB);
        CHECK_THAT(accepted, >=, size == 8 ? MIB / 8 : MIB / 2);
    }
}

CASE_WITH(max_buffer_bounds_the_sets_queued_for_a_rank_that_does_not_serve, 2, "max_buffer=1M") {
    for (size_t size = 8; size <= 80000; size *= 100) {
        size_t accepted = check_refusal_loses_nothing(1, size, "max_buffer");
        CHECK(accepted >= MIB / 16 && accepted <= 4 * MIB);
    }
}

CASE_WITH(max_buffer_covers_every_way_to_queue, 1, "max_buffer=1M") {
    pst_stream *stream;
    pst_writer *writer;
    void *room;
    CHECK_OK(pst_stream_open(postmaster, 1, 1, &stream));
    CHECK_OK(pst_writer_open(stream, lane_at(2), next, &writer));
    SEND(next, 1, 600 * KIB);
    CHECK_STATUS(pst_lane_reserve(lane_at(1), rank, LOG, 0, 600 * KIB, &room), PST_ERROR_LIMIT,
                 "max_buffer");
    CHECK_STATUS(post(pst_send, PST_ALL_RANKS, LOG, 0, 600 * KIB), PST_ERROR_LIMIT, "max_buffer");
    CHECK_STATUS(post(pst_set, next, LOG, 0, 600 * KIB), PST_ERROR_LIMIT, "max_buffer");
    CHECK_STATUS(pst_push_reserve(writer, 600 * KIB, &room), PST_ERROR_LIMIT, "max_buffer");
    SEND(next, 2, 8);
    EXCHANGE();
    CHECK_MAIL(previous, 1, 600 * KIB);
    CHECK_MAIL(previous, 2, 8);
    CHECK_NO_MORE_MAIL();
}

CASE_WITH(a_max_buffer_below_the_buffer_size_still_lets_a_message_through, 1, "max_buffer=1K") {
    for (int step = 0; step < 50; step++) {
        SEND(next, 1, 100);
        EXCHANGE();
        CHECK_MAIL(previous, 1, 100);
    }
}

/* Leaves this process `spare` bytes of address space, or lifts the cap if that is 0. */
static void cap_memory(size_t spare) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    rlim_t used = 1024 * (rlim_t)proc_number("/proc/self/status", "VmSize:");
    limit.rlim_cur = spare ? used + spare : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

CASE_WITH(a_sender_out_of_memory_is_refused_and_loses_nothing, 2, "shm_size=4M") {
    if (rank == 0) cap_memory(32 * MIB);
    for (int way = 0; way < 4; way++)
        CHECK_THAT(check_refusal_loses_nothing(way / 2, way % 2 ? 200 : MIB, "memory"), >, MIB);
    cap_memory(0);
}

CASE_WITH(a_receiver_out_of_memory_says_so_and_goes_on_once_there_is_some, 2, "shm_size=4M") {
    for (int i = 1; i <= 3 && rank == 0; i++) SEND(last, i, i == 2 ? 96 * MIB : 8);
    if (rank == last) {
        cap_memory(24 * MIB);
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_LIMIT, "memory");
        cap_memory(0);
    }
    EXCHANGE();
    for (int i = 1; i <= 3 && rank == last; i++) CHECK_MAIL(0, i, i == 2 ? 96 * MIB : 8);
    CHECK_NO_MORE_MAIL();
}

static int append_too_much(void *user, const pst_message *message, pst_reply *reply) {
    static const char item[MIB];
    (void)user, (void)message;
    for (size_t total = 0; total < GIB; total += MIB)
        if (pst_reply_append(reply, item, sizeof item) == PST_ERROR_LIMIT) break;
    /* A getter that overlooks the refusal must not pass off half an answer as whole. */
    return 0;
}

CASE_WITH(a_getter_out_of_memory_fails_the_get, 2, "shm_size=4M") {
    pst_values *values;
    CHECK_OK(pst_on_get(postmaster, OWN, append_too_much, NULL));
    if (rank == last) cap_memory(32 * MIB);
    if (rank == 0) {
        CHECK(pst_get_vec(postmaster, last, OWN, 0, NULL, 0, &values) != PST_OK);
        CHECK_CONTAINS(pst_last_error(), "memory");
        CHECK_OK(echo(last, 1));
    }
    FENCE();
    cap_memory(0);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
