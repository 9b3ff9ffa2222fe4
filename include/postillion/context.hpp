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

class Context;

namespace detail {
inline const std::shared_ptr<SharedContext> &shared(const Context &);
}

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

    std::shared_ptr<detail::SharedContext> shared_;
    int rank_, size_;
};

inline const std::shared_ptr<detail::SharedContext> &detail::shared(const Context &context) {
    if (!context.shared_) throw_gone("pst::Context was moved from");
    return context.shared_;
}

} // namespace pst

#endif
