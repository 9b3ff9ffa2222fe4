// Part of postillion.hpp: a host's numbers as the doubles and int64_ts that reductions work on.
#ifndef POSTILLION_NUMBER_HPP
#define POSTILLION_NUMBER_HPP

#include "error.hpp"

#include <cstdint>
#include <cstdio>
#include <limits>
#include <type_traits>

namespace pst::detail {

template <class T> using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;

template <class T> inline constexpr int digits = std::numeric_limits<T>::digits;

template <class T> inline constexpr bool is_uint64 = std::is_integral_v<T> && digits<T> == 64;

/// What the highest bit of a reduction's int64_t means to the host.
enum class TopBit : std::uint8_t { sign, digit, flag };

[[noreturn, gnu::noinline, gnu::cold]] inline void throw_too_large(const std::string &value, const char *type) {
    throw Error(PST_ERROR_TRUNCATED,
                "the reduction's result, " + value + ", does not fit the type asked for; read it as " + type);
}

/// `value` for a reduction. With `is_bits` an unsigned one may take the sign bit.
template <class T> Wide<T> widen(T value, [[maybe_unused]] bool is_bits) {
    static_assert(std::is_arithmetic_v<T>, "reductions take numbers");
    static_assert(sizeof(T) <= sizeof(Wide<T>),
                  "reductions work on doubles and int64_ts: cast this wider number yourself");
    if constexpr (digits<T> > digits<Wide<T>>)
        if (!is_bits && value >> digits<Wide<T>> != 0)
            throw Error(PST_ERROR_ARGUMENT, "reduce: integers are reduced as int64_t, which cannot "
                                            "hold " + std::to_string(value) +
                                            "; use INT64_MAX to stand for \"none\"");
    return static_cast<Wide<T>>(value);
}

/// Whether a T holds a reduction's result. A float may round it, but not to zero or infinity.
template <class T> constexpr bool fits([[maybe_unused]] Wide<T> value) noexcept {
    static_assert(std::is_arithmetic_v<T>, "reductions give numbers");
    using Limits = std::numeric_limits<T>;
    if constexpr (digits<T> >= digits<Wide<T>>) {
        return Limits::is_signed || value >= 0;
    } else if constexpr (std::is_floating_point_v<T>) {
        const double size = value < 0 ? -value : value;
        return !(size > static_cast<double>(Limits::max()) &&
                 size <= std::numeric_limits<double>::max()) &&
               !(size > 0 && size < static_cast<double>(Limits::denorm_min()));
    } else {
        return value >= std::int64_t{Limits::min()} && value <= std::int64_t{Limits::max()};
    }
}

/// A reduction's result as a T, or an exception. With `is_bits` a uint64_t takes all 64.
template <class T> T narrow(Wide<T> value, [[maybe_unused]] bool is_bits) {
    if (fits<T>(value) || (is_uint64<T> && is_bits))
        return static_cast<T>(value);
    std::string text(32, '\0');
    if constexpr (std::is_floating_point_v<T>)
        text.resize(static_cast<std::size_t>(std::snprintf(text.data(), text.size(), "%g", value)));
    else text = std::to_string(value);
    throw_too_large(text, std::is_floating_point_v<T> ? "double" : "std::int64_t");
}

} // namespace pst::detail

#endif
