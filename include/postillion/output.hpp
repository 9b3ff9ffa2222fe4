// Part of postillion.hpp: ordered output. Each call is collective, and `file` matters only on the
// I/O rank.
#ifndef POSTILLION_OUTPUT_HPP
#define POSTILLION_OUTPUT_HPP

#include "context.hpp"

#include <iostream>

namespace pst {

/// Whether each rank's text stands under a line that names the rank.
enum class Heading : std::uint32_t { rank = 0, none = PST_PRINT_QUIET };

namespace detail {

/// After sync_with_stdio(false) the standard streams have buffers of their own, whose text is older.
/// The streams' own flush() might throw, on one rank of a collective call.
inline void flush_streams() {
    auto flush = [](auto *... buffers) { (static_cast<void>(buffers && buffers->pubsync()), ...); };
    flush(std::cout.rdbuf(), std::wcout.rdbuf(), std::clog.rdbuf(), std::wclog.rdbuf());
}

inline void write(Context &context, std::string_view text, const int *ranks, int rank_count,
                  Heading heading, std::FILE *file) {
    flush_streams();
    shared(context)->run([&] {
        return pst_write(context.handle(), file, text.data(), text.size(), ranks, rank_count,
                         static_cast<std::uint32_t>(heading));
    });
}

} // namespace detail

/// Prints every rank's text, in rank order.
inline void print(Context &context, std::string_view text, Heading heading = Heading::rank,
                  std::FILE *file = stdout) {
    detail::write(context, text, nullptr, 0, heading, file);
}

/// Prints the text of these ranks, in this order.
inline void print_from(Context &context, Indices ranks, std::string_view text,
                       Heading heading = Heading::rank, std::FILE *file = stdout) {
    detail::write(context, text, ranks.data(), ranks.size(), heading, file);
}

inline void hostinfo(Context &context, std::FILE *file = stdout) {
    detail::flush_streams();
    detail::shared(context)->run([&] { return pst_write_hostinfo(context.handle(), file); });
}

} // namespace pst

#endif
