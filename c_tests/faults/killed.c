// For dev_shm.sh: makes, uses and ends contexts until the last rank is killed, after the number of
// microseconds given. Meanwhile no name may appear in /dev/shm, so no other moment would differ.
#include "mail.h"

#include <signal.h>
#include <sys/inotify.h>

static void be_killed_after(long microseconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {microseconds / 1000000, microseconds % 1000000 * 1000}};
    timer_t timer;
    puts("the fuse is lit");
    fflush(stdout);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

int main(int argc, char **argv) {
    char events[4096];
    start_mpi(&argc, &argv);
    CHECK(argc == 2);
    int watch = inotify_init1(IN_NONBLOCK);
    CHECK(inotify_add_watch(watch, "/dev/shm", IN_CREATE | IN_MOVED_TO) >= 0);
    for (int round = 0;; round++) {
        if (round == 1 && rank == last) be_killed_after(atol(argv[1]));
        CHECK_OK(pst_context_create(MPI_COMM_WORLD, "transport=shm", &context));
        postmaster = open_postmaster(context);
        for (size_t size = 1; size <= 4 * MIB; size *= 4) {
            SEND(next, 1, size);
            EXCHANGE();
        }
        CHECK_OK(pst_postmaster_destroy(postmaster));
        CHECK_OK(pst_context_destroy(context));
        CHECK(read(watch, events, sizeof events) < 0);
    }
}
