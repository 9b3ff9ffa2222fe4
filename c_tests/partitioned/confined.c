// Channels on one node, in a process that can open nothing once it has its context.
// RUN: ranks=2 label=native
#define _GNU_SOURCE
#include <linux/capability.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

/* Enough of them, and large enough, that each rank needs more shared memory several times. */
static void new_channels_work(void) {
    enum { CHANNELS = 100 };
    side ends[CHANNELS];
    for (int c = 0; c < CHANNELS; c++) {
        ends[c] = open_side(rank == c % 2, 1 - rank, c % 3, 2, c % 10 ? 1 : 1000 * (size_t)c);
        launch(&ends[c]);
    }
    for (int c = 0; c < CHANNELS; c++) finish(&ends[c]), close_side(&ends[c]);
}

static void *ask_until_told(void *end) {
    pst_status status;
    for (int arrived; (status = pst_parrived(((side *)end)->channel, 0, &arrived)) == PST_OK;) CHECK(!arrived);
    CHECK_STATUS(status, PST_ERROR_STATE, "rank 0 has abandoned");
    return NULL;
}

static void a_worker_learns_of_an_abandon_while_the_main_thread_waits_for_it(void) {
    pthread_t worker;
    side end = open_pair(2, 2);
    start(&end);
    meet();
    if (rank == 1) CHECK(!pthread_create(&worker, NULL, ask_until_told, &end) && !pthread_join(worker, NULL));
    CHECK_OK(pst_context_abandon(context));
    meet();
    close_side(&end);
}

int main(void) {
    /* Root becomes like any other user. */
    struct __user_cap_data_struct none[2] = {0};
    syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, none);
    open_job(MPI_THREAD_FUNNELED, "stall_report=20");
    meet();
    int spare[4096], taken = 0;
    struct rlimit before;
    CHECK(!prctl(PR_SET_DUMPABLE, 0) && !getrlimit(RLIMIT_NOFILE, &before));
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, before.rlim_max}));
    while ((spare[taken] = dup(1)) >= 0) taken++;
    RUN(new_channels_work);
    while (taken) close(spare[--taken]);
    CHECK(!setrlimit(RLIMIT_NOFILE, &before));
    RUN(a_worker_learns_of_an_abandon_while_the_main_thread_waits_for_it);
    return MPI_Finalize();
}
