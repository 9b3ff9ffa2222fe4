// Solves the 3-D heat equation on Postillion or on plain MPI, or times one against the other.
#include "../common/program.hpp"
#include "networks.hpp"
#include "solver.hpp"

#include <cinttypes>
#include <cmath>

namespace stencil {
namespace {

enum class Mode { postillion, mpi, compare };

struct Options {
    Problem problem;
    std::string mode = "postillion", settings;
    int rounds = 9;
};

Block block_of(const Options &options, int rank, int ranks) {
    Block block(options.problem.cells, rank, ranks);
    if (!block.fits())
        throw example::UsageError("the grid is too small for " + example::to_text(ranks) +
                                  " ranks; give a larger --x, --y or --z");
    return block;
}

Solution on_postillion(const Options &options) {
#if PST_HAS_MPI
    pst::Context context(MPI_COMM_WORLD, options.settings);
#else
    pst::Context context = pst::Context::serial(options.settings);
#endif
    const Block block = block_of(options, context.rank(), context.size());
    OnPostillion network(context, block);
    return Solver(options.problem, block, network).run();
}

void print(const Solution &solution) {
    if (example::world_rank() != 0) return;
    std::printf("iterations: %" PRId64 "\nnorm: %.17g (%a)\n", solution.iterations, solution.norm,
                solution.norm);
}

#if PST_HAS_MPI

Block world_block(const Options &options) {
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return block_of(options, example::world_rank(), ranks);
}

Solution on_mpi(const Options &options) {
    const Block block = world_block(options);
    OnMpi network(block);
    return Solver(options.problem, block, network).run();
}

/// What plain MPI does in so many iterations, without the arithmetic.
void only_communicate(const Options &options, std::int64_t iterations) {
    const Block block = world_block(options);
    OnMpi network(block);
    Field field(block.length());
    for (std::int64_t iteration = 0; iteration < iterations; ++iteration) {
        network.begin(field);
        network.end();
        for (int dot = 0; dot < 2; ++dot) network.total(1, nullptr, nullptr, 0);
    }
}

/// The seconds that the slowest rank takes.
template <class Work> double time_of(Work work) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    work();
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/// Whole runs, set-up included. A machine's speed drifts, so the modes take turns and each ratio is
/// taken within a round.
void compare(const Options &options) {
    std::vector<double> ours, theirs, ratios, shares;
    Solution postillion{}, mpi{};
    for (int round = 0; round < options.rounds; ++round) {
        if (round % 2 == 1) theirs.push_back(time_of([&] { mpi = on_mpi(options); }));
        ours.push_back(time_of([&] { postillion = on_postillion(options); }));
        if (round % 2 == 0) theirs.push_back(time_of([&] { mpi = on_mpi(options); }));
        if (!(std::abs(mpi.norm / postillion.norm - 1) <= 1000 * options.problem.tolerance + 1e-10))
            throw std::runtime_error("the two modes gave different results");
        ratios.push_back(theirs.back() / ours.back());
        shares.push_back(time_of([&] { only_communicate(options, mpi.iterations); }) / theirs.back());
    }
    print(postillion);
    if (example::world_rank() != 0) return;
    auto [least, most] = std::minmax_element(ratios.begin(), ratios.end());
    std::printf("time: %.3f s on plain MPI, of which %.0f%% is communication; %.3f s on Postillion\n",
                example::median(theirs), 100 * example::median(shares), example::median(ours));
    std::printf("speed-up: %.2f (the median of %d rounds, from %.2f to %.2f)\n",
                example::median(ratios), options.rounds, *least, *most);
}

#endif

int run(const Options &options) {
#if PST_HAS_MPI
    auto mode = static_cast<Mode>(
        example::parse_choice("--mode", options.mode, {"postillion", "mpi", "compare"}));
    if (mode == Mode::compare) compare(options);
    else print(mode == Mode::mpi ? on_mpi(options) : on_postillion(options));
#else
    example::parse_choice("--mode", options.mode, {"postillion"});
    print(on_postillion(options));
#endif
    return 0;
}

} // namespace
} // namespace stencil

int main(int argc, char **argv) {
    stencil::Options options;
    stencil::Problem &problem = options.problem;
    example::Program program(
        "stencil", "Heats a 3-D ring in implicit steps, each solved by conjugate gradients. On Postillion\n"
                   "the result has the same bits on any number of ranks. On plain MPI it has not.");
    program.text("--mode", "MODE", options.mode, "postillion, mpi, or compare to time both");
    program.number("--x", "N", problem.cells[0], 1, 20000, "cells around the ring");
    program.number("--y", "N", problem.cells[1], 1, 20000, "cells along the middle axis");
    program.number("--z", "N", problem.cells[2], 1, 20000, "cells along the fastest axis");
    program.number("--steps", "N", problem.steps, 1, 1e9, "time steps");
    program.number("--diffusion", "C", problem.diffusion, 0, 1e6, "diffusivity, in cells and steps");
    program.number("--tolerance", "T", problem.tolerance, 1e-30, 1e-4, "the relative residual of a solve");
    program.number("--rounds", "N", options.rounds, 1, 1000, "runs of each mode in a comparison");
    program.text("--settings", "TEXT", options.settings, "for Postillion, such as \"transport=mpi\"");
    return program.run(argc, argv, [&] { return stencil::run(options); });
}
