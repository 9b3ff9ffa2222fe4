// Shared memory is used when it can be, is private, and gives way to MPI when it runs out.
// dev_shm.sh runs the case that needs a /dev/shm of its own.
// LABEL: alone
// RUN: ranks=3 args=shared_memory
#include "cases.h"

#include <dirent.h>
#include <sys/stat.h>

static size_t bytes_through_mpi;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    int size;
    MPI_Type_size(type, &size);
    bytes_through_mpi += (size_t)count * (size_t)size;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}

static size_t size_at(int i, size_t large) { return i % 2 ? large : (size_t)i; }

/* Messages and sets, small between large, all in order. Returns the bytes that MPI carried. */
static size_t check_traffic(int count, size_t large) {
    size_t before = bytes_through_mpi;
    for (int i = 0; i < count; i++) SET(next, i, size_at(i, large));
    for (int i = 0; i < count; i++) SEND(next, i, size_at(i, large));
    EXCHANGE();
    for (int i = 0; i < 2 * count; i++) CHECK_MAIL(previous, i % count, size_at(i % count, large));
    CHECK_NO_MORE_MAIL();
    CHECK_OK(echo(previous, 1));
    FENCE();
    return bytes_through_mpi - before;
}

CASE(shared_memory_carries_everything_within_a_node, 2) {
    CHECK_EQUAL(check_traffic(20, 100 * KIB), 0);
}

CASE_WITH(shared_memory_can_be_turned_off, 2, "transport=^shm") {
    CHECK_THAT(check_traffic(20, 100 * KIB), >, 2000 * KIB);
}

CASE_WITH(shared_memory_is_chosen_for_each_peer, 3, "ranks_per_node=2") {
    CHECK_EQUAL(check_traffic(20, 100 * KIB) > 2000 * KIB, rank / 2 != next / 2);
}

CASE_WITH(shared_memory_that_runs_out_mid_job_keeps_the_order, 2, "shm_size=2M") {
    for (int round = 0; round < 3; round++) {
        check_traffic(10, 100);
        CHECK_THAT(check_traffic(10, 3 * MIB), >, 0);
        check_traffic(3000, 3000);
    }
}

CASE(any_amount_of_shared_memory_works_even_if_ranks_differ, 2) {
    const char *amounts[] = {"shm_size=0", "shm_size=4K", "shm_size=100K", "shm_size=300K", ""};
    close_postmaster();
    for (int i = 0; i < 5; i++) {
        pst_context *own = open_context(amounts[(i + rank) % 5]);
        postmaster = open_postmaster(own);
        check_traffic(200, 9000);
        close_postmaster();
        CHECK_OK(pst_context_destroy(own));
    }
}

/* Counts this process's open files in /dev/shm, and how many of them are private and nameless. */
static int count_shared_files(int *hidden) {
    char link[300], target[300];
    struct stat file;
    int count = *hidden = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    CHECK(descriptors);
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        snprintf(link, sizeof link, "/proc/self/fd/%s", entry->d_name);
        if (readlink(link, target, sizeof target) < 9 || strncmp(target, "/dev/shm/", 9)) continue;
        CHECK(stat(link, &file) == 0);
        count++;
        *hidden += (file.st_mode & 077) == 0 && file.st_nlink == 0;
    }
    closedir(descriptors);
    return count;
}

CASE(shared_memory_is_private_to_the_user_and_has_no_name, 2) {
    int hidden_before, hidden, before = count_shared_files(&hidden_before);
    mode_t mask = umask(0);
    pst_context *own = open_context("");
    umask(mask);
    int made = count_shared_files(&hidden) - before;
    CHECK_THAT(made, >, 0);
    CHECK_EQUAL(hidden - hidden_before, made);
    CHECK_OK(pst_context_destroy(own));
}

CASE(traffic_beyond_a_cramped_dev_shm_goes_through_mpi, 2) {
    check_traffic(10, 100);
    CHECK_THAT(host_reduce((long long)check_traffic(4, 20 * MIB), MPI_SUM), >, 40 * MIB);
    check_traffic(10, 100);
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
