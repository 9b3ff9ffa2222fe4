// Part of postillion.hpp: the context.
#ifndef POSTILLION_CONTEXT_HPP
#define POSTILLION_CONTEXT_HPP

#include "lifetime.hpp"
#include "payload.hpp"

#include <chrono>
#include <functional>

namespace pst {

/// The version of the library that is loaded, to compare with PST_VERSION.
inline std::uint32_t version() noexcept { return pst_version(); }

enum class Op : std::uint32_t {
    min = PST_OP_MIN,
    max = PST_OP_MAX,
    sum = PST_OP_SUM,
    bit_or = PST_OP_OR,
};

/// Some of this rank's terms of one result of Context::dots.
using Terms = pst_terms;

class Context;

namespace detail {

inline const std::shared_ptr<SharedContext> &shared(const Context &);

/// The PST_TYPE_ value of a T.
template <class T> constexpr std::uint32_t type_code() noexcept {
    constexpr bool is_integer = std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);
    static_assert(is_integer || std::is_same_v<T, double> || std::is_same_v<T, float>,
                  "allreduce takes double, float, and integers of 32 or 64 bits: convert first");
    if (!is_integer) return sizeof(T) == 8 ? PST_TYPE_DOUBLE : PST_TYPE_FLOAT;
    if (std::is_signed_v<T>) return sizeof(T) == 8 ? PST_TYPE_INT64 : PST_TYPE_INT32;
    return sizeof(T) == 8 ? PST_TYPE_UINT64 : PST_TYPE_UINT32;
}

} // namespace detail

/// Owns a pst_context. Making one is collective, and so is the end of its scope, unless this
/// rank is giving up or MPI is finalized: then it is abandoned, which waits for nobody.
class Context {
  public:
    explicit Context(MPI_Comm comm, const std::string &settings = {})
        : Context(std::make_shared<detail::SharedContext>([&](pst_context **out) {
              return pst_context_create(comm, settings.c_str(), out);
          })) {}

    /// From the handle that a Fortran or Python host has for its communicator.
    static Context from_fortran(MPI_Fint comm, const std::string &settings = {}) {
        return Context(std::make_shared<detail::SharedContext>([&](pst_context **out) {
            return pst_context_create_fortran(comm, settings.c_str(), out);
        }));
    }

    /// A context of one rank, which needs no MPI.
    static Context serial(const std::string &settings = {}) {
        auto create = [&](pst_context **out) { return pst_context_create_serial(settings.c_str(), out); };
        return Context(std::make_shared<detail::SharedContext>(create, true));
    }

    Context(Context &&) noexcept = default;
    Context &operator=(Context &&) noexcept = default;

    int rank() const noexcept { return rank_; }
    int size() const noexcept { return size_; }
    int io_rank() const { return pst_io_rank(handle()); }

    /// Makes progress and serves requests, without waiting.
    void poll() {
        detail::shared(*this)->run([&] { return pst_poll(handle()); });
    }

    /// Sleeps until it has served a request, or for `limit`. Returns how many it served.
    std::size_t serve(std::chrono::duration<double> limit) {
        std::size_t served = 0;
        detail::shared(*this)->run([&] { return pst_serve(handle(), limit.count(), &served); });
        return served;
    }

    /// All ranks' values, reduced to one of the same type. Collective, as are the next four.
    template <class T> [[nodiscard]] T allreduce(T value, Op op) {
        allreduce(Span<const T>(&value, 1), Span<T>(&value, 1), op);
        return value;
    }

    /// Reduces all ranks' arrays, element by element. `out` has the size of `in`, and may be `in`.
    template <class In, class Out> void allreduce(const In &in, Out &&out, Op op) {
        using T = std::remove_pointer_t<decltype(std::data(out))>;
        Span<const T> operands(in);
        Span<T> results(out);
        with_equal_sizes(operands.size(), results.size(), [&](bool equal, std::size_t count) {
            return pst_allreduce(handle(), operands.data(), equal ? results.data() : nullptr, count,
                                 detail::type_code<T>(), static_cast<std::uint32_t>(op));
        });
    }

    /// The exact sum of all ranks' values, rounded once.
    [[nodiscard]] double sum(Span<const double> x) {
        double result = 0;
        detail::shared(*this)->run([&] { return pst_sum(handle(), x.data(), x.size(), &result); });
        return result;
    }

    /// The exact sum of all ranks' products, rounded once.
    [[nodiscard]] double dot(Span<const double> x, Span<const double> y) {
        double result = 0;
        with_equal_sizes(x.size(), y.size(), [&](bool equal, std::size_t count) {
            return pst_dot(handle(), x.data(), equal ? y.data() : nullptr, count, &result);
        });
        return result;
    }

    /// Several sums and dot products in one round.
    void dots(Span<const Terms> terms, Span<double> results) {
        detail::shared(*this)->run([&] {
            return pst_dots(handle(), terms.data(), terms.size(), results.data(), results.size());
        });
    }

    /// Ends the context now, collectively, and throws what the destructor could only print.
    void close() {
        if (shared_) shared_->close();
    }

    /// Ends the context on this rank alone. Peers that wait for this rank get an error.
    void abandon() noexcept {
        if (shared_) shared_->abandon();
    }

    /// For C calls. It stays owned by this object.
    pst_context *handle() const { return detail::shared(*this)->handle(); }

  private:
    friend const std::shared_ptr<detail::SharedContext> &detail::shared(const Context &);

    explicit Context(std::shared_ptr<detail::SharedContext> shared)
        : shared_(std::move(shared)), rank_(pst_rank(handle())), size_(pst_size(handle())) {}

    /// If the sizes differ, `call` passes a null array, so that the other ranks fail too.
    template <class Call> void with_equal_sizes(std::size_t one, std::size_t other, Call call) {
        try {
            detail::shared(*this)->run([&] { return call(one == other, std::max(one, other)); });
        } catch (const Error &error) {
            if (one == other || error.status() != PST_ERROR_ARGUMENT) throw;
            throw Error(PST_ERROR_ARGUMENT, "the arrays must have one size, but have " +
                                                std::to_string(one) + " and " +
                                                std::to_string(other) + " items");
        }
    }

    std::shared_ptr<detail::SharedContext> shared_;
    int rank_, size_;
};

inline const std::shared_ptr<detail::SharedContext> &detail::shared(const Context &context) {
    if (!context.shared_) throw_gone("pst::Context was moved from");
    return context.shared_;
}

} // namespace pst

#endif
