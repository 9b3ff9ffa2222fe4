// A serial context needs no MPI, and outlives it. package/no_mpi.sh also builds this without MPI.
// RUN: ranks=1 expect=serial: ok
#include <postillion.hpp>

#include <cstdio>
#include <vector>

static bool works(pst::Context &context) {
    int heard = 0;
    pst::Postmaster postmaster(context);
    postmaster.on_message(1, [&](int value) { heard = value; });
    postmaster.send(0, 1, 0, 7);
    postmaster.exchange();

    std::vector<int> out{1, 2}, in(2);
    auto sender = pst::Channel::send(context, out, 1, 0, 0);
    auto receiver = pst::Channel::receive(context, in, 2, 0, 0);
    receiver.start();
    sender.start();
    sender.ready(0);
    sender.wait();
    receiver.wait();
    return heard == 7 && in == out && context.allreduce(2.5, pst::Op::sum) == 2.5;
}

int main() {
    auto context = pst::Context::serial();
    if (!works(context)) return 1;
#if PST_HAS_MPI
    MPI_Init(nullptr, nullptr);
    MPI_Finalize();
#endif
    // Twice, since the end of the first postmaster must leave the context as it was.
    if (!works(context) || !works(context)) return 1;
    std::puts("serial: ok");
}
