// postillion.hpp: a value arrives as itself, or is refused.
// RUN: ranks=1
#include "cases.hpp"

using pst::Context;
using pst::Postmaster;
using Doubles = std::vector<double>;

/// Every `stride`th number, with the accessors that a vector has too.
struct Strided {
    struct Iterator {
        double *at;
        std::size_t stride;
        double &operator*() const { return *at; }
        Iterator &operator++() { return at += stride, *this; }
        bool operator!=(Iterator other) const { return at != other.at; }
    };

    double *data() const { return first; }
    std::size_t size() const { return 3; }
    Iterator begin() const { return {first, stride}; }
    Iterator end() const { return {first + 3 * stride, stride}; }

    double *first;
    std::size_t stride;
};

/// Has the accessors of an owner and no iterators, whether or not it holds its numbers.
template <class Storage> struct Triple {
    double *data() { return &numbers[0]; }
    const double *data() const { return &numbers[0]; }
    std::size_t size() const { return 3; }
    Storage numbers;
};

struct Spike {
    Spike(int cell = 0) : cell(cell) {}
    Spike(const Spike &other) : cell(other.cell) {}
    Spike &operator=(const Spike &) = default;
    int cell;
};
template <> inline constexpr bool pst::copy_as_bytes<Spike> = true;

struct Cookie {
    void *address;
};
template <> inline constexpr bool pst::copy_as_bytes<Cookie> = false;

template <class... Ts> constexpr bool all_travel = (pst::copy_as_bytes<Ts> && ...);
template <class... Ts> constexpr bool none_travels = !(pst::copy_as_bytes<Ts> || ...);
static_assert(all_travel<int, Point, std::optional<int>, std::variant<int, Point>, const Spike, Spike[2],
                         std::array<Spike, 2>, std::chrono::seconds, Triple<double[3]>, pst::Op>);
static_assert(none_travels<int *, void (Point::*)(), int *[2], std::array<const char *, 2>, Cookie[2],
                           std::reference_wrapper<int>, Doubles::iterator, std::string_view, Strided,
                           std::optional<std::string_view>, std::optional<Doubles::iterator>,
                           std::variant<int, const char *>, std::array<pst::Bytes, 2>, std::error_code,
                           std::initializer_list<int>, std::type_index,
                           std::back_insert_iterator<Doubles>, std::tuple<int &>>);

/// Checks that each call which carries a value brings it as `expected`.
template <class Read, class Sent>
static void check_arrives(Postmaster &postmaster, const Sent &sent, const Read &expected) {
    int arrived = 0;
    postmaster.on_message(1, [&](Read value) { arrived += value == expected; });
    postmaster.on_get(1, [&](Read value, pst::Reply &reply) {
        arrived += value == expected;
        reply.append(sent);
    });
    postmaster.send(0, 1, 0, sent);
    postmaster.lane(1).send(0, 1, 0, sent);
    postmaster.multicast({0}, 1, 0, sent);
    postmaster.set(0, 1, 0, sent);
    CHECK(postmaster.get<Read>(0, 1, 0, sent) == expected);
    CHECK(postmaster.get_begin<Read>(0, 1, 0, sent).get() == expected);
    CHECK(postmaster.get_vec<Read>(0, 1, 0, sent)[0] == expected);
    postmaster.exchange();
    CHECK_EQUAL(arrived, 7);
}

static void a_view_with_a_stride_arrives_as_its_own_items(Context &context) {
    Postmaster postmaster(context);
    double matrix[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    Strided column{matrix, 3}, row{matrix + 3, 1};
    check_arrives(postmaster, column, Doubles{1, 4, 7});
    check_arrives(postmaster, row, Doubles{4, 5, 6});

    Doubles slice;
    postmaster.on_message(1, [&](Doubles items) { slice = items; });
    postmaster.set_vec(1, 0, column, {3});
    postmaster.fence();
    CHECK(slice == Doubles({1, 4, 7}));

    pst::Writer<double> writer = postmaster.stream<double>(0).writer(postmaster.lane(0), 0);
    CHECK_THROWS(PST_ERROR_ARGUMENT, "not consecutive", writer.push_array(column));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "not consecutive", pst::Channel::send(context, column, 3, 0, 0));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "not consecutive", pst::Channel::receive(context, column, 3, 0, 0));
    writer.push_array(row);
    postmaster.exchange();
    CHECK(to_vector(postmaster.stream<double>(0).read()[0]) == Doubles({4, 5, 6}));
}

static void an_address_is_followed_or_refused(Context &context) {
    Postmaster postmaster(context);
    double weight = 1.5, numbers[3] = {1, 2, 3};
    Doubles weights{0.5, 2};
    check_arrives(postmaster, std::cref(weight), 1.5);
    check_arrives(postmaster, std::ref(weights), weights);
    check_arrives(postmaster, Triple<double[3]>{{1, 2, 3}}, Doubles{1, 2, 3});
    CHECK_THROWS(PST_ERROR_ARGUMENT, "outside it", postmaster.send(0, 1, 0, Triple<double *>{numbers}));
}

