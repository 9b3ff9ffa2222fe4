// Making and ending contexts, and living beside the host's own use of MPI.
// RUN: ranks=1,2,4
#include "cases.h"

#include <pthread.h>

static void check_a_step_works(void) {
    SEND(next, 1, 8);
    EXCHANGE();
    CHECK_MAIL(previous, 1, 8);
}

CASE(the_hosts_wildcard_receive_catches_nothing_of_the_librarys, 1) {
    MPI_Request request;
    int word, caught;
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    pst_context *another = open_context("transport=mpi");
    close_postmaster();
    postmaster = open_postmaster(another);
    check_a_step_works();
    CHECK_OK(echo(next, 1));
    close_postmaster();
    CHECK_OK(pst_context_destroy(another));
    MPI_Test(&request, &caught, MPI_STATUS_IGNORE);
    CHECK(!caught);
    MPI_Cancel(&request);
    host_wait(&request);
    host_barrier();
}

CASE(a_context_follows_its_communicator_and_outlives_it, 1) {
    MPI_Comm half;
    MPI_Errhandler handler;
    pst_context *own;
    int count = (ranks + 1 - rank % 2) / 2, place = count - 1 - rank / 2;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    CHECK_OK(pst_context_create(half, NULL, &own));
    MPI_Comm_get_errhandler(half, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&half);
    CHECK(pst_rank(own) == place && pst_size(own) == count);
    pst_postmaster *other = open_postmaster(own);
    CHECK_OK(pst_send(other, PST_ALL_RANKS, LOG, (uint64_t)rank, NULL, 0));
    CHECK_OK(pst_exchange(other));
    for (int from = 0; from < count; from++) CHECK_MAIL(from, 2 * (count - 1 - from) + rank % 2, 0);
    CHECK_OK(pst_postmaster_destroy(other));
    CHECK_OK(pst_context_destroy(own));
}

CASE(a_fortran_handle_names_a_communicator, 1) {
    pst_context *own;
    CHECK_OK(pst_context_create_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), NULL, &own));
    CHECK(pst_rank(own) == rank && pst_size(own) == ranks);
    CHECK_OK(pst_context_destroy(own));
    CHECK_STATUS(pst_context_create_fortran(MPI_Comm_c2f(MPI_COMM_NULL), NULL, &own),
                 PST_ERROR_ARGUMENT, "MPI_COMM_NULL");
}

CASE(a_null_or_inter_communicator_is_refused, 2) {
    MPI_Comm half, both;
    pst_context *own;
    CHECK_STATUS(pst_context_create(MPI_COMM_NULL, NULL, &own), PST_ERROR_ARGUMENT, "MPI_COMM_NULL");
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 1, &both);
    CHECK_STATUS(pst_context_create(both, NULL, &own), PST_ERROR_ARGUMENT, "intercommunicator");
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

CASE(a_wait_keeps_the_hosts_own_transfers_moving, 2) {
    MPI_Request request;
    void *data = new_payload(1, MIB);
    if (rank == 0) MPI_Isend(data, MIB, MPI_BYTE, last, 5, MPI_COMM_WORLD, &request);
    if (rank == last) MPI_Irecv(data, MIB, MPI_BYTE, 0, 5, MPI_COMM_WORLD, &request);
    /* The send cannot finish unless the receiver's MPI runs during its exchange. */
    if (rank == 0) host_wait(&request);
    EXCHANGE();
    if (rank == last) host_wait(&request);
    CHECK(rank != last || has_pattern(data, MIB, seed_of(0, 1)));
    free(data);
}

static pst_status create_with(const char *settings) {
    pst_context *own;
    pst_status status = pst_context_create(MPI_COMM_WORLD, settings, &own);
    if (status == PST_OK) CHECK_OK(pst_context_destroy(own));
    return status;
}

CASE(a_create_that_fails_on_one_rank_fails_on_all, 1) {
    pst_context *own;
    pst_postmaster *other;
    CHECK_STATUS(create_with(rank == last ? "exchange=spars" : NULL), PST_ERROR_SETTING, "spars");
    CHECK_STATUS(create_with(rank == 0 ? "bufer_size=1K" : ""), PST_ERROR_SETTING, "bufer_size");
    CHECK_STATUS(pst_context_create(MPI_COMM_WORLD, NULL, rank == last ? NULL : &own),
                 PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_postmaster_create(context, rank == last ? NULL : &other), PST_ERROR_ARGUMENT,
                 "NULL");
    CHECK_STATUS(create_with("io_rank=99"), PST_ERROR_SETTING, "99");
    check_a_step_works();
}

