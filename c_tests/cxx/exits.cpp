// postillion.hpp: static owners, when a process ends.
// RUN: ranks=2 args=together
// RUN: ranks=2 args=alone
// RUN: ranks=2 args=worker
#include "cases.hpp"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static int served;
static std::string way;

/// Runs after the owners' destructors. A rank that waited in one of them never gets here.
static void end_mpi() {
    if (way == "together") CHECK_EQUAL(served, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    _exit(0);
}

struct Kernel {
    pst::Context context{MPI_COMM_WORLD};
    pst::Postmaster postmaster{context};
    std::vector<double> in = std::vector<double>(8), out = std::vector<double>(8, 1.0);
    pst::Channel sender = pst::Channel::send(context, out, 1, next_rank, 0);
    pst::Channel receiver = pst::Channel::receive(context, in, 1, previous_rank, 0);
};

static void a_forked_child_leaves_the_job_alone(Kernel &kernel) {
    pst::ChannelGroup halo{kernel.sender, kernel.receiver};
    halo.start();
    for (int status : {0, 1}) {
        pid_t child = fork();
        if (child == 0) {
            std::atexit([] { alarm(20); });
            way = "child";
            std::exit(status);
        }
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    }
    kernel.sender.ready(0);
    halo.wait();
    CHECK(kernel.in == kernel.out);
    kernel.postmaster.exchange();
}

int main(int argc, char **argv) {
    int level;
    way = argv[1];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    next_rank = previous_rank = 1 - me;
    std::atexit([] { way == "child" ? _exit(0) : end_mpi(); });
    static Kernel kernel;
    kernel.postmaster.on_message(1, [] { ++served; });
    RUN(a_forked_child_leaves_the_job_alone, kernel);

    check_case = argv[1];
    if (way == "together") {
        // Only the fence in the postmaster's destructor serves this.
        kernel.postmaster.set(next_rank, 1, 0);
        return 0;
    }
    if (me == 0) end_mpi();
    if (way == "alone") std::exit(1);
    std::thread([] { std::exit(1); }).join();
}
