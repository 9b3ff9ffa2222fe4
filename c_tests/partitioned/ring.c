// Channels among any number of ranks.
// RUN: ranks=1,2,4
// RUN: ranks=3 env=PST_TRANSPORT=mpi
// RUN: ranks=4 env=PST_RANKS_PER_NODE=2
// RUN: ranks=2 hosts=2
#include "common.h"

static int left, right;

static void channels_to_and_from_both_neighbours_all_finish(void) {
    side ends[4] = {open_side(1, left, 1, 8, 5000), open_side(1, right, 2, 8, 5000),
                    open_side(0, right, 1, 8, 5000), open_side(0, left, 2, 8, 5000)};
    pst_channel *all[4];
    for (int e = 0; e < 4; e++) all[e] = ends[e].channel;
    for (int round = 0; round < 30; round++) {
        CHECK_OK(pst_start_all(all, 4));
        for (int e = 0; e < 4; e++) ends[e].round++;
        for (int p = 0; p < 16; p++) ready(&ends[p % 2], p / 2);
        if (round % 3 == 0) CHECK_OK(pst_wait_all(all, 4));
        for (int done = round % 3 != 1; !done;) CHECK_OK(pst_test_all(all, 4, &done));
        for (int e = 0; e < 4; e++) finish(&ends[e]);
    }
    for (int e = 0; e < 4; e++) close_side(&ends[e]);
}

static void the_two_ends_may_cut_the_buffer_differently(void) {
    static const int cuts[][2] = {{1, 60}, {60, 1}, {4, 15}, {15, 4}, {60000, 3}, {2, 12000},
                                  {20000, 5}, {10000, 1}, {4000, 2}, {2000, 4000}};
    for (int c = 0; c < 10; c++) {
        side out = open_side(1, right, c, cuts[c][0], 60000 / cuts[c][0]);
        side in = open_side(0, left, c, cuts[c][1], 60000 / cuts[c][1]);
        for (int round = 0; round < 3; round++) {
            start(&in);
            start(&out);
            /* 7 divides no number of partitions here, so this marks each once, scattered. */
            for (int p = 0; p < out.partitions; p++) ready(&out, p * 7 % out.partitions);
            for (int p = in.partitions; p-- > 0;) await_partition(&in, p);
            finish(&in);
            finish(&out);
        }
        close_side(&out);
        close_side(&in);
    }
}

static void channels_match_by_tag_then_in_order_of_init(void) {
    static const int tags[] = {7, 0, 7, INT32_MAX, 7, 0}, order[] = {3, 1, 0, 5, 2, 4};
    side out[6], in[6];
    for (int c = 0; c < 6; c++) out[c] = open_side(1, right, tags[c], 2, 10);
    for (int c = 0; c < 6; c++) in[order[c]] = open_side(0, left, tags[order[c]], 2, 10);
    for (int c = 6; c-- > 0;) {
        out[c].salt = in[c].salt = (unsigned)c;
        launch(&out[c]);
    }
    for (int c = 0; c < 6; c++) one_round(&in[c]);
    for (int c = 0; c < 6; c++) finish(&out[c]), close_side(&out[c]), close_side(&in[c]);
}

static void scopes_keep_equal_tags_apart_and_the_last_partition_may_be_short(void) {
    int sent[2][7] = {{1, 2, 3, 4, 5, 6, 7}, {8, 9, 10, 11, 12, 13, 14}}, got[2][8] = {{0}};
    pst_channel *all[4];
    for (int c = 0; c < 2; c++) {
        pst_channel_options out = {(uint64_t)c << 40, 7}, in = {(uint64_t)(1 - c) << 40, 7};
        CHECK_OK(pst_psend_init_with(context, sent[c], 3, 3, MPI_INT, right, 1, &out, sizeof out,
                                     &all[c]));
        CHECK_OK(pst_precv_init_with(context, got[1 - c], 2, 4, MPI_INT, left, 1, &in, sizeof in,
                                     &all[2 + c]));
    }
    CHECK_OK(pst_start_all(all, 4));
    CHECK_OK(pst_pready_range(all[0], 0, 2));
    CHECK_OK(pst_pready_list(all[1], (int[]){2, 0, 1}, 3));
    CHECK_OK(pst_wait_all(all, 4));
    for (int c = 0; c < 2; c++) CHECK(!memcmp(got[c], sent[c], sizeof sent[c]) && got[c][7] == 0);
    for (int c = 0; c < 4; c++) CHECK_OK(pst_channel_destroy(all[c]));
}

