// postillion.hpp: handlers, payloads, lanes, streams and reductions.
// RUN: ranks=1,3
#include "cases.hpp"

#include <numeric>
#include <thread>

using pst::Context;
using pst::Message;
using pst::Postmaster;

template <class Read, class Sent> static Read round_trip(Postmaster &postmaster, const Sent &sent) {
    std::optional<Read> read;
    postmaster.on_message(1, [&](Read value) { read.emplace(std::move(value)); });
    postmaster.send(next_rank, 1, 0, sent);
    postmaster.exchange();
    return read.value();
}

static void every_kind_of_payload_arrives_as_it_was_sent(Context &context) {
    Postmaster postmaster(context);
    struct alignas(64) Wide {
        int value;
    };
    std::vector<double> doubles{1.5, -2, 1e300};
    std::array<short, 3> shorts{1, 2, 3};
    int plain[] = {4, 5};
    CHECK(round_trip<Point>(postmaster, Point(me, 0.25)) == Point(previous_rank, 0.25));
    CHECK_EQUAL(round_trip<Wide>(postmaster, Wide{9}).value, 9);
    CHECK(round_trip<std::vector<double>>(postmaster, doubles) == doubles);
    CHECK(round_trip<std::vector<double>>(postmaster, std::vector<double>()).empty());
    CHECK(round_trip<double>(postmaster, pst::Span(doubles.data() + 1, 1)) == -2);
    CHECK(round_trip<decltype(shorts)>(postmaster, shorts) == shorts);
    CHECK(round_trip<std::vector<int>>(postmaster, plain) == std::vector<int>({4, 5}));
    CHECK(round_trip<std::string>(postmaster, std::string("a\0b", 3)) == std::string("a\0b", 3));
    CHECK(round_trip<std::string>(postmaster, std::string_view("view")) == "view");
    CHECK(round_trip<std::string>(postmaster, "literal") == "literal");
}

static int plain_calls;
static void plain_function(int value) noexcept { plain_calls += value; }

static void a_handler_gets_what_its_parameters_ask_for(Context &context) {
    Postmaster postmaster(context);
    std::string log;
    postmaster.exchange();
    postmaster.on_message(0, [&] { log += "none "; });
    postmaster.on_message(1, [&](std::string_view text, const Message &message) {
        CHECK(static_cast<const void *>(text.data()) == message.bytes().data());
        CHECK_EQUAL(message.source(), previous_rank);
        CHECK_EQUAL(message.handler(), 1);
        CHECK(message.target() == UINT64_MAX && message.kind() == pst::Kind::send);
        CHECK_EQUAL(message.step(), 1);
        CHECK_EQUAL(message.lane(), 0);
        log += text;
    });
    postmaster.on_message(2, [&](const auto &message) { log += std::to_string(message.target()); });
    postmaster.on_message(
        3, [&, own = std::make_unique<int>(0)](pst::Span<const int> items) mutable {
            log += " " + std::to_string(*own = std::accumulate(items.begin(), items.end(), *own));
        });
    postmaster.on_message(4, plain_function);
    postmaster.on_default_message(
        [&](Message message) { log += " ?" + std::to_string(message.handler()); });

    postmaster.send(next_rank, 0, 0);
    postmaster.send(next_rank, 1, UINT64_MAX, "text ");
    postmaster.send(next_rank, 2, 42);
    pst::Span<int> room = postmaster.reserve<int>(next_rank, 3, 0, 4);
    std::iota(room.begin(), room.end(), 1);
    postmaster.multicast({next_rank}, 3, 0, 5);
    postmaster.send(pst::all_ranks, 4, 0, 2);
    postmaster.send(next_rank, 77, 0);
    postmaster.exchange();
    CHECK(log == "none text 42 10 15 ?77");
    CHECK_EQUAL(plain_calls, 2 * ranks);
}

static void the_first_exception_is_rethrown_once_the_step_is_delivered(Context &context) {
    Postmaster postmaster(context);
    int calls = 0;
    postmaster.on_message(1, [&](int number) {
        ++calls;
        if (number != 0) throw Mishap{number};
    });
    for (int number : {0, 7, 8, 0}) postmaster.send(next_rank, 1, 0, number);
    CHECK_EQUAL(THROWN(Mishap, postmaster.exchange()).number, 7);
    CHECK_EQUAL(calls, 4);
    postmaster.exchange();

    postmaster.send(next_rank, 1, 0, 9);
    postmaster.exchange_begin();
    while (!postmaster.exchange_test()) std::this_thread::yield();
    CHECK_EQUAL(THROWN(Mishap, postmaster.exchange_end()).number, 9);
}

