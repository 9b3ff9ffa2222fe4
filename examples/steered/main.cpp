// A steered simulation, shaped like MOOSE: rank 0 takes commands, and the workers only serve.
#include "../common/program.hpp"
#include "cable.hpp"
#include "shell.hpp"

#include <iostream>
#include <unistd.h>

namespace steered {
namespace {

struct Options {
    std::uint32_t compartments = 12;
    int lag_ms = 0;
    std::string commands, settings;
};

int take_part(const Options &options) {
    pst::Context context(MPI_COMM_WORLD, options.settings);
    bool lags = context.rank() == context.size() - 1;
    Cable cable(context, options.compartments, std::chrono::milliseconds(lags ? options.lag_ms : 0));
    if (context.rank() != 0) {
        while (!cable.has_quit()) context.serve(std::chrono::seconds(1));
        return 0;
    }
    std::istringstream given(options.commands);
    bool typed = options.commands.empty();
    return steer(cable, typed ? std::cin : given, typed && isatty(STDIN_FILENO)) ? 0 : 1;
}

} // namespace
} // namespace steered

int main(int argc, char **argv) {
    steered::Options options;
    example::Program program(
        "steered", std::string("Simulates a passive cable. Rank 0 reads commands from its input, one a line or\n"
                               "separated by semicolons; # starts a comment. It exits with 1 if any failed.\n\n") +
                       steered::command_help);
    program.text("--commands", "TEXT", options.commands, "obey these instead of reading any");
    program.number("--compartments", "N", options.compartments, 1, 1e8, "the length of the cable");
    program.number("--lag", "MS", options.lag_ms, 0, 60000, "make the last rank this slow in reinit");
    program.text("--settings", "TEXT", options.settings, "for Postillion, such as \"transport=mpi\"");
    return program.run(argc, argv, [&] { return steered::take_part(options); });
}
