// postillion.hpp: halos.
// RUN: ranks=1,3
#include "cases.hpp"

#include <complex>
#include <list>

using pst::Context;
using pst::Halo;
using pst::Region;

static_assert(std::is_nothrow_move_constructible_v<Halo> && !std::is_copy_constructible_v<Halo>);

static void every_kind_of_region_names_its_items(Context &context) {
    MPI_Datatype pair;
    MPI_Type_vector(2, 1, 3, MPI_INT, &pair);
    Halo declared(context, 4);
    const int from = declared.array<int>(12), to = declared.array<int>(12);
    declared.send(next_rank, 0, Region::box({3, 4}, {1, 2}, {2, 2}), from);
    declared.send(next_rank, 0, Region::strided(5, {2}, {-4}), from);
    declared.send(next_rank, 0, Region::indexed(std::list<unsigned>{9, 0}), from);
    declared.send(next_rank, 0, Region::datatype(pair, 1), from);
    declared.send(next_rank, 0, Region::indexed({3, 3}), from);
    declared.receive(previous_rank, 0, Region::block(0, 12), to);
    MPI_Type_free(&pair);
    Halo halo = std::move(declared);
    CHECK_THROWS(PST_ERROR_STATE, "moved from", declared.end());

    const std::vector<int> out{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    std::vector<int> in(12);
    halo.begin(out, in.data());
    while (!halo.test()) context.poll();
    CHECK_THROWS(PST_ERROR_STATE, "pst_halo_end", halo.close());
    halo.end();
    CHECK((in == std::vector{6, 7, 10, 11, 5, 1, 9, 0, 1, 4, 3, 3}));
}

static void items_that_are_made_of_numbers_are_added(Context &context) {
    std::array<float, 2> vectors[2] = {{1, 2}, {10, 20}};
    std::vector<std::complex<double>> waves{{1, static_cast<double>(me)}, {5, 5}};
    Halo halo(context);
    halo.array<std::array<float, 2>>(2);
    halo.array<std::complex<double>, double>(2);
    halo.send(next_rank, 0, Region::block(0, 1));
    halo.add(previous_rank, 0, Region::block(1, 1));
    halo.exchange(vectors, pst::Span(waves));
    CHECK(vectors[1][0] == 11 && vectors[1][1] == 22);
    CHECK(waves[1] == std::complex<double>(6, 5 + previous_rank));
}

static void an_array_that_is_not_as_declared_is_refused(Context &context) {
    Halo halo(context);
    halo.array<double>(4);
    halo.receive(me, 0, Region::block(0, 1));
    std::vector<double> good(4), brief(3);
    std::vector<std::int64_t> whole(4);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "shorter", halo.begin(brief));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "another type", halo.begin(whole));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "const", halo.begin(std::as_const(good)));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "2 arrays", halo.begin(good, good));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "axis 1", Region::box({2, 2}, {0, 1}, {1, 2}));
    CHECK_THROWS(PST_ERROR_MISMATCH, "expects 8", halo.exchange(good));
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    {
        Context context(MPI_COMM_WORLD);
        RUN(every_kind_of_region_names_its_items, context);
        RUN(items_that_are_made_of_numbers_are_added, context);
        RUN(an_array_that_is_not_as_declared_is_refused, context);
    }
    return MPI_Finalize();
}
