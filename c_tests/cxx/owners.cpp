// postillion.hpp: moves, and every way in which an owner's scope can end.
// RUN: ranks=1,3 expect=destructor of a pst::Postmaster: .*nobody flushed
// RUN: ranks=2 env=PST_TRANSPORT=mpi
#include "cases.hpp"

using pst::Context;
using pst::Postmaster;

template <class... Owners>
constexpr bool move_only = ((std::is_nothrow_move_constructible_v<Owners> &&
                             std::is_move_assignable_v<Owners> &&
                             !std::is_copy_constructible_v<Owners>)&&...);
static_assert(move_only<Context, Postmaster, pst::Values<int>, pst::Future<int>, pst::Hold,
                        pst::Ring, pst::Selector<int>>);

/// Checks that the postmaster carries a step.
static void pass_a_message(Postmaster &postmaster) {
    int heard = -1;
    postmaster.on_message(1, [&](int rank) { heard = rank; });
    postmaster.send(next_rank, 1, 0, me);
    postmaster.exchange();
    CHECK_EQUAL(heard, previous_rank);
}

static void a_context_is_made_from_either_handle() {
    CHECK_EQUAL(pst::version(), PST_VERSION);
    CHECK_THROWS(PST_ERROR_SETTING, "colour", Context(MPI_COMM_WORLD, "colour=red"));
    Context context =
        Context::from_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), "io_rank=" + std::to_string(ranks - 1));
    CHECK(context.rank() == me && context.size() == ranks);
    CHECK_EQUAL(context.io_rank(), ranks - 1);
}

static void a_move_takes_everything_along() {
    Context first(MPI_COMM_WORLD);
    Postmaster source(first), target(first);
    int heard = 0;
    source.on_message(2, [&](int value) { heard = value; });
    source.send(next_rank, 2, 0, 5);
    target = std::move(source);
    Context second = std::move(first);
    target.exchange();
    CHECK_EQUAL(heard, 5);
    CHECK_THROWS(PST_ERROR_STATE, "moved from", source.exchange());
    CHECK_THROWS(PST_ERROR_ARGUMENT, "NULL", source.send(0, 2, 0));
    CHECK_THROWS(PST_ERROR_STATE, "moved from", first.poll());
}

static void a_context_lasts_as_long_as_its_children() {
    std::optional<Context> context(MPI_COMM_WORLD);
    Postmaster postmaster(*context);
    CHECK_THROWS(PST_ERROR_STATE, "pst_context_destroy", context->close());
    context.reset();
    pass_a_message(postmaster);
}

static void the_end_of_a_scope_is_a_fence() {
    int served = 0;
    {
        Context context(MPI_COMM_WORLD);
        Postmaster postmaster(context);
        postmaster.on_message(1, [&](int hops) {
            ++served;
            if (hops > 1) postmaster.set(next_rank, 1, 0, hops - 1);
        });
        postmaster.set(next_rank, 1, 0, 10);
    }
    CHECK_EQUAL(served, 10);
}

static void close_throws_what_a_destructor_prints() {
    Context context(MPI_COMM_WORLD);
    for (bool closes : {true, false}) {
        Postmaster postmaster(context);
        postmaster.on_message(1, [] { throw pst::Refusal("nobody flushed"); });
        postmaster.set(next_rank, 1, 0);
        if (!closes) continue;
        CHECK_THROWS(PST_ERROR_HANDLER, "nobody flushed", postmaster.close());
        CHECK_THROWS(PST_ERROR_STATE, "closed", postmaster.fence());
        postmaster.close();
    }
    context.close();
    CHECK_THROWS(PST_ERROR_STATE, "closed", Postmaster{context});
}

static void unwinding_waits_for_nobody() {
    try {
        Context context(MPI_COMM_WORLD);
        Postmaster postmaster(context);
        pass_a_message(postmaster);
        if (me == 0) throw Mishap{};
        MPI_Barrier(MPI_COMM_WORLD); // rank 0 gets here only if its destructors return
        CHECK_THROWS(PST_ERROR_STATE, "abandon", postmaster.exchange());
    } catch (const Mishap &) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void unwinding_a_postmaster_abandons_its_context() {
    Context context(MPI_COMM_WORLD);
    Postmaster sibling(context);
    pst::Future<int> future = sibling.get_begin<int>(me, 1, 0);
    THROWN(Mishap, Postmaster postmaster(context); throw Mishap{});
    CHECK_THROWS(PST_ERROR_STATE, "abandoned", context.poll());
    CHECK_THROWS(PST_ERROR_STATE, "abandon", sibling.exchange());
}

static void a_handler_may_abandon_the_context_that_runs_it() {
    Context context(MPI_COMM_SELF);
    Postmaster postmaster(context);
    postmaster.on_message(1, [&] { context.abandon(); });
    postmaster.set(0, 1, 0);
    CHECK_THROWS(PST_ERROR_STATE, "abandon", for (;;) context.poll());
}

static void owners_made_during_unwinding_end_together() {
    struct Cleanup {
        Context &context;
        ~Cleanup() {
            Postmaster postmaster(context);
            pass_a_message(postmaster);
        }
    };
    Context context(MPI_COMM_WORLD);
    THROWN(Mishap, Cleanup cleanup{context}; throw Mishap{});
    Postmaster postmaster(context);
    pass_a_message(postmaster);
}

static void owners_may_outlive_mpi() {
    Context context(MPI_COMM_WORLD);
    Postmaster postmaster(context);
    pass_a_message(postmaster);
    MPI_Finalize();
    CHECK_THROWS(PST_ERROR_STATE, "MPI_Finalize", postmaster.exchange());
}

int main(int argc, char **argv) {
    check_case = "a_context_needs_mpi";
    CHECK_THROWS(PST_ERROR_STATE, "MPI_Init", Context{MPI_COMM_WORLD});
    start_mpi(argc, argv);
    RUN(a_context_is_made_from_either_handle);
    RUN(a_move_takes_everything_along);
    RUN(a_context_lasts_as_long_as_its_children);
    RUN(the_end_of_a_scope_is_a_fence);
    RUN(close_throws_what_a_destructor_prints);
    RUN(unwinding_waits_for_nobody);
    RUN(unwinding_a_postmaster_abandons_its_context);
    RUN(a_handler_may_abandon_the_context_that_runs_it);
    RUN(owners_made_during_unwinding_end_together);
    RUN(owners_may_outlive_mpi);
}