CASE(ranks_must_agree_on_some_settings_and_may_differ_on_the_rest, 2) {
    const char *agreed[][2] = {{"transport=mpi", "transport"},
                               {"exchange=sparse", "exchange"},
                               {"exchange_sparse_priority=99", "exchange_sparse_priority"},
                               {"ranks_per_node=1", "ranks_per_node"}};
    for (int i = 0; i < 4; i++)
        CHECK_STATUS(create_with(rank == last ? agreed[i][0] : ""), PST_ERROR_MISMATCH, agreed[i][1]);
    CHECK_OK(create_with(rank == last ? "buffer_size=1M timeout=99 shm_size=1M" : ""));
    CHECK_OK(create_with(rank == last ? "Exchange = 'sparse, direct'" : "exchange=direct,sparse"));
}

CASE(ranks_that_no_allowed_transport_joins_are_refused, 2) {
    CHECK_STATUS(create_with("transport=shm ranks_per_node=1"), PST_ERROR_SETTING, "transport");
    CHECK_OK(create_with("transport=shm"));
}

CASE_WITH(settings_reach_the_postmaster, 1, "buffer_size=64K; exchange_sparse_priority=1000") {
    CHECK_EQUAL(pst_buffer_size(postmaster), 64 * KIB);
    CHECK(!strcmp(pst_exchange_name(postmaster), "sparse"));
}

CASE(the_environment_overrides_the_hosts_settings, 1) {
    setenv("PST_BUFFER_SIZE", "2k", 1);
    pst_context *own = open_context("buffer_size=1M");
    unsetenv("PST_BUFFER_SIZE");
    pst_postmaster *other = open_postmaster(own);
    CHECK_EQUAL(pst_buffer_size(other), 2 * KIB);
    CHECK_OK(pst_postmaster_destroy(other));
    CHECK_OK(pst_context_destroy(own));
}

CASE(declaring_neighbors_chooses_their_algorithm, 2) {
    CHECK_OK(pst_declare_neighbors(postmaster, &next, 1));
    CHECK(!strcmp(pst_exchange_name(postmaster), "neighbors"));
}

CASE(a_declaration_that_fails_on_one_rank_fails_on_all, 2) {
    CHECK_STATUS(pst_declare_neighbors(postmaster, rank == last ? &ranks : &next, 1),
                 PST_ERROR_ARGUMENT, "pst_declare_neighbors");
    if (rank == last) SEND(0, 2, 8);
    CHECK_STATUS(pst_declare_neighbors(postmaster, NULL, 0), PST_ERROR_STATE, "queued");
    EXCHANGE();
    if (rank == 0) CHECK_MAIL(last, 2, 8);
    check_a_step_works();
}

CASE(a_context_with_a_live_child_is_not_destroyed, 1) {
    if (rank == last) CHECK_STATUS(pst_context_destroy(context), PST_ERROR_STATE, "postmaster");
    check_a_step_works();
}

static int count_lines(const char *file_name) {
    int lines = 0;
    FILE *file = fopen(file_name, "r");
    for (int c; (c = fgetc(file)) != EOF;) lines += c == '\n';
    fclose(file);
    return lines;
}

CASE(contexts_leave_no_thread_file_or_mapping_behind, 1) {
    long long threads = proc_number("/proc/self/status", "Threads:");
    int descriptor = 0, mappings = 0;
    for (int i = 0; i < 12; i++) {
        close_postmaster();
        pst_context *own = open_context("");
        postmaster = open_postmaster(own);
        check_a_step_works();
        CHECK_EQUAL(proc_number("/proc/self/status", "Threads:"), threads);
        close_postmaster();
        CHECK_OK(pst_context_destroy(own));
        int lowest_free = dup(0);
        close(lowest_free);
        if (i == 1) descriptor = lowest_free, mappings = count_lines("/proc/self/maps");
        if (i > 1) CHECK_EQUAL(lowest_free, descriptor);
    }
    CHECK_THAT(count_lines("/proc/self/maps"), <, mappings + 10);
}

static void *fail_on_another_thread(void *unused) {
    CHECK_EQUAL(strlen(pst_last_error()), 0);
    CHECK_STATUS(pst_poll(NULL), PST_ERROR_ARGUMENT, "pst_poll");
    return unused;
}

CASE(the_last_error_is_the_threads_own_and_outlasts_successes, 1) {
    pthread_t thread;
    CHECK_STATUS(pst_fence(NULL), PST_ERROR_ARGUMENT, "pst_fence");
    const char *text = pst_last_error();
    CHECK(!pthread_create(&thread, NULL, fail_on_another_thread, NULL));
    CHECK(!pthread_join(thread, NULL));
    check_a_step_works();
    CHECK_CONTAINS(text, "pst_fence");
    CHECK_CONTAINS(pst_last_error(), "pst_fence");
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
