// Runs PHOLD on Postillion or on plain MPI, or times one against the other.
#include "../common/program.hpp"
#include "loops.hpp"

#include <cinttypes>

namespace phold {
namespace {

using example::median;

enum class Mode { postillion, mpi, compare };

struct Options {
    Parameters parameters;
    std::string mode = "postillion", settings;
    int rounds = 15;
};

struct Result {
    std::uint64_t events, windows, checksum;
    double seconds; // of the slowest rank
};

/// One whole run. Its time includes making the model, and making and ending the context.
Result simulate(const Options &options, Mode mode) {
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    Model model(options.parameters, example::world_rank(), ranks);
    std::uint64_t windows =
        mode == Mode::mpi ? run_on_mpi(model, ranks) : run_on_postillion(model, options.settings);
    double seconds = MPI_Wtime() - start;

    std::uint64_t sums[] = {model.handled(), model.checksum()};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return {sums[0], windows, sums[1], seconds};
}

void print(const Result &result) {
    std::printf("events: %" PRIu64 "\nwindows: %" PRIu64 "\nchecksum: %016" PRIx64 "\n",
                result.events, result.windows, result.checksum);
}

/// A machine's speed drifts, so the modes take turns and the ratio is taken within each round.
void compare(const Options &options) {
    std::vector<double> ours, theirs, ratios;
    Result postillion{}, mpi{};
    for (int round = 0; round < options.rounds; ++round) {
        if (round % 2 == 1) mpi = simulate(options, Mode::mpi);
        postillion = simulate(options, Mode::postillion);
        if (round % 2 == 0) mpi = simulate(options, Mode::mpi);
        if (postillion.checksum != mpi.checksum || postillion.windows != mpi.windows)
            throw std::runtime_error("the two modes gave different results");
        ours.push_back(postillion.seconds);
        theirs.push_back(mpi.seconds);
        ratios.push_back(mpi.seconds / postillion.seconds);
    }
    if (example::world_rank() != 0) return;
    print(postillion);
    auto [least, most] = std::minmax_element(ratios.begin(), ratios.end());
    std::printf("time: %.3f s on plain MPI, %.3f s on Postillion\n", median(theirs), median(ours));
    std::printf("speed-up: %.2f (the median of %d rounds, from %.2f to %.2f)\n", median(ratios),
                options.rounds, *least, *most);
}

int run(const Options &options) {
    auto mode = static_cast<Mode>(
        example::parse_choice("--mode", options.mode, {"postillion", "mpi", "compare"}));
    if (std::uint64_t{options.parameters.processes} * options.parameters.events > most_events)
        throw example::UsageError("--processes times --events must be at most " +
                                  example::to_text(most_events));
    if (mode == Mode::compare) {
        compare(options);
    } else if (Result result = simulate(options, mode); example::world_rank() == 0) {
        print(result);
        std::printf("time: %.3f s, %.2f million events a second\n", result.seconds,
                    static_cast<double>(result.events) / result.seconds / 1e6);
    }
    return 0;
}

} // namespace
} // namespace phold

int main(int argc, char **argv) {
    phold::Options options;
    phold::Parameters &model = options.parameters;
    example::Program program(
        "phold", "A conservative discrete-event simulation. Events hop among logical processes, and\n"
                 "each hop takes the lookahead plus an exponential delay of mean 1. The result does\n"
                 "not depend on the ranks or the mode.");
    program.text("--mode", "MODE", options.mode, "postillion, mpi, or compare to time both");
    program.number("--processes", "N", model.processes, 1, phold::most_events, "logical processes");
    program.number("--events", "N", model.events, 1, phold::most_events, "events for each process");
    program.number("--lookahead", "T", model.lookahead, 1e-6, 1e6, "the least time that a hop takes");
    program.number("--remote", "P", model.remote, 0, 1, "the chance of a hop to a random process");
    program.number("--end", "T", model.end, 0, 1e12, "simulated time");
    program.number("--seed", "N", model.seed, 0, UINT32_MAX, "for the random numbers");
    program.number("--rounds", "N", options.rounds, 1, 1000, "runs of each mode in a comparison");
    program.text("--settings", "TEXT", options.settings, "for Postillion, such as \"transport=mpi\"");
    return program.run(argc, argv, [&] { return phold::run(options); });
}
