// postillion.hpp: allreduce, and exact sums and dot products.
// RUN: ranks=3
#include "cases.hpp"

using pst::Context;
using pst::Op;

static void a_value_keeps_its_type(Context &context) {
    CHECK(context.allreduce(me - 0.5, Op::min) == -0.5);
    CHECK(context.allreduce(0.25f, Op::sum) == 0.25f * static_cast<float>(ranks));
    CHECK_EQUAL(context.allreduce(-me, Op::min), 1 - ranks);
    CHECK(context.allreduce(me ? 1u : UINT_MAX, Op::max) == UINT_MAX);
    CHECK(context.allreduce(me ? 1ull : ULLONG_MAX, Op::max) == ULLONG_MAX);
    CHECK_EQUAL(context.allreduce(1l << me, Op::bit_or), (1 << ranks) - 1);
}

static void arrays_are_reduced(Context &context) {
    std::vector<double> x{1e100, 1, -1e100}, y{1, 2, 1};
    double results[2];
    CHECK(context.sum(x) == ranks && context.dot(x, y) == 2 * ranks);
    pst::Terms terms[] = {{x.data(), y.data(), 3, 1}, {y.data(), nullptr, 3, 0}};
    context.dots(terms, results);
    CHECK(results[0] == 4 * ranks && results[1] == 2 * ranks);
    context.allreduce(y, y, Op::sum);
    CHECK(y[0] == ranks && y[1] == 2 * ranks);
}

static void unequal_sizes_on_one_rank_throw_on_all(Context &context) {
    std::vector<double> x(2), y(me ? 2 : 3);
    CHECK_THROWS(PST_ERROR_ARGUMENT, me ? "rank 0" : "2 and 3", (void)context.dot(x, y));
    CHECK_THROWS(PST_ERROR_ARGUMENT, me ? "rank 0" : "3 and 2", context.allreduce(y, x, Op::sum));
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(a_value_keeps_its_type, context);
    RUN(arrays_are_reduced, context);
    RUN(unequal_sizes_on_one_rank_throw_on_all, context);
    context.close();
    MPI_Finalize();
}
