// Over MPI, the round that breaks a steady pattern keeps every promise.
// RUN: ranks=2 env=PST_TRANSPORT=mpi
// RUN: ranks=2 hosts=2
#define _GNU_SOURCE
#include "common.h"

/* Long runs that are copied aside, long runs that are not, and short partitions that add up to one. */
static const int SHAPES[][2] = {{4, 2000}, {6, 30000}, {200, 200}};
#define EACH_SHAPE(s) for (int s = 0; s < 3; s++)

static side open_shape(int s) { return open_pair(SHAPES[s][0], (size_t)SHAPES[s][1]); }

static void ready_range(const side *end, int first, int last) {
    for (int p = first; p <= last; p++) fill(end, p);
    CHECK_OK(pst_pready_range(end->channel, first, last));
}

/* The sender writes over its buffer as soon as it may. */
static void finish_and_spoil(const side *end) {
    finish(end);
    memset(end->data, 0xee, end->partitions * end->count * sizeof *end->data);
}

/* Rounds in runs of `length` partitions, whose receiver is first to start. */
static void settle_in(side *end, int length) {
    for (int round = 0; round < 3; round++) {
        start(end);
        meet();
        for (int p = 0; end->sends && p < end->partitions; p += length) ready_range(end, p, p + length - 1);
        finish_and_spoil(end);
    }
}

static void a_sender_ends_its_round_before_a_late_receiver_starts(void) {
    EACH_SHAPE(s) {
        side end = open_shape(s);
        settle_in(&end, end.partitions / 2);
        for (int round = 0; round < 2; round++) {
            if (!end.sends) meet();
            start(&end);
            if (end.sends) ready_range(&end, 0, end.partitions / 2 - 1);
            if (end.sends) ready_range(&end, end.partitions / 2, end.partitions - 1);
            finish_and_spoil(&end);
            if (end.sends) meet();
        }
        close_side(&end);
    }
}

static void other_cuts_in_another_order_need_nothing_of_a_receiver_that_blocks(void) {
    EACH_SHAPE(s) {
        side end = open_shape(s);
        settle_in(&end, 2);
        start(&end);
        meet();
        if (end.sends) {
            ready(&end, end.partitions - 1);
            ready_range(&end, 1, end.partitions - 2);
            ready(&end, 0);
            finish_and_spoil(&end);
        }
        meet();
        if (!end.sends) finish(&end);
        settle_in(&end, end.partitions);
        close_side(&end);
    }
}

static void one_partition_arrives_early_after_rounds_in_one_piece(void) {
    EACH_SHAPE(s) {
        side end = open_shape(s);
        settle_in(&end, end.partitions);
        start(&end);
        end.sends ? ready(&end, 2) : await_partition(&end, 2);
        CHECK(end.sends || !has_arrived(&end, 1));
        meet();
        if (end.sends) ready_range(&end, 3, end.partitions - 1), ready_range(&end, 0, 1);
        finish(&end);
        close_side(&end);
    }
}

static unsigned dice = 1;
static int roll(int sides) { return (int)((dice = dice * 1664525u + 1013904223u) >> 16) % sides; }

/* Both ranks roll the same dice. */
static void rounds_that_mostly_repeat_all_arrive(void) {
    EACH_SHAPE(s) {
        side end = open_shape(s);
        int length = 1, is_backwards = 0;
        for (int round = 0; round < 40; round++) {
            int late = roll(6);
            if (roll(3) == 0) length = 1 + roll(end.partitions), is_backwards = roll(2);
            if (rank == late) meet();
            start(&end);
            for (int p = 0; end.sends && p < end.partitions; p += length) {
                int last = (p + length < end.partitions ? p + length : end.partitions) - 1;
                if (is_backwards) ready_range(&end, end.partitions - 1 - last, end.partitions - 1 - p);
                else ready_range(&end, p, last);
            }
            if (rank == 1 - late) meet();
            finish_and_spoil(&end);
        }
        close_side(&end);
    }
}

static void a_sender_is_never_far_ahead_of_its_receiver(void) {
    enum { TOGETHER = 400 };
    side end = open_pair(2, 4);
    for (int round = 0; round < TOGETHER; round++) one_round(&end);
    meet();
    for (int is_ahead = end.sends; is_ahead;) {
        launch(&end);
        for (int test = 0; test < 1000 && !(is_ahead = is_done(&end)); test++) continue;
        CHECK_THAT(end.round, <=, TOGETHER + 65);
    }
    unsigned rounds = end.round;
    MPI_Bcast(&rounds, 1, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
    if (end.sends) finish(&end);
    while (end.round < rounds) one_round(&end);
    close_side(&end);
}

static void joined_partitions_leave_at_a_poll_a_wait_or_the_last(void) {
    pst_context *usual = context;
    pst_postmaster *postmaster;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, "join=on", &context));
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    side end = open_pair(50, 2);
    for (int round = 0; round < 2; round++) {
        start(&end);
        for (int way = 0; way < 5; way++) {
            for (int p = 10 * way; end.sends && p < 10 * way + 10; p++) ready(&end, p);
            meet();
            for (int ask = 0; !end.sends && way < 4 && ask < 100; ask++) CHECK(!has_arrived(&end, 10 * way));
            meet();
            if (way == 0 && end.sends) CHECK_OK(pst_poll(context));
            if (way == 1 && end.sends) CHECK(!is_done(&end));
            if (way == 2 && end.sends) CHECK_OK(pst_dispatch(postmaster));
            if (way == 3) CHECK_OK(pst_exchange(postmaster));
            if (!end.sends) await_partition(&end, 10 * way + 9);
            meet();
        }
        finish(&end);
    }
    close_side(&end);
    CHECK_OK(pst_postmaster_destroy(postmaster));
    CHECK_OK(pst_context_destroy(context));
    context = usual;
}

int main(void) {
    open_job(MPI_THREAD_FUNNELED, NULL);
    RUN(a_sender_ends_its_round_before_a_late_receiver_starts);
    RUN(other_cuts_in_another_order_need_nothing_of_a_receiver_that_blocks);
    RUN(one_partition_arrives_early_after_rounds_in_one_piece);
    RUN(rounds_that_mostly_repeat_all_arrive);
    RUN(a_sender_is_never_far_ahead_of_its_receiver);
    RUN(joined_partitions_leave_at_a_poll_a_wait_or_the_last);
    return close_job();
}
