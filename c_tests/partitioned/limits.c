// Many channels, and memory that runs out.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
// RUN: ranks=2 args=huge label=slow
// RUN: ranks=2 args=huge env=PST_TRANSPORT=mpi label=slow
#define _GNU_SOURCE
#include <dirent.h>
#include <sys/resource.h>

#include "common.h"

static long status_kib(const char *field) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field))) kib = atol(line + strlen(field));
    fclose(status);
    CHECK(kib >= 0);
    return kib;
}

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static struct rlimit cap(int resource, rlim_t bytes) {
    struct rlimit before;
    CHECK(!getrlimit(resource, &before));
    CHECK(!setrlimit(resource, &(struct rlimit){bytes, before.rlim_max}));
    return before;
}

/* A cap on file sizes stops the shared heap from growing, so the large channels go through MPI. */
static void channels_stay_in_order_when_shared_memory_runs_out(void) {
    side ends[6];
    struct rlimit before;
    for (int c = 0; c < 6; c++) {
        if (c == 1) before = cap(RLIMIT_FSIZE, 1 << 20);
        ends[c] = open_pair(4, c % 2 ? 400000 : 10);
        ends[c].salt = (unsigned)c;
    }
    for (int round = 0; round < 3; round++)
        for (int c = 6; c-- > 0;) one_round(&ends[c]);
    for (int c = 0; c < 6; c++) close_side(&ends[c]);
    CHECK(!setrlimit(RLIMIT_FSIZE, &before));
}

static void ten_thousand_channels_take_little_memory_and_few_descriptors(void) {
    enum { MANY = 10000 };
    static side ends[MANY];
    static pst_channel *all[MANY];
    int open_before = descriptors();
    long kib_before = status_kib("VmRSS:");
    for (int c = 0; c < MANY; c++) {
        int tag = rank ? MANY - 1 - c : c;
        ends[tag] = open_side(rank == 0, 1 - rank, tag, 2, 8);
        all[tag] = ends[tag].channel;
        /* Keeps MPI's own queue of unexpected messages out of the figure. */
        if (c % 500 == 0) meet();
    }
    for (int round = 0; round < 3; round++) {
        for (int c = 0; c < MANY; c++) {
            launch(&ends[c]);
            if (c % 500 == 0) meet();
        }
        CHECK_OK(pst_wait_all(all, MANY));
        for (int c = 0; c < MANY; c++) finish(&ends[c]);
    }
    CHECK_THAT(descriptors() - open_before, <, 10);
    CHECK_THAT(status_kib("VmRSS:") - kib_before, <, 12 * MANY);
    for (int c = 0; c < MANY; c++) close_side(&ends[c]);
}

static void memory_comes_back_when_channels_come_and_go(void) {
    long before = 0;
    for (int c = 0; c < 100; c++) {
        side end = open_side(rank == 0, 1 - rank, c, 4, c == 50 ? 2000000 : 20000);
        one_round(&end), one_round(&end);
        close_side(&end);
        if (c == 20) before = status_kib("RssShmem:");
    }
    CHECK_THAT(status_kib("RssShmem:") - before, <, 8 << 10);
}

static void a_receiver_without_memory_says_so(void) {
    enum { BYTES = 256 << 20 };
    pst_channel *channel;
    char *buffer = calloc(BYTES + 8, 1);
    /* MPI could receive straight into a buffer that has no gap. */
    MPI_Datatype halves;
    MPI_Type_vector(2, BYTES / 2, BYTES / 2 + 8, MPI_BYTE, &halves);
    struct rlimit before = {0, 0};
    if (rank == 1) before = cap(RLIMIT_AS, ((rlim_t)status_kib("VmSize:") << 10) + BYTES / 2);
    meet();
    CHECK_OK(rank ? pst_precv_init(context, buffer, 1, 1, halves, 0, 0, &channel)
                  : pst_psend_init(context, buffer, 256, BYTES / 256, MPI_BYTE, 1, 0, &channel));
    CHECK_OK(pst_start(channel));
    if (rank == 0) CHECK_OK(pst_pready(channel, 3));
    if (rank == 1) CHECK_STATUS(pst_wait(channel), PST_ERROR_LIMIT, "memory");
    if (rank == 1) CHECK(!setrlimit(RLIMIT_AS, &before));
    /* Shared memory that could not be mapped is tried again. A copy that MPI needed ends the channel. */
    int goes_on = rank == 1 && pst_channel_destroy(channel) == PST_ERROR_STATE;
    MPI_Bcast(&goes_on, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (goes_on) {
        buffer[0] = (char)(rank == 0);
        if (rank == 0) CHECK_OK(pst_pready_range(channel, 0, 2));
        if (rank == 0) CHECK_OK(pst_pready_range(channel, 4, 255));
        CHECK_OK(pst_wait(channel));
        CHECK_EQUAL(buffer[0], 1);
        CHECK_OK(pst_channel_destroy(channel));
    }
    /* The next channel finds the lost one's offer, if that was what could not be read. */
    side next = open_pair(2, 2);
    one_round(&next);
    close_side(&next);
    if (rank == 0 && !goes_on)
        CHECK(pst_wait(channel) != PST_OK && pst_channel_destroy(channel) == PST_OK);
    MPI_Type_free(&halves);
    free(buffer);
}

/* Rank 0 makes senders or receivers, to itself or its peer, until its address space is full. */
static void making_channels_until_memory_runs_out_ends_with_an_error(void) {
    enum { MOST = 200000 };
    static pst_channel *channels[MOST];
    static double data[1024];
    for (int kind = 0; kind < 4; kind++) {
        pst_context *own;
        pst_status status = PST_OK;
        int made = 0, peer = kind / 2;
        CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &own));
        if (rank == 0) {
            struct rlimit before = cap(RLIMIT_AS, ((rlim_t)status_kib("VmSize:") << 10) + (2 << 20));
            for (; status == PST_OK; made += status == PST_OK) {
                CHECK_THAT(made, <, MOST);
                status = kind % 2 ? pst_psend_init(own, data, 2, 512, MPI_DOUBLE, peer, made, &channels[made])
                                  : pst_precv_init(own, data, 2, 512, MPI_DOUBLE, peer, made, &channels[made]);
            }
            CHECK(!setrlimit(RLIMIT_AS, &before));
            CHECK_STATUS(status, PST_ERROR_LIMIT, "memory");
            while (made > 0) CHECK_OK(pst_channel_destroy(channels[--made]));
        }
        pst_context *usual = context;
        context = own;
        side end = open_side(rank == 1, 1 - rank, MOST, 2, 2);
        one_round(&end);
        close_side(&end);
        context = usual;
        CHECK_OK(pst_context_destroy(own));
    }
}

static void one_partition_may_pass_two_gib(void) {
    size_t count = ((size_t)1 << 29) + 4096;
    side end = rank ? open_pair(2, count / 2) : open_pair(1, count);
    one_round(&end);
    close_side(&end);
}

int main(int argc, char **argv) {
    (void)argv;
    open_job(MPI_THREAD_SINGLE, NULL);
    if (argc > 1) {
        RUN(one_partition_may_pass_two_gib);
        return close_job();
    }
    RUN(making_channels_until_memory_runs_out_ends_with_an_error);
    RUN(channels_stay_in_order_when_shared_memory_runs_out);
    RUN(ten_thousand_channels_take_little_memory_and_few_descriptors);
    RUN(memory_comes_back_when_channels_come_and_go);
    RUN(a_receiver_without_memory_says_so);
    return close_job();
}
