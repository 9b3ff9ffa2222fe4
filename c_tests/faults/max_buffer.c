// max_buffer bounds the memory that a rank really holds, whatever it queues, and blocks nothing for good.
// RUN: ranks=3
// LABEL: native
#include "cases.h"

enum { GETS = 100, REPLY = 256 << 10 };

static pst_ticket tickets[GETS];

static void begin_gets(void) {
    for (int i = 0; i < GETS; i++)
        CHECK_OK(pst_get_begin(postmaster, last, PATTERN, REPLY, NULL, 0, &tickets[i]));
}

static void end_gets(int backwards) {
    static char value[REPLY];
    for (int i = 0; i < GETS; i++) {
        CHECK_OK(pst_get_end(postmaster, tickets[backwards ? GETS - 1 - i : i], value, REPLY, NULL));
        CHECK(has_pattern(value, REPLY, (uint64_t)last));
    }
}

CASE_WITH(replies_do_not_pile_up_for_a_slow_maker_nor_hold_up_another, 3, "max_buffer=1M") {
    if (rank == 0) begin_gets(), host_await(1), end_gets(0);
    if (rank == 1) pause_for(0.02), begin_gets(), end_gets(0), host_signal(0);
    FENCE();
    CHECK_THAT(counters().peak_memory, <, 8 * MIB);
}

CASE_WITH(replies_may_be_collected_in_any_order_or_after_a_fence, 2, "max_buffer=1M") {
    pst_ticket refused;
    if (rank == 0) begin_gets(), end_gets(1), begin_gets();
    FENCE();
    if (rank == 0) {
        CHECK_STATUS(pst_get_begin(postmaster, last, ECHO, 0, NULL, 0, &refused), PST_ERROR_LIMIT,
                     "end some first");
        CHECK_OK(echo(last, 1));
        end_gets(0);
    }
    FENCE();
    if (rank == last) CHECK_THAT(counters().peak_memory, <, 8 * MIB);
}

CASE_WITH(a_set_behind_gets_that_are_held_back_starts_before_its_step_is_delivered, 2,
          "max_buffer=1M") {
    if (rank == 0) begin_gets();
    if (rank == 0) SET(last, 1, 8);
    EXCHANGE();
    if (rank == last) CHECK_MAIL(0, 1, 8);
    if (rank == 0) end_gets(0);
}

CASE_WITH(gets_in_flight_count_with_their_arguments, 2, "max_buffer=1M") {
    static const char arguments[100 << 10];
    for (size_t size = 0; size <= sizeof arguments && rank == 0; size += sizeof arguments) {
        pst_ticket ticket;
        size_t count = 0;
        for (; pst_get_begin(postmaster, last, LOG, 0, arguments, size, &ticket) == PST_OK; count++) {
            CHECK_THAT(count * (size + 100), <=, MIB);
            CHECK_OK(pst_get_cancel(postmaster, ticket));
        }
        CHECK_CONTAINS(pst_last_error(), "max_buffer");
        CHECK_THAT(count * (size + 200), >=, MIB / 2);
        CHECK_OK(echo(last, 1));
    }
}

static int ignore(void *user, const pst_message *message) { return (void)user, (void)message, 0; }

CASE_WITH(small_messages_that_change_queue_each_time_count_for_what_they_take, 2, "max_buffer=2M") {
    const int both[] = {0, 1};
    const char data[100] = {0};
    CHECK_OK(pst_on_message(postmaster, OWN, ignore, NULL));
    long long before = resident_bytes();
    for (int by_list = 0; by_list < 2; by_list++) {
        pst_status status = PST_OK;
        for (int i = 0; rank == 0 && status == PST_OK; i++)
            status = by_list ? pst_multicast(postmaster, both, 2, OWN, 0, data, sizeof data)
                             : pst_send(postmaster, i % 2 ? 1 : PST_ALL_RANKS, OWN, 0, data, 8);
        if (rank == 0) CHECK_STATUS(status, PST_ERROR_LIMIT, "max_buffer");
        EXCHANGE();
        CHECK_THAT(resident_bytes() - before, <, 12 * MIB);
    }
}

CASE_WITH(joined_sets_count_until_they_start, 2, "max_buffer=1M join=on") {
    for (int turn = 0; turn < 2; turn++) {
        size_t count = 0;
        while (rank == 0 && post(pst_set, last, LOG, count, 8) == PST_OK) CHECK(++count < MIB / 16);
        count = (size_t)host_reduce((long long)count, MPI_MAX);
        FENCE();
        CHECK(count > 1000 && mail_count == (rank == last ? count : 0));
        forget_mail();
    }
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
