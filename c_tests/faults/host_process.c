// Shared memory in a host that closes descriptors, locks its memory, sets limits or uses RDMA.
// LABEL: native
// UCX would put its own madvise in the place of the one below.
// RUN: ranks=3 env=UCX_MEM_MMAP_HOOK_MODE=none
#define _GNU_SOURCE
#include "cases.h"
#include "node_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static void pass_around(size_t size) {
    CHECK(size > 0);
    SEND(next, size, size);
    EXCHANGE();
    CHECK_MAIL(previous, size, size);
}

static void idle_steps(void) {
    for (int step = 0; step < 100; step++) pass_around(8);
    host_barrier();
}

static void reopen_context(void) {
    close_postmaster();
    CHECK_OK(pst_context_destroy(context));
    context = open_context("");
    postmaster = open_postmaster(context);
}

static struct rlimit lower_limit(int resource, rlim_t most) {
    struct rlimit old;
    CHECK(getrlimit(resource, &old) == 0);
    CHECK(setrlimit(resource, &(struct rlimit){most, old.rlim_max}) == 0);
    return old;
}

CASE_WITH(what_is_written_to_closed_standard_streams_reaches_no_message, 2, "") {
    static char noise[64 << 10];
    int saved[3], written = 0;
    memset(noise, '!', sizeof noise);
    for (int stream = 0; stream < 3; stream++) saved[stream] = fcntl(stream, F_DUPFD, 100);
    for (int stream = 0; stream < 3; stream++) close(stream);
    reopen_context();
    int descriptor = node_file();
    for (int step = 0; step < 20; step++) {
        SEND(next, 1, 32 * KIB);
        for (int stream = 0; stream < 3; stream++) written |= write(stream, noise, sizeof noise) > 0;
        EXCHANGE();
    }
    for (int stream = 0; stream < 3; stream++) dup2(saved[stream], stream), close(saved[stream]);
    CHECK(descriptor > 2 && !written && mail_count == 20);
}

CASE_WITH(a_file_that_takes_the_place_of_the_shared_one_is_left_alone, 2, "") {
    struct stat found;
    FILE *hosts = tmpfile();
    idle_steps();
    /* Rank 0 can no longer take shared memory, so its burst goes through MPI. */
    if (rank == 0) CHECK(dup2(fileno(hosts), node_file()) >= 0);
    if (rank == 0) SEND(1, 1, MIB);
    EXCHANGE();
    if (rank == 1) CHECK_MAIL(0, 1, MIB);
    CHECK(fstat(fileno(hosts), &found) == 0 && found.st_size == 0);
    fclose(hosts);
}

CASE_WITH(traffic_needs_no_further_descriptor_and_no_access_to_the_peer, 2, "") {
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    struct rlimit old = lower_limit(RLIMIT_NOFILE, (rlim_t)lowest_free);
    prctl(PR_SET_DUMPABLE, 0);
    for (size_t size = 8; size <= 4 * MIB; size *= 8) pass_around(size);
    prctl(PR_SET_DUMPABLE, 1);
    setrlimit(RLIMIT_NOFILE, &old);
    CHECK_THAT(node_file_bytes(), >, 2 * MIB);
}

CASE_WITH(a_limit_on_the_size_of_files_sends_the_rest_through_mpi, 2, "") {
    struct rlimit old = lower_limit(RLIMIT_FSIZE, 3 * MIB);
    for (size_t size = 8; size <= 4 * MIB; size *= 8) pass_around(size);
    CHECK_THAT(node_file_bytes(), <=, 3 * MIB);
    host_barrier();
    setrlimit(RLIMIT_FSIZE, &old);
}

CASE_WITH(a_receiver_without_address_space_is_told_and_loses_nothing, 2, "") {
    idle_steps();
    if (rank == 0) SEND(1, 1, 24 * MIB);
    if (rank == 1) {
        rlim_t used = 1024 * (rlim_t)proc_number("/proc/self/status", "VmSize:");
        struct rlimit old = lower_limit(RLIMIT_AS, used + 12 * MIB);
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_LIMIT, "no memory to map");
        setrlimit(RLIMIT_AS, &old);
    }
    EXCHANGE();
    if (rank == 1) CHECK_MAIL(0, 1, 24 * MIB);
}

static void check_memory_follows_a_burst(void) {
    idle_steps();
    CHECK_THAT(node_file_mapped(NULL, NULL), <, 4 * MIB);
    CHECK_THAT(node_file_bytes(), <, ranks * MIB);
    host_barrier();
    pass_around(2 * MIB);
    CHECK_THAT(node_file_mapped(NULL, NULL), >, 4 * MIB);
    idle_steps();
    CHECK_THAT(node_file_mapped(NULL, NULL), <, 4 * MIB);
    CHECK_THAT(node_file_bytes(), <, ranks * MIB);
}

CASE_WITH(address_space_follows_traffic, 2, "") { check_memory_follows_a_burst(); }

CASE_WITH(locked_memory_follows_traffic, 2, "") {
    struct rlimit lockable;
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    int may = (geteuid() == 0 || lockable.rlim_cur >= 64 * MIB) && mlockall(MCL_FUTURE) == 0;
    if (host_reduce(may, MPI_MIN)) {
        reopen_context();
        check_memory_follows_a_burst();
    }
    munlockall();
}

/* As MPI's cache of registered memory does, these watch for the end of a page that MPI was given. */
static const char *volatile registered;

static void forget(const void *from, size_t size) {
    if ((uintptr_t)registered - (uintptr_t)from < size) registered = NULL;
}

int madvise(void *from, size_t size, int advice) {
    int (*real)(void *, size_t, int);
    *(void **)&real = dlsym(RTLD_NEXT, "madvise");
    if (advice == MADV_REMOVE || advice == MADV_DONTNEED) forget(from, size);
    return real(from, size, advice);
}

static int ignore(void *user, const pst_message *message) {
    (void)user, (void)message;
    return 0;
}

CASE_WITH(shared_pages_go_in_a_way_that_a_registration_cache_sees, 2, "") {
    char *room;
    int inside = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, ignore, NULL));
    CHECK_OK(pst_reserve(postmaster, next, OWN, 0, 2 * MIB, (void **)&room));
    memset(room, 1, 2 * MIB);
    node_file_mapped(room, &inside);
    CHECK(inside);
    registered = room + MIB;
    EXCHANGE();
    idle_steps();
    CHECK_THAT(node_file_bytes(), <, ranks * MIB);
    CHECK(registered == NULL);
}

int main(int argc, char **argv) { return run_cases(argc, argv, DEFAULT_PATH); }