static void an_exception_is_a_status_to_a_c_caller(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_message(1, [] { throw std::runtime_error("out of cheese"); });
    postmaster.send(next_rank, 1, 0);
    CHECK_STATUS(pst_exchange(postmaster.handle()), PST_ERROR_HANDLER, "out of cheese");
    postmaster.exchange();
}

static void a_payload_of_the_wrong_size_is_never_read(Context &context) {
    Postmaster postmaster(context);
    postmaster.on_message(1, [](double) { CHECK_FAIL("a double was made of 4 bytes"); });
    postmaster.on_message(2, [](std::vector<int>) { CHECK_FAIL("ints were made of 5 bytes"); });
    postmaster.send(next_rank, 1, 0, 1.0f);
    CHECK_THROWS(PST_ERROR_HANDLER, "4 bytes is read as a type that needs 8",
                 postmaster.exchange());
    postmaster.send(next_rank, 2, 0, "12345");
    CHECK_THROWS(PST_ERROR_HANDLER, "needs a multiple of 4", postmaster.exchange());
}

static void a_refused_call_throws_and_loses_nothing(Context &context) {
    Postmaster postmaster(context);
    int sum = 0;
    postmaster.on_message(1, [&](int value) { sum += value; });
    postmaster.send(next_rank, 1, 0, 1);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "pst_send: rank 99", postmaster.send(99, 1, 0, 10));
    // Times 8, this count would wrap around to 8 bytes.
    THROWN(pst::Error, postmaster.reserve<double>(next_rank, 1, 0, SIZE_MAX / 8 + 2));
    postmaster.send(next_rank, 1, 0, 100);
    postmaster.exchange();
    CHECK_EQUAL(sum, 101);
}

static void a_handler_may_throw_or_go_anywhere_in_a_run_of_like_messages(Context &context) {
    Postmaster postmaster(context);
    for (int place = 0; place < 12; ++place) {
        auto seen = std::make_shared<std::vector<int>>();
        postmaster.on_message(1, [&postmaster, &outer = seen, seen, place](int i) {
            if (i == place) postmaster.on_message(1, [&outer](int n) { outer->push_back(-n); });
            seen->push_back(i);
            if (i == place - 6) throw std::range_error("in a run");
        });
        std::vector<int> expected;
        for (int i = 0; i < 12; ++i) {
            postmaster.send(next_rank, 1, 0, i);
            expected.push_back(i <= place ? i : -i);
        }
        bool threw = false;
        try {
            postmaster.exchange();
        } catch (const std::range_error &) {
            threw = true;
        }
        CHECK(*seen == expected && threw == (place >= 6));
        CHECK_EQUAL(seen.use_count(), 1);
    }
}

static void a_handler_may_replace_itself(Context &context) {
    Postmaster postmaster(context);
    auto captured = std::make_shared<int>(0);
    postmaster.on_message(1, [&postmaster, &outer = captured, captured] {
        postmaster.on_message(1, [&outer] { *outer += 10; });
        CHECK_EQUAL(outer.use_count(), 2);
        *captured += 1;
    });
    postmaster.send(me, 1, 0);
    postmaster.send(me, 1, 0);
    postmaster.exchange();
    CHECK_EQUAL(*captured, 11);

    postmaster.on_message(2, [&] {
        for (int i = 0; i < 3; ++i) postmaster.on_message(1, [captured] {});
        CHECK_EQUAL(captured.use_count(), 2);
    });
    postmaster.on_message(3, [&postmaster, &outer = captured, captured] {
        postmaster.on_message(3, nullptr);
        CHECK_EQUAL(outer.use_count(), 3);
    });
    postmaster.send(me, 3, 0);
    postmaster.on_message(1, [captured] {});
    postmaster.send(me, 2, 0);
    CHECK_OK(pst_exchange(postmaster.handle()));
    CHECK_EQUAL(captured.use_count(), 2);
    postmaster.on_message(1, nullptr);
    CHECK_EQUAL(captured.use_count(), 1);
    postmaster.send(me, 1, 0);
    CHECK_THROWS(PST_ERROR_HANDLER, "handler 1", postmaster.exchange());
}

