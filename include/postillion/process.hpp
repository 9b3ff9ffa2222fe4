// Part of postillion.hpp: tells the destructor of a static owner how its process is ending.
#ifndef POSTILLION_PROCESS_HPP
#define POSTILLION_PROCESS_HPP

#include <postillion.h>

#include <atomic>
#include <cstdlib>

#include <pthread.h>
#ifdef __GLIBC__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace pst::detail {

/// exit() destroys the calling thread's thread_locals first, and then runs static destructors and
/// exit handlers, the newest first. A static object's destructor is registered only when its
/// constructor has returned, so no handler that an owner's constructor registers would be in time.
///
/// The state has default visibility, since one library may make an owner and another destroy it.
class Process {
  public:
    /// In the child of a fork, MPI and the shared memory are the parent's.
    static bool is_forked() noexcept { return state().is_forked; }

    /// Whether this thread is in an exit() that peers cannot be expected to share.
    static bool is_giving_up() noexcept { return thread().is_giving_up; }

    /// Whether a destructor must leave the library alone: in a forked child, and when exit() was
    /// called by a thread that owns nothing, while the one that does may be inside a call.
    static bool is_out_of_reach() noexcept {
        if (is_forked()) return true;
        if (thread().is_watched) return false;
#if PST_HAS_MPI
        int started = 0, finalized = 0, level = MPI_THREAD_MULTIPLE, is_main = 1;
        MPI_Initialized(&started);
        MPI_Finalized(&finalized);
        if (started && !finalized) {
            MPI_Query_thread(&level);
            MPI_Is_thread_main(&is_main);
        }
        if (!is_main && level <= MPI_THREAD_FUNNELED) return true;
#endif
        return is_giving_up();
    }

    static void watch_this_thread() noexcept {
        struct Watch {
            ~Watch() { leave(); }
        };
        if (thread().is_watched) return;
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wexit-time-destructors"
#endif
        [[maybe_unused]] thread_local Watch watch;
#ifdef __clang__
#pragma clang diagnostic pop
#endif
        thread().is_watched = true;
    }

    /// A context has been made.
    static void note_context() noexcept {
        state().is_used.store(false, std::memory_order_relaxed);
        if (!state().has_context.exchange(true))
            pthread_atfork(nullptr, nullptr, [] { state().is_forked = true; });
    }

    /// By the first call that waits, static owners are complete, so this handler runs before their
    /// destructors, on whichever thread calls exit().
    static void note_use() noexcept {
        if (state().is_used.load(std::memory_order_relaxed)) return;
        state().is_used.store(true, std::memory_order_relaxed);
        if (state().exit_handlers++ < most_exit_handlers)
            std::atexit([] { thread().is_giving_up |= !thread().is_watched; });
    }

  private:
    /// Exit handlers cannot be taken back, and a host may make contexts without end.
    static constexpr unsigned long most_exit_handlers = 16;

    struct State {
        bool is_forked;
        std::atomic<bool> has_context, is_used;
        std::atomic<unsigned long> exit_handlers;
    };

    struct Thread {
        bool is_watched, is_giving_up;
    };

    [[gnu::visibility("default")]] static State &state() noexcept {
        static State state{false, {false}, {false}, {0}};
        return state;
    }

    [[gnu::visibility("default")]] static Thread &thread() noexcept {
        thread_local Thread thread{false, false};
        return thread;
    }

    /// A main thread that ends with status 0 is ending as all ranks do. A handler that is registered
    /// during exit() is the newest, and learns the status before any static destructor runs.
    static void leave() noexcept {
        thread().is_giving_up = true;
#ifdef __GLIBC__
        if (syscall(SYS_gettid) == getpid())
            on_exit([](int status, void *) { thread().is_giving_up = status != 0; }, nullptr);
#endif
    }
};

} // namespace pst::detail

#endif
