// One rank's block of a 3-D grid, inside a layer of ghost cells. The grid is a ring: its two ends along
// x are joined, and it has walls along y and z.
#ifndef EXAMPLES_STENCIL_BLOCK_HPP
#define EXAMPLES_STENCIL_BLOCK_HPP

#include <array>
#include <cstdint>
#include <vector>

namespace stencil {

using Triple = std::array<std::int64_t, 3>;
using Field = std::vector<double>;

/// A side of the block. The last of its two axes runs fastest in memory.
struct Side {
    int neighbor, tag; // the side opposite has the tag `tag ^ 1`
    std::int64_t edge, ghosts; // the first cell of the outermost layer, and of the ghosts beyond it
    std::array<std::int64_t, 2> counts, strides;
};

class Block {
  public:
    Block(const Triple &cells, int rank, int ranks) : cells_(cells) {
        const Triple grid = cut(cells, ranks);
        const Triple rank_strides{grid[1] * grid[2], grid[2], 1};
        Triple place{};
        for (std::size_t axis = 0; axis < 3; ++axis) {
            place[axis] = rank / rank_strides[axis] % grid[axis];
            start_[axis] = cells[axis] * place[axis] / grid[axis];
            size_[axis] = cells[axis] * (place[axis] + 1) / grid[axis] - start_[axis];
            fits_ &= grid[axis] <= cells[axis];
        }
        strides_ = {(size_[1] + 2) * (size_[2] + 2), size_[2] + 2, 1};
        for (int tag = 0; tag < 6; ++tag) {
            const std::size_t axis = static_cast<std::size_t>(tag / 2);
            const std::size_t slow = axis == 0 ? 1 : 0, fast = axis == 2 ? 1 : 2;
            const std::int64_t way = tag % 2 ? 1 : -1, beyond = place[axis] + way;
            if (axis > 0 && (beyond < 0 || beyond == grid[axis])) continue;
            const std::int64_t shift = (beyond + grid[axis]) % grid[axis] - place[axis];
            const std::int64_t edge = first() + (way > 0 ? size_[axis] - 1 : 0) * strides_[axis];
            sides_.push_back({static_cast<int>(rank + shift * rank_strides[axis]), tag, edge,
                              edge + way * strides_[axis], {size_[slow], size_[fast]},
                              {strides_[slow], strides_[fast]}});
        }
    }

    /// Whether every rank has at least one cell.
    bool fits() const { return fits_; }

    /// The sides that have a neighbour.
    const std::vector<Side> &sides() const { return sides_; }
    const Triple &strides() const { return strides_; }

    /// The cells of a field, ghosts included.
    std::size_t length() const { return static_cast<std::size_t>((size_[0] + 2) * strides_[0]); }

    /// All of this rank's own cells lie from `first` to before `end`, with some ghosts among them.
    std::int64_t first() const { return strides_[0] + strides_[1] + 1; }
    std::int64_t end() const { return static_cast<std::int64_t>(length()) - first(); }

    /// A field with `value(number in the whole grid)` in this rank's cells, and 0 in the ghosts.
    template <class Value> Field field(Value value) const {
        Field made(length());
        for (std::int64_t i = 0; i < size_[0]; ++i)
            for (std::int64_t j = 0; j < size_[1]; ++j)
                for (std::int64_t k = 0; k < size_[2]; ++k)
                    made[static_cast<std::size_t>(first() + i * strides_[0] + j * strides_[1] + k)] =
                        value(((start_[0] + i) * cells_[1] + start_[1] + j) * cells_[2] + start_[2] + k);
        return made;
    }

  private:
    /// The ranks along each axis. Each prime factor, largest first, cuts the longest axis.
    static Triple cut(const Triple &cells, int ranks) {
        std::vector<int> factors;
        for (int factor = 2; ranks > 1; ++factor)
            for (; ranks % factor == 0; ranks /= factor) factors.insert(factors.begin(), factor);
        Triple grid{1, 1, 1};
        for (int factor : factors) {
            std::size_t longest = 0;
            for (std::size_t axis = 1; axis < 3; ++axis)
                if (cells[axis] * grid[longest] > cells[longest] * grid[axis]) longest = axis;
            grid[longest] *= factor;
        }
        return grid;
    }

    Triple cells_, start_{}, size_{}, strides_{};
    std::vector<Side> sides_{};
    bool fits_ = true;
};

} // namespace stencil

#endif
