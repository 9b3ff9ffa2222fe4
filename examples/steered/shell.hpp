// Rank 0's commands, each of which becomes sets and gets.
#ifndef STEERED_SHELL_HPP
#define STEERED_SHELL_HPP

#include "cable.hpp"

#include <istream>

namespace steered {

extern const char *const command_help;

/// Obeys commands, one a line or separated by semicolons, until `quit` or the end of the input.
/// Then it tells the workers to quit. Returns whether every command worked.
bool steer(Cable &cable, std::istream &input, bool prompt);

} // namespace steered

#endif
