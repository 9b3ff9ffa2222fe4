// Which messages an exchange delivers, in what order, and with what bytes.
// RUN: ranks=1,2,5
// RUN: ranks=4 hosts=2 label=slow
#include "cases.h"

CASE(a_step_in_which_nobody_sends_ends, 1) {
    for (int step = 0; step < 20; step++) {
        CHECK_EQUAL(pst_step(postmaster), step);
        EXCHANGE();
    }
    CHECK_NO_MORE_MAIL();
}

CASE(ranks_that_own_nothing_take_part, 1) {
    for (int step = 0; step < 5; step++) {
        if (rank == last) SEND(0, step, 8);
        EXCHANGE();
        if (rank == 0) CHECK_MAIL(last, step, 8);
        CHECK_NO_MORE_MAIL();
    }
}

CASE(a_message_arrives_once_and_says_where_it_is_from, 1) {
    EXCHANGE();
    send_on_lane(lane_at(7), next, 99, 5);
    EXCHANGE();
    EXCHANGE();
    CHECK_MAIL(previous, 99, 5);
    CHECK_NO_MORE_MAIL();
    CHECK_EQUAL(mail[0].handler, LOG);
    CHECK_EQUAL(mail[0].step, 1);
    CHECK_EQUAL(mail[0].lane, 7);
    CHECK_EQUAL(mail[0].kind, PST_KIND_SEND);
}

CASE(only_an_exchange_delivers_even_to_the_sender_itself, 1) {
    SEND(PST_ALL_RANKS, 1, 8);
    SEND(rank, 2, 8);
    poll_a_while();
    FENCE();
    CHECK_NO_MORE_MAIL();
    EXCHANGE();
    CHECK_EQUAL(mail_count, ranks + 1);
}

CASE(delivery_is_by_source_whoever_comes_first, 1) {
    for (int to = last; to >= 0; to--) SEND(to, 1, 8);
    for (int to = 0; to < ranks; to++) SEND(to, 2, rank == 0 ? 200 * KIB : 0);
    pause_for(0.001 * (last - rank));
    EXCHANGE();
    for (int from = 0; from < ranks; from++) {
        CHECK_MAIL(from, 1, 8);
        CHECK_MAIL(from, 2, from == 0 ? 200 * KIB : 0);
    }
    CHECK_NO_MORE_MAIL();
}

static int dawdle(void *user, const pst_message *message) {
    if (rank == 0 && message->source == 0) pause_for(0.001);
    return log_message(user, message);
}

CASE(a_fast_rank_does_not_overwrite_what_a_slow_one_still_reads, 2) {
    CHECK_OK(pst_on_message(postmaster, LOG, dawdle, NULL));
    for (int step = 0; step < 8; step++) {
        size_t size = step < 4 ? 8 : 3000;
        for (int to = 0; to < ranks; to++) SEND(to, step, size);
        EXCHANGE();
        for (int from = 0; from < ranks; from++) CHECK_MAIL(from, step, size);
        CHECK_NO_MORE_MAIL();
    }
}

CASE(a_step_of_any_small_size_arrives_aligned_and_whole, 1) {
    for (size_t size = 0; size <= 130; size++) {
        SEND(next, size, size);
        EXCHANGE();
        CHECK_MAIL(previous, size, size);
        CHECK_NO_MORE_MAIL();
    }
}

CASE(payloads_around_each_power_of_two_arrive_aligned_and_whole, 1) {
    for (size_t power = 2; power <= 256 * KIB; power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++) SEND(next, size, size);
    EXCHANGE();
    for (size_t power = 2; power <= 256 * KIB; power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++) CHECK_MAIL(previous, size, size);
    CHECK_NO_MORE_MAIL();
}

CASE(a_message_larger_than_the_buffer_arrives_whole, 1) {
    const size_t sizes[] = {8, 9 * MIB + 3, 8};
    CHECK_THAT(pst_buffer_size(postmaster), <, sizes[1]);
    for (int i = 0; i < 3 && rank == last; i++) SEND(0, i, sizes[i]);
    EXCHANGE();
    for (int i = 0; i < 3 && rank == 0; i++) CHECK_MAIL(last, i, sizes[i]);
    CHECK_NO_MORE_MAIL();
}

CASE(handlers_and_targets_keep_all_their_bits, 1) {
    const uint32_t handlers[] = {0, 255, 256, 65535, 65536, 1u << 24, 1u << 31, UINT32_MAX};
    const uint64_t targets[] = {0, UINT32_MAX, 1ull << 32, 1ull << 48, 1ull << 63, UINT64_MAX};
    for (int h = 0; h < 8; h++) {
        CHECK_OK(pst_on_message(postmaster, handlers[h], log_message, NULL));
        for (int t = 0; t < 6; t++) CHECK_OK(post(pst_send, next, handlers[h], targets[t], 8));
    }
    EXCHANGE();
    for (int i = 0; i < 8 * 6; i++) {
        CHECK_MAIL(previous, targets[i % 6], 8);
        CHECK_EQUAL(mail[i].handler, handlers[i / 6]);
    }
    CHECK_NO_MORE_MAIL();
}

