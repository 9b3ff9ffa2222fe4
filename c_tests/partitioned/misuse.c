// Misuse gets an error and harms nothing.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

static void bad_arguments_make_no_channel(void) {
    int data[4] = {0};
    pst_channel *made;
#define REFUSED(buffer, partitions, count, type, peer, tag, status, text)                          \
    CHECK_STATUS(pst_psend_init(context, buffer, partitions, count, type, peer, tag, &made),       \
                 PST_ERROR_##status, text);                                                        \
    CHECK_STATUS(pst_precv_init(context, buffer, partitions, count, type, peer, tag, &made),       \
                 PST_ERROR_##status, text);                                                        \
    CHECK(!made)
    int peer = 1 - rank;
    REFUSED(data, 2, 2, MPI_INT, MPI_ANY_SOURCE, 5, ARGUMENT, "MPI_ANY_SOURCE");
    REFUSED(data, 2, 2, MPI_INT, peer, MPI_ANY_TAG, ARGUMENT, "wildcard");
    REFUSED(data, 2, 2, MPI_INT, 2, 5, ARGUMENT, "rank 2");
    REFUSED(data, 2, 2, MPI_INT, PST_ALL_RANKS, 5, ARGUMENT, "rank");
    REFUSED(data, 0, 2, MPI_INT, peer, 5, ARGUMENT, "at least 1");
    REFUSED(data, 2, -2, MPI_INT, peer, 5, ARGUMENT, "-2");
    REFUSED(NULL, 2, 2, MPI_INT, peer, 5, ARGUMENT, "NULL");
    REFUSED(data, 2, 2, MPI_DATATYPE_NULL, peer, 5, ARGUMENT, "MPI_DATATYPE_NULL");
    REFUSED(data, 2, INT64_MAX, MPI_INT, peer, 5, LIMIT, "no memory");
    REFUSED(data, 2, INT64_MAX / 4, MPI_INT, peer, 5, LIMIT, "no memory");
    CHECK_STATUS(pst_psend_init(context, data, 2, 1LL << 43, MPI_INT, peer, 5, &made),
                 PST_ERROR_LIMIT, "no memory");
    CHECK_STATUS(pst_psend_init(NULL, data, 2, 2, MPI_INT, peer, 5, &made), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_psend_init(context, data, 2, 2, MPI_INT, peer, 5, NULL), PST_ERROR_ARGUMENT, "out");
    pst_channel_options options = {0, 2};
    CHECK_STATUS(pst_psend_init_with(context, data, 2, 2, MPI_INT, peer, 5, &options, sizeof options, &made),
                 PST_ERROR_ARGUMENT, "total_count 2");
    CHECK_STATUS(pst_psend_init_with(context, data, 2, 2, MPI_INT, peer, 5, &options, 8, &made),
                 PST_ERROR_ARGUMENT, "options");
    CHECK_STATUS(pst_start(NULL), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_pready(NULL, 0), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_wait_all(&made, 1), PST_ERROR_ARGUMENT, "NULL");
    CHECK_OK(pst_wait_all(NULL, 0));
    /* None of them took a turn in the matching. */
    side end = open_pair(2, 2);
    one_round(&end);
    close_side(&end);
}

static void misuse_the_sender(side *end) {
    pst_channel *channel = end->channel;
    int flag;
    ready(end, 2);
    CHECK_STATUS(pst_pready(channel, 2), PST_ERROR_STATE, "partition 2 has already");
    CHECK_STATUS(pst_pready(channel, 4), PST_ERROR_ARGUMENT, "0 to 3");
    CHECK_STATUS(pst_pready(channel, -1), PST_ERROR_ARGUMENT, "-1");
    CHECK_STATUS(pst_pready_range(channel, 0, 3), PST_ERROR_STATE, "partition 2");
    CHECK_STATUS(pst_pready_range(channel, 1, 0), PST_ERROR_ARGUMENT, "backwards");
    CHECK_STATUS(pst_pready_range(channel, 3, INT32_MAX), PST_ERROR_ARGUMENT, "0 to 3");
    CHECK_STATUS(pst_pready_list(channel, (int[]){0, 1, 0}, 3), PST_ERROR_STATE, "partition 0");
    CHECK_STATUS(pst_pready_list(channel, (int[]){0, 9}, 2), PST_ERROR_ARGUMENT, "partition 9");
    CHECK_STATUS(pst_pready_list(channel, NULL, 1), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_parrived(channel, 0, &flag), PST_ERROR_ARGUMENT, "sending");
    ready(end, 0), ready(end, 3), ready(end, 1);
}

static struct {
    pst_channel *channel;
    _Atomic int turn; /* 1 asks the rival to mark, 0 is its reply, and -1 ends it */
    pst_status status;
} race;

static void *mark_when_asked(void *unused) {
    for (int turn; (turn = race.turn) >= 0; sched_yield())
        if (turn) race.status = pst_pready(race.channel, 1), race.turn = 0;
    return unused;
}

static void of_two_threads_that_mark_one_partition_one_is_refused(void) {
    if (rank != 0) return;
    side out = open_side(1, 0, 5, 2, 2), in = open_side(0, 0, 5, 2, 2);
    pthread_t rival;
    race.channel = out.channel;
    CHECK(!pthread_create(&rival, NULL, mark_when_asked, NULL));
    for (int round = 0; round < 300; round++) {
        start(&in), start(&out), fill(&out, 0), fill(&out, 1);
        race.turn = round % 3 == 2;
        for (volatile int delay = round; delay > 0; delay--) continue;
        pst_status own = round % 2 ? pst_pready(out.channel, 1) : pst_pready_range(out.channel, 0, 1);
        while (race.turn) sched_yield();
        CHECK_EQUAL(own + (round % 3 == 2 ? race.status : PST_ERROR_STATE), PST_ERROR_STATE);
        if (round % 2 || own != PST_OK) CHECK_OK(pst_pready(out.channel, 0));
        finish(&in), finish(&out);
    }
    race.turn = -1;
    CHECK(!pthread_join(rival, NULL));
    close_side(&out), close_side(&in);
}

static void calls_at_the_wrong_time_leave_the_round_intact(void) {
    side end = open_pair(4, 3);
    int flag;
    for (int round = 0; round < 3; round++) {
        if (end.sends) CHECK_STATUS(pst_pready(end.channel, 0), PST_ERROR_STATE, "pst_start");
        CHECK_STATUS(pst_start_all((pst_channel *[]){end.channel, end.channel}, 2),
                     PST_ERROR_ARGUMENT, "twice");
        start(&end);
        CHECK_STATUS(pst_start(end.channel), PST_ERROR_STATE, "active");
        CHECK_STATUS(pst_channel_destroy(end.channel), PST_ERROR_STATE, "active");
        CHECK_STATUS(pst_context_destroy(context), PST_ERROR_STATE, "channels");
        CHECK_STATUS(pst_test(end.channel, NULL), PST_ERROR_ARGUMENT, "done");
        if (end.sends) {
            misuse_the_sender(&end);
        } else {
            CHECK_STATUS(pst_pready(end.channel, 0), PST_ERROR_ARGUMENT, "receiving");
            CHECK_STATUS(pst_parrived(end.channel, 4, &flag), PST_ERROR_ARGUMENT, "0 to 3");
        }
        finish(&end);
    }
    close_side(&end);
}

/* Runs rounds until one fails, which for a sender is the first or second that is not received. */
static pst_status run_until_failure(side *end) {
    pst_status status = PST_OK;
    for (int round = 0; status == PST_OK; round++) {
        CHECK_THAT(round, <, 1 + end->sends);
        start(end);
        if (end->sends) CHECK_OK(pst_pready_range(end->channel, 0, end->partitions - 1));
        status = pst_wait(end->channel);
    }
    return status;
}

static void unequal_totals_fail_both_sides_and_write_nothing(void) {
    for (int larger = 0; larger < 2; larger++) {
        side end = open_pair(2, rank == larger ? 50000 : 10);
        if (end.sends) memset(end.data, 1, 2 * end.count * sizeof *end.data);
        CHECK_STATUS(run_until_failure(&end), PST_ERROR_MISMATCH, "400000");
        CHECK_STATUS(pst_start(end.channel), PST_ERROR_MISMATCH, "80");
        CHECK(end.sends || end.data[0] == 0);
        close_side(&end);
    }
}

static void a_side_whose_peer_is_gone_gets_an_error(void) {
    for (int stayer = 0; stayer < 2; stayer++) {
        side end = open_pair(2, 10);
        one_round(&end);
        if (rank == stayer) CHECK_STATUS(run_until_failure(&end), PST_ERROR_STATE, "destroyed");
        close_side(&end);
    }
}

static int meddle(void *user, const pst_message *message) {
    side *end = user;
    int done;
    (void)message;
    CHECK_STATUS(pst_wait(end->channel), PST_ERROR_STATE, "handler");
    CHECK_STATUS(pst_test(end->channel, &done), PST_ERROR_STATE, "waiting");
    CHECK_STATUS(pst_channel_destroy(end->channel), PST_ERROR_STATE, "waiting");
    end->salt++;
    return 0;
}

static void a_wait_serves_requests_and_no_other_call_does(void) {
    pst_postmaster *postmaster;
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    side end = open_pair(1, 10);
    CHECK_OK(pst_on_message(postmaster, 1, meddle, &end));
    start(&end);
    if (end.sends) CHECK_OK(pst_set(postmaster, 1, 1, 0, NULL, 0));
    meet();
    if (end.sends) {
        CHECK_OK(pst_flush(postmaster, 1));
        end.salt++;
        ready(&end, 0);
    }
    for (int i = 0; !end.sends && i < 300; i++) CHECK(!has_arrived(&end, 0) && !is_done(&end));
    finish(&end);
    close_side(&end);
    CHECK_OK(pst_postmaster_destroy(postmaster));
}

static void *spin_until_reported(void *end) {
    struct stat log;
    while (!fstat(STDERR_FILENO, &log) && log.st_size == 0) CHECK(!has_arrived(end, 1));
    return NULL;
}

static void a_stalled_worker_reports_and_a_wait_goes_on_after_a_timeout(void) {
    pst_context *usual = context;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, rank ? "stall_report=0.05 timeout=1" : "", &context));
    side end = open_pair(2, 10);
    start(&end);
    if (rank == 1) {
        char report[200] = "";
        FILE *log = tmpfile();
        int saved = dup(STDERR_FILENO);
        pthread_t worker;
        dup2(fileno(log), STDERR_FILENO);
        CHECK(!pthread_create(&worker, NULL, spin_until_reported, &end) && !pthread_join(worker, NULL));
        CHECK_STATUS(pst_wait(end.channel), PST_ERROR_TIMEOUT, "in pst_wait for rank 0");
        dup2(saved, STDERR_FILENO);
        rewind(log);
        CHECK(fgets(report, sizeof report, log));
        CHECK_CONTAINS(report, "in pst_parrived (receiving round 1, tag 5) for rank 0");
        fclose(log), close(saved);
    }
    meet();
    if (end.sends) ready(&end, 0), ready(&end, 1);
    finish(&end);
    close_side(&end);
    CHECK_OK(pst_context_destroy(context));
    context = usual;
}