static void nothing_is_done_after_a_start_until_it_is_ready_again(void) {
    side out = open_side(1, right, 0, 3, 4), in = open_side(0, left, 0, 3, 4);
    /* Enough rounds for every one-byte counter to wrap twice. */
    for (int round = 0; round < 600; round++) {
        CHECK(has_arrived(&in, 1) && is_done(&in) && is_done(&out));
        start(&in);
        start(&out);
        if (round < 4 || round % 128 > 125 || round % 128 < 2) {
            CHECK(!is_done(&out) && !is_done(&in) && !has_arrived(&in, 1));
            meet();
        }
        for (int p = 0; p < 3; p++) ready(&out, p);
        finish(&out);
        finish(&in);
        if (round < 3 || round % 128 > 124 || round % 128 < 1) meet();
    }
    close_side(&out);
    close_side(&in);
}

static void a_channel_with_no_peer_is_done_at_once(void) {
    side out = open_side(1, MPI_PROC_NULL, 0, 2, 4), in = open_side(0, MPI_PROC_NULL, 0, 2, 4);
    for (int round = 0; round < 4; round++) {
        start(&in);
        round % 2 ? launch(&out) : start(&out);
        CHECK(has_arrived(&in, 0) && is_done(&in) && is_done(&out));
        for (int i = 0; i < 8; i++) CHECK_EQUAL(in.data[i], 0);
    }
    close_side(&out);
    close_side(&in);
}

static void an_empty_channel_needs_no_buffer_and_still_waits_for_its_sender(void) {
    pst_channel *all[2];
    int done;
    CHECK_OK(pst_psend_init(context, NULL, 3, 0, MPI_DOUBLE, right, 0, &all[0]));
    CHECK_OK(pst_precv_init(context, NULL, 2, 0, MPI_DOUBLE, left, 0, &all[1]));
    CHECK_OK(pst_start_all(all, 2));
    CHECK_OK(pst_test(all[1], &done));
    CHECK(!done);
    meet();
    CHECK_OK(pst_pready_range(all[0], 0, 2));
    CHECK_OK(pst_wait_all(all, 2));
    for (int c = 0; c < 2; c++) CHECK_OK(pst_channel_destroy(all[c]));
}

static void a_channel_to_the_rank_itself_works(void) {
    side in = open_side(0, rank, 0, 2, 30000), out = open_side(1, rank, 0, 6, 10000);
    for (int round = 0; round < 3; round++) one_round(&out), one_round(&in);
    close_side(&out);
    close_side(&in);
}

static void a_context_closes_over_channels_that_never_met(void) {
    side out = open_side(1, right, 90, 4, 100000), in = open_side(0, left, 91, 1, 1);
    one_round(&out);
    close_side(&out);
    close_side(&in);
}

int main(void) {
    open_job(MPI_THREAD_SINGLE, NULL);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    RUN(channels_to_and_from_both_neighbours_all_finish);
    RUN(the_two_ends_may_cut_the_buffer_differently);
    RUN(channels_match_by_tag_then_in_order_of_init);
    RUN(scopes_keep_equal_tags_apart_and_the_last_partition_may_be_short);
    RUN(nothing_is_done_after_a_start_until_it_is_ready_again);
    RUN(a_channel_with_no_peer_is_done_at_once);
    RUN(an_empty_channel_needs_no_buffer_and_still_waits_for_its_sender);
    RUN(a_channel_to_the_rank_itself_works);
    RUN(a_context_closes_over_channels_that_never_met);
    return close_job();
}
