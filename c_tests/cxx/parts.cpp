// postillion.hpp: output, ring timing and the selector.
// RUN: ranks=1,3
#include "cases.hpp"

#include <unistd.h>

using pst::Context;

template <class Print> static std::string printed(Print print) {
    std::FILE *file = std::tmpfile();
    CHECK(file);
    print(file);
    std::string text(static_cast<std::size_t>(std::ftell(file)), ' ');
    std::rewind(file);
    CHECK_EQUAL(std::fread(text.data(), 1, text.size(), file), text.size());
    std::fclose(file);
    return text;
}

static void output_is_in_order(Context &context) {
    auto line = [](int rank) { return std::to_string(rank) + std::string("%s\0\n", 4); };
    std::string all =
        printed([&](auto file) { pst::print(context, line(me), pst::Heading::none, file); });
    std::string last = printed([&](auto file) {
        pst::print_from(context, {ranks - 1}, line(me), pst::Heading::rank, file);
    });
    std::string none = printed(
        [&](auto file) { pst::print_from(context, {}, line(me), pst::Heading::rank, file); });
    std::string hosts = printed([&](auto file) { pst::hostinfo(context, file); });
    if (me != context.io_rank()) return;
    std::string expected;
    for (int rank = 0; rank < ranks; ++rank) expected += line(rank);
    CHECK(all == expected);
    CHECK(last == "COMM.RANK = " + std::to_string(ranks - 1) + "\n" + line(ranks - 1));
    CHECK(none.empty());
    CHECK_CONTAINS(hosts.c_str(), "Rank(ID):");
}

static void a_ring_is_timed_by_each_way(Context &context) {
    for (pst::Via via : {pst::Via::mpi, pst::Via::postmaster, pst::Via::partitioned}) {
        pst::Ring ring(context, {via, {8, 4321}, 3});
        std::vector<pst::Circuit> circuits = ring.circuits();
        CHECK_EQUAL(circuits.size(), 2);
        CHECK(circuits[1].bytes == 4321 && circuits[1].tests == 3);
        if (ranks > 1) CHECK_EQUAL(ring.hops().at(me).to, next_rank);
        CHECK_THAT(ring.report().find("4321"), !=, std::string::npos);
    }
}

static void a_selector_owns_the_modules_offered(Context &context) {
    using Module = std::unique_ptr<std::string>;
    auto offering = [](int priority, const char *text) {
        return [=] { return pst::Offer<Module>{priority, std::make_unique<std::string>(text)}; };
    };
    pst::Selector<Module> first("mapper", "mapper_low_priority=50");
    first.add("high", offering(30, "by slot"));
    first.add("low", offering(10, "by node"));
    first.add("shy", [] { return std::nullopt; });
    first.add("mute", nullptr);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "high", first.add("high", offering(99, "twice")));
    pst::Selector<Module> selector = std::move(first);
    std::vector<pst::Choice<Module>> choices = selector.select(context);
    CHECK_EQUAL(choices.size(), 2);
    CHECK(choices[0].name == "low" && choices[0].priority == 50 && *choices[0].module == "by node");
    CHECK(*choices[1].module == "by slot");
}

static void a_query_that_throws_has_declined() {
    pst::Selector<int> selector("mapper");
    selector.add("broken", []() -> pst::Offer<int> { throw Mishap{4}; });
    selector.add("sound", [] { return pst::Offer<int>{1, 42}; });
    CHECK_EQUAL(THROWN(Mishap, selector.select()).number, 4);
    CHECK_EQUAL(selector.select().size(), 1);
    CHECK_EQUAL(selector.select()[0].module, 42);
}

static void print_keeps_its_place_among_the_standard_streams(pst::Context &context) {
    std::FILE *log = std::tmpfile();
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(log), STDOUT_FILENO);
    std::cout << "before ";
    pst::print_from(context, {0}, "between\n", pst::Heading::none);
    std::cout << "after" << std::flush;
    dup2(terminal, STDOUT_FILENO);
    char text[32] = "";
    CHECK(pread(fileno(log), text, sizeof text - 1, 0) > 0);
    if (me == context.io_rank()) CHECK_CONTAINS(text, "before between\nafter");
    std::fclose(log);
}

int main(int argc, char **argv) {
    std::ios::sync_with_stdio(false);
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(output_is_in_order, context);
    RUN(a_ring_is_timed_by_each_way, context);
    RUN(a_selector_owns_the_modules_offered, context);
    RUN(a_query_that_throws_has_declined);
    RUN(print_keeps_its_place_among_the_standard_streams, context);
    context.close();
    MPI_Finalize();
}
