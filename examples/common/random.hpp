// Random numbers that depend on a key alone, so that no result depends on who computes it.
#ifndef EXAMPLES_RANDOM_HPP
#define EXAMPLES_RANDOM_HPP

#include <cstdint>

namespace example {

/// SplitMix64's output function: a bijection in which every bit of `x` affects every bit.
constexpr std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

/// A SplitMix64 generator. It is one word, so every simulated object can have its own.
class Random {
  public:
    constexpr Random(std::uint64_t seed, std::uint64_t key) : state_(mix(mix(seed + gamma) + key)) {}

    constexpr std::uint64_t next() { return mix(state_ += gamma); }

    /// In [0, limit).
    constexpr std::uint32_t below(std::uint32_t limit) {
        return static_cast<std::uint32_t>((next() >> 32) * limit >> 32);
    }

    /// In [0, 1).
    constexpr double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

    /// Makes all later numbers depend on `value` too.
    constexpr void absorb(std::uint64_t value) { state_ = mix(state_ ^ value); }

  private:
    static constexpr std::uint64_t gamma = 0x9e3779b97f4a7c15;
    std::uint64_t state_;
};

} // namespace example

#endif
