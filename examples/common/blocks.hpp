// Objects dealt out to owners in consecutive blocks of nearly equal size.
#ifndef EXAMPLES_BLOCKS_HPP
#define EXAMPLES_BLOCKS_HPP

#include <cstdint>

namespace example {

/// With more owners than objects, some own none.
struct Blocks {
    std::uint32_t objects;
    int owners;

    std::uint32_t first(int owner) const {
        return static_cast<std::uint32_t>(std::int64_t{objects} * owner / owners);
    }

    std::uint32_t count(int owner) const { return first(owner + 1) - first(owner); }

    int owner(std::uint32_t object) const {
        return static_cast<int>(((std::int64_t{object} + 1) * owners - 1) / objects);
    }
};

} // namespace example

#endif