static void a_char_array_is_never_cut(Context &context) {
    Postmaster postmaster(context);
    const char flags[4] = {1, 0, 0, 1}, last_unset[4] = {1, 1, 1, 0}, padded[8] = "text";
    check_arrives(postmaster, "two\nlines", std::string("two\nlines"));
    check_arrives(postmaster, "", std::string());
    check_arrives(postmaster, flags, std::vector<char>{1, 0, 0, 1});
    check_arrives(postmaster, pst::Span(last_unset), std::vector<char>{1, 1, 1, 0});
    check_arrives(postmaster, std::string_view(padded), std::string("text"));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "text or bytes", postmaster.send(0, 1, 0, last_unset));
    CHECK_THROWS(PST_ERROR_ARGUMENT, "text or bytes", postmaster.send(0, 1, 0, padded));
}

static void a_host_may_declare_its_type_safe_to_copy(Context &context) {
    Postmaster postmaster(context);
    int sum = 0;
    postmaster.on_message(1, [&](Spike spike) { sum += spike.cell; });
    postmaster.on_message(2, [&](std::vector<Spike> spikes) { sum += spikes.at(1).cell; });
    postmaster.send(0, 1, 0, Spike(1));
    postmaster.send(0, 2, 0, std::vector<Spike>{0, 20});
    pst::Stream<Spike> stream = postmaster.stream<Spike>(0);
    stream.writer(postmaster.lane(0), 0).push(300);
    postmaster.exchange();
    CHECK_EQUAL(sum + stream.read()[0][0].cell, 321);
}

static void a_reduction_keeps_its_numbers_or_throws(Context &context) {
    Postmaster postmaster(context);
    const std::uint64_t top = std::uint64_t{1} << 63;
    CHECK_THROWS(PST_ERROR_ARGUMENT, "9223372036854775808", postmaster.reduce(0, pst::Op::max, top));
    for (int twice = 0; twice < 2; ++twice) postmaster.reduce(0, pst::Op::sum, 2000000000);
    postmaster.reduce(1, pst::Op::min, -1);
    postmaster.reduce(2, pst::Op::bit_or, top);
    postmaster.reduce(3, pst::Op::max, 1e300);
    postmaster.reduce(4, pst::Op::max, 1e-300);
    postmaster.reduce(5, pst::Op::min, std::numeric_limits<float>::infinity());
    for (int thrice = 0; thrice < 3; ++thrice) postmaster.reduce(6, pst::Op::sum, top + 1);
    postmaster.exchange();
    CHECK(postmaster.reduced<std::uint64_t>(6) == top + 3);
    CHECK_THROWS(PST_ERROR_TRUNCATED, "std::uint64_t", postmaster.reduced<std::int64_t>(6));
    // The next step uses two slots the other way round, which says nothing about these results.
    postmaster.reduce(1, pst::Op::bit_or, top);
    postmaster.reduce(2, pst::Op::min, -1);
    CHECK_THROWS(PST_ERROR_TRUNCATED, "4000000000", postmaster.reduced<int>(0));
    CHECK_EQUAL(postmaster.reduced<unsigned>(0), 4000000000u);
    CHECK_THROWS(PST_ERROR_TRUNCATED, "-1", postmaster.reduced<std::size_t>(1));
    CHECK_THROWS(PST_ERROR_TRUNCATED, "-1", postmaster.reduced<bool>(1));
    CHECK(postmaster.reduced<std::uint64_t>(2) == top);
    CHECK_THROWS(PST_ERROR_TRUNCATED, "1e+300", postmaster.reduced<float>(3));
    CHECK_THROWS(PST_ERROR_TRUNCATED, "1e-300", postmaster.reduced<float>(4));
    CHECK(postmaster.reduced<float>(5) == std::numeric_limits<float>::infinity());
    postmaster.exchange();
    CHECK(postmaster.reduced<std::uint64_t>(1) == top);
    CHECK_THROWS(PST_ERROR_TRUNCATED, "-1", postmaster.reduced<std::uint64_t>(2));
}

int main(int argc, char **argv) {
    start_mpi(argc, argv);
    Context context(MPI_COMM_WORLD);
    RUN(a_view_with_a_stride_arrives_as_its_own_items, context);
    RUN(an_address_is_followed_or_refused, context);
    RUN(a_char_array_is_never_cut, context);
    RUN(a_host_may_declare_its_type_safe_to_copy, context);
    RUN(a_reduction_keeps_its_numbers_or_throws, context);
    context.close();
    MPI_Finalize();
}
