// What the tests of postillion.hpp share.
#ifndef POSTILLION_TESTS_CXX_CASES_HPP
#define POSTILLION_TESTS_CXX_CASES_HPP

#include <postillion.hpp>

#include "check.h"

inline int me, ranks, next_rank, previous_rank;

inline void start_mpi(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next_rank = (me + 1) % ranks;
    previous_rank = (me + ranks - 1) % ranks;
}

#define RUN(name, ...)                                                                             \
    try {                                                                                          \
        check_case = #name;                                                                        \
        name(__VA_ARGS__);                                                                         \
    } catch (const std::exception &error) {                                                        \
        CHECK_FAIL("it threw: %s", error.what());                                                  \
    }

/// The exception that `call` throws, which must be of this type.
template <class Exception, class Call> Exception thrown_by(const char *file, int line, Call call) {
    try {
        call();
    } catch (const Exception &exception) {
        return exception;
    } catch (const std::exception &other) {
        check_fail(file, line, "the wrong exception was thrown: %s", other.what());
    }
    check_fail(file, line, "nothing was thrown");
}

#define THROWN(Exception, ...) thrown_by<Exception>(__FILE__, __LINE__, [&] { __VA_ARGS__; })

/// The statement throws a pst::Error with this status, whose text holds `part`.
#define CHECK_THROWS(expected, part, ...)                                                          \
    do {                                                                                           \
        pst::Error error = THROWN(pst::Error, __VA_ARGS__);                                        \
        CHECK_CONTAINS(error.what(), part);                                                        \
        CHECK_EQUAL(error.status(), expected);                                                     \
    } while (0)

/// An exception that the library knows nothing about.
struct Mishap {
    int number;
};

/// Has no default constructor.
struct Point {
    Point(int x, double y) : x(x), y(y) {}
    bool operator==(const Point &other) const { return x == other.x && y == other.y; }

    int x;
    double y;
};

template <class Items> auto to_vector(const Items &items) {
    return std::vector(items.begin(), items.end());
}

#endif