static void a_progress_thread_needs_its_thread_level_on_every_rank(void) {
    pst_context *made;
    CHECK_STATUS(pst_context_create(MPI_COMM_WORLD, rank ? "progress_thread=on" : "", &made),
                 PST_ERROR_SETTING, "MPI_THREAD_MULTIPLE");
}

static void an_abandon_frees_an_active_channel_and_fails_the_peers_wait(void) {
    pst_context *usual = context;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    side end = open_pair(2, 10);
    one_round(&end);
    start(&end);
    meet();
    if (end.sends) ready(&end, 0);
    else CHECK_STATUS(pst_wait(end.channel), PST_ERROR_STATE, "rank 0");
    CHECK_OK(pst_context_abandon(context));
    if (end.sends) CHECK_STATUS(pst_pready(end.channel, 1), PST_ERROR_STATE, "abandoned");
    close_side(&end);
    context = usual;
}

int main(void) {
    int flag;
    open_job(MPI_THREAD_FUNNELED, NULL);
    RUN(bad_arguments_make_no_channel);
    RUN(of_two_threads_that_mark_one_partition_one_is_refused);
    RUN(calls_at_the_wrong_time_leave_the_round_intact);
    RUN(unequal_totals_fail_both_sides_and_write_nothing);
    RUN(a_side_whose_peer_is_gone_gets_an_error);
    RUN(a_wait_serves_requests_and_no_other_call_does);
    RUN(a_stalled_worker_reports_and_a_wait_goes_on_after_a_timeout);
    RUN(a_progress_thread_needs_its_thread_level_on_every_rank);
    RUN(an_abandon_frees_an_active_channel_and_fails_the_peers_wait);

    check_case = "work after MPI_Finalize is refused";
    side end = open_pair(2, 10);
    one_round(&end);
    start(&end);
    MPI_Finalize();
    CHECK_STATUS(end.sends ? pst_pready(end.channel, 0) : pst_parrived(end.channel, 0, &flag),
                 PST_ERROR_STATE, "MPI_Finalize");
    CHECK_STATUS(pst_test(end.channel, &flag), PST_ERROR_STATE, "MPI_Finalize");
    CHECK_STATUS(pst_wait(end.channel), PST_ERROR_STATE, "MPI_Finalize");
    CHECK_OK(pst_context_abandon(context));
    close_side(&end);
    return 0;
}