static void threads_fill_lanes_and_streams(Context &context) {
    Postmaster postmaster(context);
    pst::Stream<Point> stream = postmaster.stream<Point>(3);
    std::vector<int> log;
    postmaster.on_message(1, [&](const Message &message, int value) {
        log.push_back(10 * static_cast<int>(message.lane()) + value);
    });
    auto fill = [&](std::uint32_t index) {
        pst::Lane lane = postmaster.lane(index);
        lane.send(next_rank, 1, 0, 1);
        lane.reserve<int>(next_rank, 1, 0, 1)[0] = 2;
        lane.multicast(std::vector{next_rank}, 1, 0, 3);
        pst::Writer<Point> writer = stream.writer(lane, pst::all_ranks);
        for (int i = 0; i < 5000; ++i) writer.push({i, 1.0 * me});
        writer.push_array(std::vector<Point>{{5000, 1.0 * me}, {5001, 1.0 * me}});
        writer.reserve(1)[0] = {5002, 1.0 * me};
    };
    std::thread other(fill, 2);
    fill(1);
    other.join();
    postmaster.exchange();

    CHECK(log == std::vector<int>({11, 12, 13, 21, 22, 23}));
    int place = 0;
    for (pst::Batch<Point> batch : stream.read()) {
        CHECK_EQUAL(batch.source(), place / 2);
        CHECK_EQUAL(batch.lane(), 1 + place++ % 2);
        int count = 0;
        for (const Point &point : batch) CHECK(point == Point(count++, batch.source()));
        CHECK_EQUAL(count, 5003);
    }
    CHECK_EQUAL(place, 2 * ranks);
    postmaster.exchange();
    CHECK(stream.read().empty());
}

static void reductions_take_their_kind_from_the_type(Context &context) {
    Postmaster postmaster(context);
    postmaster.reduce(0, pst::Op::min, me - 0.5);
    postmaster.reduce(1, pst::Op::max, me + (1LL << 60));
    postmaster.reduce(2, pst::Op::sum, std::size_t{2});
    postmaster.reduce(3, pst::Op::bit_or, 1 << me);
    postmaster.exchange();
    CHECK(postmaster.reduced<double>(0) == -0.5);
    CHECK_EQUAL(postmaster.reduced<std::int64_t>(1), ranks - 1 + (1LL << 60));
    CHECK_EQUAL(postmaster.reduced<int>(2), 2 * ranks);
    CHECK_EQUAL(postmaster.reduced<int>(3), (1 << ranks) - 1);
}

static void quiescing_and_the_postmasters_state(Context &context) {
    Postmaster postmaster(context);
    postmaster.declare_neighbors({next_rank});
    CHECK(ranks == 1 || postmaster.exchange_name() == "neighbors");
    postmaster.set_buffer_size(1 << 16);
    CHECK_EQUAL(postmaster.buffer_size(), 1 << 16);
    postmaster.on_message(1, [&](int left) {
        if (left > 0) postmaster.send(next_rank, 1, 0, left - 1);
    });
    std::uint64_t first = postmaster.step();
    postmaster.send(next_rank, 1, 0, 4);
    CHECK_EQUAL(postmaster.quiesce(), 6);
    CHECK_EQUAL(postmaster.step(), first + 6);
    CHECK_EQUAL(postmaster.counters().messages_received, 5);
    CHECK_EQUAL(postmaster.counters().bytes_sent, 5 * sizeof(int));
    CHECK(postmaster.waited_for(previous_rank) <= postmaster.counters().wait_seconds + 1e-6);
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(every_kind_of_payload_arrives_as_it_was_sent, context);
    RUN(a_handler_gets_what_its_parameters_ask_for, context);
    RUN(the_first_exception_is_rethrown_once_the_step_is_delivered, context);
    RUN(an_exception_is_a_status_to_a_c_caller, context);
    RUN(a_payload_of_the_wrong_size_is_never_read, context);
    RUN(a_refused_call_throws_and_loses_nothing, context);
    RUN(a_handler_may_throw_or_go_anywhere_in_a_run_of_like_messages, context);
    RUN(a_handler_may_replace_itself, context);
    RUN(threads_fill_lanes_and_streams, context);
    RUN(reductions_take_their_kind_from_the_type, context);
    RUN(quiescing_and_the_postmasters_state, context);
    context.close();
    MPI_Finalize();
}
