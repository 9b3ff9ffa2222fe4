// postillion.hpp: sets and gets.
// RUN: ranks=1,3
#include "cases.hpp"

#include <numeric>

using pst::Context;
using pst::Message;
using pst::Postmaster;
using pst::Reply;

static void a_get_returns_the_type_asked_for(Context &context) {
    Postmaster postmaster(context);
    int calls = 0;
    postmaster.on_get(
        1, [](const Message &message, int x) { return Point(x + me, 0.5 * message.target()); });
    postmaster.on_get(2, [&](std::size_t count) { return ++calls, std::vector<int>(count, me); });
    postmaster.on_get(3, [](Reply &reply, const std::string &name) {
        reply.append("hello, ");
        reply.append(name);
    });
    postmaster.on_default_get([](const Message &message) { return message.handler(); });

    CHECK(postmaster.get<Point>(next_rank, 1, 5, 10) == Point(10 + next_rank, 2.5));
    for (std::size_t count : {0, 1, 300000})
        CHECK(postmaster.get<std::vector<int>>(next_rank, 2, 0, count) ==
              std::vector<int>(count, next_rank));
    CHECK(postmaster.get<std::string>(next_rank, 3, 0, "you") == "hello, you");
    CHECK_EQUAL(postmaster.get<std::uint32_t>(next_rank, 44, 0), 44);
    postmaster.fence();
    CHECK_EQUAL(calls, 3);
}

static void a_reply_of_the_wrong_size_is_an_error(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_get(1, [] { return std::int32_t{7}; });
    CHECK_THROWS(PST_ERROR_MISMATCH, "needs 8", postmaster.get<double>(next_rank, 1, 0));
    CHECK_THROWS(PST_ERROR_MISMATCH, "needs 2", postmaster.get<std::int16_t>(next_rank, 1, 0));
    CHECK_THROWS(PST_ERROR_MISMATCH, "needs 2",
                 postmaster.get_begin<std::int16_t>(next_rank, 1, 0).get());
    CHECK_THROWS(PST_ERROR_MISMATCH, "multiple of 8",
                 postmaster.get<std::vector<double>>(next_rank, 1, 0));
    CHECK_EQUAL(postmaster.get<std::int32_t>(next_rank, 1, 0), 7);
}

static void a_vector_get_keeps_items_and_ranks_apart(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_get(1, [](Reply &reply) {
        for (int i = 0; i <= me; ++i) reply.append(10.0 * me + i);
    });
    postmaster.on_get(2, [](Reply &reply) {
        for (const std::string name : {"a", "", "soma"}) reply.append(name);
    });
    pst::Values<double> values = postmaster.get_vec<double>(pst::all_ranks, 1, 0);
    std::vector<double> all;
    for (int rank = 0; rank < ranks; ++rank) {
        std::vector<double> own(rank + 1);
        std::iota(own.begin(), own.end(), 10.0 * rank);
        CHECK_EQUAL(values.count_from(rank), own.size());
        CHECK(to_vector(values.block(rank)) == own);
        all.insert(all.end(), own.begin(), own.end());
    }
    CHECK(to_vector(values) == all);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "no item", values[values.size()]);

    auto names = postmaster.get_begin<std::string_view>(next_rank, 2, 0).get_vec();
    CHECK(to_vector(names) == std::vector<std::string_view>({"a", "", "soma"}));
}

static void futures_end_in_any_order_or_not_at_all(Context &context) {
    Postmaster first(context);
    first.on_get(1, [](int value) { return value * value; });
    std::vector<pst::Future<int>> futures;
    for (int i = 0; i < 1000; ++i) futures.push_back(first.get_begin<int>(next_rank, 1, 0, i));
    Postmaster postmaster = std::move(first);
    while (!futures.back().test()) context.poll();
    for (int i = 999; i >= 10; --i) CHECK_EQUAL(futures[i].get(), i * i);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "ticket", futures[999].get());
    futures[0].cancel();
    CHECK_THROWS(PST_ERROR_ARGUMENT, "ticket", futures[0].get());
    futures[1] = std::move(futures[2]);
    CHECK_EQUAL(futures[1].get(), 4);
    postmaster.close();
    futures.clear();
}

static void each_form_of_set_arrives(Context &context) {
    Postmaster postmaster(context);
    std::vector<int> held;
    std::uint64_t field = 0;
    postmaster.on_message(1, [&](const Message &message, std::vector<int> items) {
        CHECK(message.kind() == pst::Kind::set);
        held = std::move(items);
    });
    postmaster.on_message(2, [&](const Message &message) {
        auto [prefix, slice] = message.split<std::uint64_t, int>();
        field = prefix;
        held = to_vector(slice);
    });
    postmaster.on_get(1, [&]() -> const std::vector<int> & { return held; });

    postmaster.set(next_rank, 1, 0, std::array{1, 2});
    CHECK(postmaster.get<std::vector<int>>(next_rank, 1, 0) == std::vector<int>({1, 2}));
    postmaster.set_reserve<int>(next_rank, 1, 0, 1)[0] = 3;
    postmaster.set_commit();
    CHECK_EQUAL(postmaster.get<int>(next_rank, 1, 0), 3);
    postmaster.fence();

    std::vector<int> items;
    std::vector<std::size_t> counts;
    for (int rank = 0; rank < ranks; ++rank)
        items.insert(items.end(), counts.emplace_back(rank + 1), rank);
    if (me == 0) postmaster.set_vec(2, 0, items, counts, std::uint64_t{77});
    postmaster.fence();
    CHECK(field == 77 && held == std::vector<int>(me + 1, me));

    items.pop_back();
    CHECK_THROWS(PST_ERROR_ARGUMENT, "add up", postmaster.set_vec(2, 0, items, counts));
    counts.push_back(0);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "one for each", postmaster.set_vec(2, 0, items, counts));
    postmaster.set(next_rank, 2, 0, 'x');
    CHECK_THROWS(PST_ERROR_HANDLER, "at least 8", postmaster.flush());
}

