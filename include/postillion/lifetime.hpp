// Part of postillion.hpp: what a context's owners share, which is when it ends, and where the
// exceptions of its handlers wait while C frames are on the stack.
#ifndef POSTILLION_LIFETIME_HPP
#define POSTILLION_LIFETIME_HPP

#include "error.hpp"
#include "process.hpp"

#include <cstdio>
#include <exception>
#include <memory>
#include <utility>

namespace pst::detail {

[[noreturn, gnu::noinline, gnu::cold]] inline void throw_gone(const char *owner) {
    throw Error(PST_ERROR_STATE, std::string("this ") + owner);
}

template <auto destroy> struct Destroy {
    template <class Handle> void operator()(Handle *handle) const noexcept {
        if (!Process::is_forked()) destroy(handle);
    }
};

/// Owns a handle whose destroy call is local.
template <class Handle, auto destroy> using Owner = std::unique_ptr<Handle, Destroy<destroy>>;

/// Tells a destructor whether its peers can be expected to join it.
class Scope {
  public:
    Scope() noexcept { Process::watch_this_thread(); }

    bool ends_alone([[maybe_unused]] bool is_serial) const noexcept {
        int finalized = 0;
#if PST_HAS_MPI
        if (!is_serial) MPI_Finalized(&finalized);
#endif
        return finalized || Process::is_giving_up() || std::uncaught_exceptions() > exceptions_;
    }

  private:
    int exceptions_ = std::uncaught_exceptions();
};

/// Runs a destructor's work, which has nobody to throw to.
template <class Work> void report_failure(const char *owner, Work work) noexcept {
    auto report = [&](const char *why) {
        std::fprintf(stderr, "postillion: in the destructor of a %s: %s; close() would throw this\n",
                     owner, why);
    };
    try {
        work();
    } catch (const std::exception &error) {
        report(error.what());
    } catch (...) {
        report("a handler threw an exception of unknown type");
    }
}

/// A context. Its children share it, so it ends after them in whatever order the owners go.
class SharedContext {
  public:
    template <class Create>
    explicit SharedContext(Create create, bool is_serial = false) : is_serial_(is_serial) {
        check(create(&handle_));
        Process::note_context();
    }

    SharedContext(const SharedContext &) = delete;
    SharedContext &operator=(const SharedContext &) = delete;

    ~SharedContext() {
        if (Process::is_out_of_reach()) return;
        if (handle_ && !scope_.ends_alone(is_serial_)) report_failure("pst::Context", [&] { close(); });
        abandon();
    }

    bool is_serial() const noexcept { return is_serial_; }

    pst_context *handle() const {
        if (!handle_)
            throw_gone("pst::Context was closed or abandoned; unwinding a pst::Postmaster, or "
                       "dropping an active pst::Channel, abandons its context");
        return handle_;
    }

    void close() {
        if (!handle_) return;
        run([&] {
            pst_status status = pst_context_destroy(handle_);
            if (status == PST_OK) handle_ = nullptr;
            return status;
        });
    }

    void abandon() noexcept {
        if (handle_) pst_context_abandon(std::exchange(handle_, nullptr));
    }

    /// Makes a C call that may run handlers, and rethrows the first exception that they threw.
    /// Each call has a slot of its own, so one that a later handler makes sees only its own.
    template <class Call> void run(Call call) {
        Process::note_use();
        std::exception_ptr thrown;
        pst_status status;
        {
            struct Restore {
                std::exception_ptr *&slot, *outer;
                ~Restore() { slot = outer; }
            } restore{thrown_, std::exchange(thrown_, &thrown)};
            status = call();
        }
        if (thrown) std::rethrow_exception(std::move(thrown));
        check(status);
    }

    /// The same for a call that makes a handle, which is owned before anything is thrown.
    template <class Result, class Call> void run_owning(Result &owner, Call call) {
        run([&] {
            typename Result::pointer made = nullptr;
            pst_status status = call(&made);
            if (status == PST_OK) owner.reset(made);
            return status;
        });
    }

    /// Turns the exception being handled into a handler's result.
    [[gnu::noinline, gnu::cold]] int fail_handler() noexcept {
        try {
            throw;
        } catch (const Refusal &refusal) {
            return pst_fail(refusal.what());
        } catch (const std::exception &error) {
            keep_exception();
            return pst_fail(error.what());
        } catch (...) {
            keep_exception();
            return pst_fail("an exception of unknown type");
        }
    }

  private:
    void keep_exception() noexcept {
        if (thrown_ && !*thrown_) *thrown_ = std::current_exception();
    }

    bool is_serial_;
    pst_context *handle_ = nullptr;
    std::exception_ptr *thrown_ = nullptr; // the slot of the innermost run()
    Scope scope_{};
};

} // namespace pst::detail

#endif
