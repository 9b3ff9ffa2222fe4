// Who must call what for data to move. The argument is the thread level.
// LABEL: alone
// RUN: ranks=2 args=funneled
// RUN: ranks=2 args=funneled env=PST_TRANSPORT=mpi
// RUN: ranks=2 args=multiple env=PST_TRANSPORT=mpi
// RUN: ranks=2 args=multiple env=PST_TRANSPORT=mpi env=PST_PROGRESS_THREAD=on
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#include "common.h"

static int workers_need_polls;

/* A few bytes, many small partitions, and more than any MPI sends without a handshake. */
static const int SHAPES[][2] = {{4, 2}, {3000, 16}, {4, 300000}};
#define EACH_SHAPE(s) for (int s = 0; s < 3; s++)

static void a_ready_partition_arrives_while_the_sender_blocks_in_mpi(void) {
    EACH_SHAPE(s) {
        side end = open_pair(SHAPES[s][0], (size_t)SHAPES[s][1]);
        start(&end);
        for (int p = 3; p > 0; p--) {
            end.sends ? ready(&end, p) : await_partition(&end, p);
            CHECK(end.sends || !has_arrived(&end, p - 1));
            meet();
        }
        for (int p = 0; end.sends && p < end.partitions; p++)
            if (p == 0 || p > 3) ready(&end, p);
        finish(&end);
        close_side(&end);
    }
}

static void no_small_partition_waits_for_others_however_many_there_are(void) {
    side end = open_pair(2000, 2);
    start(&end);
    for (int p = 0; p < end.partitions; p++) {
        end.sends ? ready(&end, p) : await_partition(&end, p);
        if (p % 333 == 0) meet();
    }
    finish(&end);
    close_side(&end);
}

/* The receiver is destroyed before its sender is made, and its rank then only polls. */
static void a_sender_learns_that_its_receiver_never_met_it(void) {
    side end;
    if (rank == 1) end = open_pair(2, 1), close_side(&end);
    meet();
    if (rank == 0) {
        pst_status status = PST_OK;
        end = open_pair(2, 1);
        for (int round = 0; round < 2 && status == PST_OK; round++) {
            launch(&end);
            status = pst_wait(end.channel);
        }
        CHECK_STATUS(status, PST_ERROR_STATE, "destroyed");
        close_side(&end);
    }
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done; sched_yield())
        CHECK_OK(pst_poll(context));
}

static void either_side_may_block_in_mpi_once_it_has_done_its_part(void) {
    for (int blocker = 0; blocker < 2; blocker++) {
        EACH_SHAPE(s) {
            /* The other side makes its channel only after the blocker has done its part. */
            if (rank != blocker) meet();
            side end = open_pair(SHAPES[s][0], (size_t)SHAPES[s][1]);
            for (int round = 0; round < 4; round++) {
                launch(&end);
                if (rank == blocker && round == 0) meet();
                if (rank == blocker) meet();
                finish(&end);
                if (rank != blocker) meet();
            }
            close_side(&end);
        }
    }
}

static void a_sender_may_be_gone_before_the_receiver_makes_its_channel(void) {
    EACH_SHAPE(s) {
        if (rank == 1) meet();
        side end = open_pair(SHAPES[s][0], (size_t)SHAPES[s][1]);
        one_round(&end);
        close_side(&end);
        if (rank == 0) meet();
    }
}

enum { THREADS = 4 };

typedef struct crew {
    side end;
    int races, next, finished, wins;
} crew;

static void *work(void *state) {
    crew *all = state;
    const side *end = &all->end;
    int thread = __atomic_fetch_add(&all->next, 1, __ATOMIC_RELAXED);
    for (int p = 0; p < end->partitions; p++) {
        if (!end->sends) {
            /* Two threads ask for each partition. */
            if (p % 2 == thread % 2) await_partition(end, p);
        } else if (all->races) {
            pst_status status = pst_pready(end->channel, p);
            CHECK(status == PST_OK || status == PST_ERROR_STATE);
            __atomic_fetch_add(&all->wins, status == PST_OK, __ATOMIC_RELAXED);
        } else if (p % THREADS == thread) {
            ready(end, p);
        }
    }
    __atomic_fetch_add(&all->finished, 1, __ATOMIC_RELEASE);
    return NULL;
}

static void run_crew(crew *all) {
    pthread_t threads[THREADS];
    all->next = all->finished = all->wins = 0;
    for (int t = 0; t < THREADS; t++) CHECK(!pthread_create(&threads[t], NULL, work, all));
    while (workers_need_polls && __atomic_load_n(&all->finished, __ATOMIC_ACQUIRE) < THREADS) {
        CHECK_OK(pst_poll(context));
        sched_yield();
    }
    for (int t = 0; t < THREADS; t++) CHECK(!pthread_join(threads[t], NULL));
    if (workers_need_polls) CHECK_OK(pst_poll(context));
}

static void workers_move_the_data_and_each_partition_is_marked_once(void) {
    EACH_SHAPE(s) {
        if (rank == 0) meet();
        crew all = {.end = open_pair(SHAPES[s][0], (size_t)SHAPES[s][1])};
        if (rank == 1) meet();
        for (int round = 0; round < 12; round++) {
            start(&all.end);
            all.races = all.end.sends && round % 2;
            for (int p = 0; all.races && p < all.end.partitions; p++) fill(&all.end, p);
            run_crew(&all);
            if (all.races) CHECK_EQUAL(all.wins, all.end.partitions);
            meet();
            finish(&all.end);
        }
        close_side(&all.end);
    }
}

/* Neither rank calls the library or MPI after its last ready. A file says when the receiver is done. */
static void the_progress_thread_moves_data_while_the_host_computes(void) {
    side end = open_pair(4, 1000000);
    launch(&end);
    for (int p = 0; !end.sends && p < end.partitions; p++) {
        size_t last = (p + 1) * end.count - 1;
        while (*(volatile unsigned *)&end.data[last] != value_at(&end, last)) usleep(100);
    }
    if (!end.sends) CHECK(!fclose(fopen("received", "w")));
    while (access("received", F_OK)) usleep(100);
    finish(&end);
    close_side(&end);
}

int main(int argc, char **argv) {
    CHECK_EQUAL(argc, 2);
    int is_multiple = !strcmp(argv[1], "multiple");
    workers_need_polls = getenv("PST_TRANSPORT") && !is_multiple;
    open_job(is_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, NULL);
    RUN(a_ready_partition_arrives_while_the_sender_blocks_in_mpi);
    RUN(no_small_partition_waits_for_others_however_many_there_are);
    RUN(a_sender_learns_that_its_receiver_never_met_it);
    RUN(either_side_may_block_in_mpi_once_it_has_done_its_part);
    RUN(a_sender_may_be_gone_before_the_receiver_makes_its_channel);
    RUN(workers_move_the_data_and_each_partition_is_marked_once);
    if (getenv("PST_PROGRESS_THREAD")) RUN(the_progress_thread_moves_data_while_the_host_computes);
    return close_job();
}
