// The simulation's main loop, twice: on Postillion, and on MPI alone. Each returns its windows.
#ifndef PHOLD_LOOPS_HPP
#define PHOLD_LOOPS_HPP

#include "model.hpp"

#include <postillion.hpp>

#include <climits>
#include <string>

namespace phold {

/// Events go through a stream, and the start of the next window rides on the same exchange.
inline std::uint64_t run_on_postillion(Model &model, const std::string &settings) {
    pst::Context context(MPI_COMM_WORLD, settings);
    pst::Postmaster postmaster(context);
    auto stream = postmaster.stream<Event>(0);
    std::vector<pst::Writer<Event>> writers;
    for (int rank = 0; rank < context.size(); ++rank)
        writers.push_back(stream.writer(postmaster.lane(0), rank));

    std::uint64_t windows = 0;
    for (Time start = 0; !model.ends_before(start); ++windows) {
        Time earliest = model.run_window(start, [&](int rank, const Event &event) {
            writers[static_cast<std::size_t>(rank)].push(event);
        });
        postmaster.reduce(0, pst::Op::min, earliest);
        postmaster.exchange();
        start = postmaster.reduced<Time>(0);
        for (pst::Batch<Event> batch : stream.read())
            for (const Event &event : batch) model.receive(event);
    }
    return windows;
}

/// Alltoall of the counts, then Alltoallv of the events. Each rank's earliest time travels with
/// its counts, which saves the usual Allreduce, and a steady window allocates nothing.
inline std::uint64_t run_on_mpi(Model &model, int ranks) {
    struct Notice {
        std::int64_t bytes;
        Time earliest;
    };
    auto size = static_cast<std::size_t>(ranks);
    std::vector<std::vector<Event>> outboxes(size);
    std::vector<Notice> told(size), heard(size);
    std::vector<Event> packed, arrived;
    std::vector<int> send_bytes(size), send_offsets(size), receive_bytes(size), receive_offsets(size);

    std::uint64_t windows = 0;
    for (Time start = 0; !model.ends_before(start); ++windows) {
        Time earliest = model.run_window(start, [&](int rank, const Event &event) {
            outboxes[static_cast<std::size_t>(rank)].push_back(event);
        });
        packed.clear();
        for (std::size_t rank = 0; rank < size; ++rank) {
            send_offsets[rank] = static_cast<int>(packed.size() * sizeof(Event));
            send_bytes[rank] = static_cast<int>(outboxes[rank].size() * sizeof(Event));
            told[rank] = {send_bytes[rank], earliest};
            packed.insert(packed.end(), outboxes[rank].begin(), outboxes[rank].end());
            outboxes[rank].clear();
        }
        MPI_Alltoall(told.data(), 2, MPI_INT64_T, heard.data(), 2, MPI_INT64_T, MPI_COMM_WORLD);

        int total = 0;
        start = never;
        for (std::size_t rank = 0; rank < size; ++rank) {
            receive_offsets[rank] = total;
            total += receive_bytes[rank] = static_cast<int>(heard[rank].bytes);
            start = std::min(start, heard[rank].earliest);
        }
        arrived.resize(static_cast<std::size_t>(total) / sizeof(Event));
        MPI_Alltoallv(packed.data(), send_bytes.data(), send_offsets.data(), MPI_BYTE, arrived.data(),
                      receive_bytes.data(), receive_offsets.data(), MPI_BYTE, MPI_COMM_WORLD);
        for (const Event &event : arrived) model.receive(event);
    }
    return windows;
}

/// The largest population whose bytes MPI can count in an int.
constexpr std::uint64_t most_events = INT_MAX / sizeof(Event);

} // namespace phold

#endif