CASE(broadcasts_keep_their_place_among_sends, 1) {
    const int recipients[] = {next, PST_ALL_RANKS, next, PST_OTHER_RANKS, PST_ALL_RANKS, next};
    for (size_t size = 0; size <= 50000; size = 70 * size + 9) {
        for (int i = 0; i < 6; i++) SEND(recipients[i], i, size);
        EXCHANGE();
        for (int from = 0; from < ranks; from++)
            for (int i = 0; i < 6; i++)
                if (recipients[i] == PST_ALL_RANKS ||
                    (recipients[i] == PST_OTHER_RANKS ? from != rank : from == previous))
                    CHECK_MAIL(from, i, size);
        CHECK_NO_MORE_MAIL();
    }
}

CASE(reserved_memory_is_filled_in_place, 1) {
    const int recipients[] = {next, PST_ALL_RANKS, PST_OTHER_RANKS};
    const size_t sizes[] = {0, 1, 24, 70001};
    for (uint64_t i = 0; i < 12; i++) {
        void *data = NULL;
        CHECK_OK(pst_reserve(postmaster, recipients[i / 4], LOG, i, sizes[i % 4], &data));
        CHECK(data && (uintptr_t)data % 8 == 0);
        /* Calls on other lanes leave it the caller's. */
        send_on_lane(lane_at(1), rank, 100, 20000);
        fill_pattern(data, sizes[i % 4], seed_of(rank, i));
    }
    EXCHANGE();
    for (int from = 0; from < ranks; from++) {
        for (int i = from == previous ? 0 : 4; i < (from == rank ? 8 : 12); i++)
            CHECK_MAIL(from, i, sizes[i % 4]);
        for (int i = 0; i < 12 && from == rank; i++) CHECK_MAIL(rank, 100, 20000);
    }
    CHECK_NO_MORE_MAIL();
}

CASE(a_multicast_reaches_its_list_alone_and_in_order, 1) {
    int even[16], count = 0;
    for (int to = last - last % 2; to >= 0; to -= 2) even[count++] = to;
    for (size_t size = 8; size <= 80000; size *= 100) {
        void *data = new_payload(2, size);
        SEND(PST_ALL_RANKS, 1, 8);
        CHECK_OK(pst_multicast(postmaster, even, count, LOG, 2, data, size));
        CHECK_OK(pst_multicast(postmaster, even, 0, LOG, 2, data, size));
        SEND(PST_ALL_RANKS, 3, 8);
        free(data);
        EXCHANGE();
        for (int from = 0; from < ranks; from++) {
            CHECK_MAIL(from, 1, 8);
            if (rank % 2 == 0) CHECK_MAIL(from, 2, size);
            CHECK_MAIL(from, 3, 8);
        }
        CHECK_NO_MORE_MAIL();
    }
}

CASE(the_buffer_size_can_change_with_messages_queued, 1) {
    const size_t sizes[] = {MIB, 64, 4096};
    for (int i = 0; i < 3; i++) {
        SEND(next, i, 1000);
        CHECK_OK(pst_set_buffer_size(postmaster, sizes[i]));
        CHECK_EQUAL(pst_buffer_size(postmaster), sizes[i]);
    }
    EXCHANGE();
    for (int i = 0; i < 3; i++) CHECK_MAIL(previous, i, 1000);
}

CASE(the_host_may_block_in_mpi_as_soon_as_a_collective_returns, 2) {
    for (int late = 0; late < ranks; late += last) {
        /* One-way traffic, so that the sender has nothing else to wait for. */
        if (rank == 0) SEND(last, 1, 2 * MIB);
        if (rank == late) pause_for(0.002);
        EXCHANGE();
        host_barrier();
        if (rank == last) CHECK_MAIL(0, 1, 2 * MIB);
        if (rank == 0) SET(last, 2, 2 * MIB);
        FENCE();
        host_barrier();
        if (rank == last) CHECK_MAIL(0, 2, 2 * MIB);
    }
}

CASE(two_postmasters_keep_their_steps_apart, 1) {
    pst_postmaster *first = postmaster;
    SEND(next, 1, 8);
    postmaster = open_postmaster(context);
    for (int step = 0; step < 3; step++) {
        SEND(next, 2, 16);
        EXCHANGE();
        CHECK_MAIL(previous, 2, 16);
        CHECK_NO_MORE_MAIL();
    }
    close_postmaster();
    postmaster = first;
    EXCHANGE();
    CHECK_MAIL(previous, 1, 8);
    CHECK_EQUAL(mail[3].step, 0);
}

CASE(destroying_a_postmaster_drops_a_step_never_exchanged, 1) {
    SEND(PST_ALL_RANKS, 1, 100 * KIB);
    SEND(next, 2, 8);
    close_postmaster();
    postmaster = open_postmaster(context);
    EXCHANGE();
    CHECK_NO_MORE_MAIL();
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
