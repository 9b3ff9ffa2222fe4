// postillion.hpp: channels.
// RUN: ranks=1,3
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "cases.hpp"

#include <numeric>

using pst::Channel;
using pst::Context;

static_assert(std::is_nothrow_move_constructible_v<Channel> &&
              !std::is_copy_constructible_v<Channel>);

static void a_typed_channel_carries_its_buffer_each_round(Context &context) {
    std::vector<double> out(12), in(12);
    Channel sender = Channel::send(context, out, 6, next_rank, 0);
    Channel receiver = Channel::receive(context, in, 2, previous_rank, 0);
    pst::ChannelGroup both{sender, receiver};
    for (int round = 0; round < 3; ++round) {
        std::iota(out.begin(), out.end(), 100 * round + me);
        both.start();
        CHECK(!sender.test() && !both.test());
        sender.ready_range(0, 2);
        while (!receiver.arrived(0)) context.poll();
        CHECK_EQUAL(in[5], 100 * round + previous_rank + 5);
        sender.ready(4);
        sender.ready_list({5, 3});
        both.wait();
        CHECK_EQUAL(in[11], 100 * round + previous_rank + 11);
    }
    CHECK_THROWS(PST_ERROR_ARGUMENT, "12 items cannot be cut into 5",
                 Channel::send(context, out, 5, 0, 0));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "partition", Channel::send(context, out, 0, 0, 0));
}

static void a_channel_takes_a_datatype_and_options(Context &context) {
    int out[] = {1, 2, 3, 4, 5}, in[6] = {};
    pst::ChannelOptions options{};
    options.total_count = 5;
    Channel sender = Channel::send(context, out, 3, 2, MPI_INT, next_rank, 1, options);
    Channel receiver = Channel::receive(context, in, 1, 5, MPI_INT, previous_rank, 1);
    receiver.start();
    sender.start();
    sender.ready_range(0, 2);
    receiver.wait();
    sender.wait();
    CHECK(in[4] == 5 && in[5] == 0);
    sender.close();
    CHECK_THROWS(PST_ERROR_STATE, "closed", sender.wait());
}

static void a_channels_wait_rethrows_from_the_handlers_it_ran(Context &context) {
    pst::Postmaster postmaster(context);
    int out = 1, in = 0;
    Channel sender = Channel::send(context, pst::Span(&out, 1), 1, me, 2);
    Channel receiver = Channel::receive(context, pst::Span(&in, 1), 1, me, 2);
    postmaster.on_message(1, [&] {
        sender.ready(0);
        throw Mishap{3};
    });
    sender.start();
    receiver.start();
    postmaster.set(me, 1, 0);
    CHECK_EQUAL(THROWN(Mishap, receiver.wait()).number, 3);
    sender.wait();
    CHECK_EQUAL(in, 1);
    CHECK_THROWS(PST_ERROR_HANDLER, "unknown type", postmaster.flush());
}

static void an_active_channel_gives_its_buffer_back() {
    Context context(MPI_COMM_WORLD);
    std::array<int, 4> buffer{};
    THROWN(Mishap, auto idle = Channel::receive(context, buffer, 2, previous_rank, 0);
           throw Mishap{});
    context.poll();
    {
        auto channel = Channel::receive(context, buffer, 2, previous_rank, 1);
        channel.start();
        CHECK_THROWS(PST_ERROR_STATE, "pst_channel_destroy", channel.close());
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK_THROWS(PST_ERROR_STATE, "abandoned", context.poll());
}

static void a_channel_may_outlive_mpi(Context &context) {
    int item = 0;
    Channel channel = Channel::send(context, pst::Span(&item, 1), 1, next_rank, 3);
    MPI_Finalize();
    CHECK_THROWS(PST_ERROR_STATE, "MPI_Finalize", channel.start());
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(a_typed_channel_carries_its_buffer_each_round, context);
    RUN(a_channel_takes_a_datatype_and_options, context);
    RUN(a_channels_wait_rethrows_from_the_handlers_it_ran, context);
    RUN(an_active_channel_gives_its_buffer_back);
    RUN(a_channel_may_outlive_mpi, context);
}