static void a_refusal_reaches_only_the_maker(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_message(1, [] { throw pst::Refusal("read-only field"); });
    postmaster.on_get(1, []() -> int { throw pst::Refusal("no such field"); });
    if (me == 0) {
        CHECK_THROWS(PST_ERROR_HANDLER, "no such field", postmaster.get<int>(next_rank, 1, 0));
        postmaster.set(next_rank, 1, 0);
        CHECK_THROWS(PST_ERROR_HANDLER, "read-only field", postmaster.flush(next_rank));
    }
    postmaster.close();
}

static void any_other_exception_reaches_the_server_too(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_get(1, []() -> int { throw std::out_of_range("index 12"); });
    if (me == 0 && ranks > 1)
        CHECK_THROWS(PST_ERROR_HANDLER, "index 12", postmaster.get<int>(1, 1, 0));
    if (me == 1) THROWN(std::out_of_range, for (;;) context.serve(std::chrono::seconds(1)));
    THROWN(std::out_of_range, postmaster.get_vec<int>(me, 1, 0));
}

static void an_exception_belongs_to_the_call_that_ran_its_handler(Context &context) {
    Postmaster postmaster(context);
    int got = 0;
    postmaster.on_get(1, [] { return 5; });
    postmaster.on_get(2, []() -> int { throw Mishap{2}; });
    postmaster.on_message(1, [] { throw Mishap{1}; });
    postmaster.on_message(2, [&] {
        got += postmaster.get<int>(me, 1, 0);
        got += THROWN(Mishap, postmaster.get<int>(me, 2, 0)).number;
    });
    postmaster.send(me, 1, 0);
    postmaster.send(me, 2, 0);
    CHECK_EQUAL(THROWN(Mishap, postmaster.exchange()).number, 1);
    CHECK_EQUAL(got, 7);
}

static void a_hold_ends_with_its_scope(Context &context) {
    Postmaster postmaster(context);
    int served = 0;
    postmaster.on_message(1, [&] { ++served; });
    {
        pst::Hold outer = postmaster.hold();
        pst::Hold inner = postmaster.hold();
        postmaster.set(me, 1, 0);
        inner.release();
        CHECK_EQUAL(context.serve(std::chrono::milliseconds(1)), 0);
        CHECK_EQUAL(served, 0);
    }
    CHECK_EQUAL(context.serve(std::chrono::seconds(30)), 1);
    CHECK_EQUAL(served, 1);
}

static void a_getter_may_get(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_get(1, [&](int hops) {
        std::vector<int> path;
        if (hops > 0) path = postmaster.get<std::vector<int>>(next_rank, 1, 0, hops - 1);
        return path.push_back(me), path;
    });
    std::vector<int> path = postmaster.get<std::vector<int>>(me, 1, 0, 7);
    CHECK_EQUAL(path.size(), 8);
    for (int hop = 0; hop < 8; ++hop) CHECK_EQUAL(path[7 - hop], (me + hop) % context.size());
    postmaster.fence();
}

static void a_reset_drops_messages_and_leaves_joined_sets(Context &) {
    Context context(MPI_COMM_WORLD, "join=on");
    Postmaster postmaster(context);
    int sum = 0;
    postmaster.on_message(1, [&](int number) { sum += number; });
    postmaster.send(next_rank, 1, 0, 1000000);
    for (int i = 1; i <= 1000; ++i) postmaster.set(next_rank, 1, 0, i);
    CHECK_EQUAL(postmaster.counters().sets_made, 1000);
    postmaster.reset_step();
    postmaster.dispatch();
    postmaster.exchange();
    CHECK(sum == 500500 && postmaster.counters().requests_served == 1000);
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(a_get_returns_the_type_asked_for, context);
    RUN(a_reply_of_the_wrong_size_is_an_error, context);
    RUN(a_vector_get_keeps_items_and_ranks_apart, context);
    RUN(futures_end_in_any_order_or_not_at_all, context);
    RUN(each_form_of_set_arrives, context);
    RUN(a_refusal_reaches_only_the_maker, context);
    RUN(any_other_exception_reaches_the_server_too, context);
    RUN(an_exception_belongs_to_the_call_that_ran_its_handler, context);
    RUN(a_hold_ends_with_its_scope, context);
    RUN(a_getter_may_get, context);
    RUN(a_reset_drops_messages_and_leaves_joined_sets, context);
    context.close();
    MPI_Finalize();
}
