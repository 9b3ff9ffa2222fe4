// postillion.hpp against the same work written with the C calls. A ratio of 1 means no cost.
// BENCH: 2 shm
#include <postillion.hpp>

#include "harness.h"

namespace {

/// Nothing but noise and code placement should part the two.
constexpr double target = 0.95;

enum Handler : std::uint32_t { c_handler, cxx_handler };

int add_in_c(void *sum, const pst_message *message) {
    std::uint64_t value;
    if (message->size != sizeof value) return 1;
    memcpy(&value, message->data, sizeof value);
    *static_cast<std::uint64_t *>(sum) += value;
    return 0;
}

int answer_in_c(void *, const pst_message *message, pst_reply *reply) {
    std::uint64_t value = message->target + 1;
    return pst_reply_append(reply, &value, sizeof value);
}

/// Both variants of a row use one postmaster, and so the same buffers.
struct Fixture {
    explicit Fixture(pst::Context &context) : postmaster(context), peer(1 - context.rank()) {
        pst::check(pst_on_message(postmaster.handle(), c_handler, add_in_c, &sum));
        pst::check(pst_on_get(postmaster.handle(), c_handler, answer_in_c, nullptr));
        postmaster.on_message(cxx_handler, [this](std::uint64_t value) { sum += value; });
        postmaster.on_get(cxx_handler,
                          [](const pst::Message &message) { return message.target() + 1; });
    }

    pst::Postmaster postmaster;
    int peer;
    std::uint64_t sum = 0;
};

/// Times `iterate()`, each call of which must add `added` to the fixture's sum.
template <class Iterate> struct Work {
    Fixture &fixture;
    std::uint64_t added;
    Iterate iterate;

    static double run(void *state, long iterations) {
        Work &work = *static_cast<Work *>(state);
        Iterate iterate = work.iterate;
        work.fixture.sum = 0;
        double start = MPI_Wtime();
        for (long i = 0; i < iterations; ++i) iterate();
        work.fixture.postmaster.fence();
        double seconds = MPI_Wtime() - start;
        BENCH_REQUIRE(work.fixture.sum == work.added * static_cast<std::uint64_t>(iterations));
        return seconds;
    }
};

template <class C, class Cxx>
void row(const std::string &name, Fixture &fixture, std::uint64_t added, C in_c, Cxx in_cxx) {
    Work<C> c{fixture, added, in_c};
    Work<Cxx> cxx{fixture, added, in_cxx};
    bench_variant variants[] = {{"C", BENCH_BASELINE, c.run, &c},
                                {"C++", BENCH_POSTILLION, cxx.run, &cxx}};
    bench_row(("cxx/" + name).c_str(), target, variants, 2);
}

std::uint64_t sum_below(std::uint64_t n) { return n * (n - 1) / 2; }

void steps(Fixture &f, std::uint64_t n) {
    row(
        "step of " + std::to_string(n), f, sum_below(n),
        [handle = f.postmaster.handle(), peer = f.peer, n] {
            for (std::uint64_t i = 0; i < n; ++i) {
                std::uint64_t value = i;
                BENCH_OK(pst_send(handle, peer, c_handler, i, &value, sizeof value));
            }
            BENCH_OK(pst_exchange(handle));
        },
        [&postmaster = f.postmaster, peer = f.peer, n] {
            for (std::uint64_t i = 0; i < n; ++i)
                postmaster.send(peer, cxx_handler, i, std::uint64_t{i});
            postmaster.exchange();
        });
}

void streams(Fixture &f, std::uint64_t n) {
    auto stream = f.postmaster.stream<std::uint64_t>(0);
    auto writer = stream.writer(f.postmaster.lane(0), f.peer);
    row(
        "stream of " + std::to_string(n), f, sum_below(n),
        [&f, stream = stream.handle(), writer = writer.handle(), n] {
            const pst_batch *batches;
            std::size_t count;
            std::uint64_t sum = 0;
            for (std::uint64_t i = 0; i < n; ++i) {
                std::uint64_t item = i;
                BENCH_OK(pst_push(writer, &item, sizeof item));
            }
            BENCH_OK(pst_exchange(f.postmaster.handle()));
            BENCH_OK(pst_stream_read(stream, &batches, &count));
            for (std::size_t b = 0; b < count; ++b)
                for (std::size_t i = 0; i < batches[b].count; ++i)
                    sum += static_cast<const std::uint64_t *>(batches[b].items)[i];
            f.sum += sum;
        },
        [&f, stream, writer, n]() mutable {
            std::uint64_t sum = 0;
            for (std::uint64_t i = 0; i < n; ++i) writer.push(i);
            f.postmaster.exchange();
            for (pst::Batch<std::uint64_t> batch : stream.read())
                for (std::uint64_t item : batch) sum += item;
            f.sum += sum;
        });
}

void requests(Fixture &f) {
    row(
        "set", f, 3,
        [&f] {
            std::uint64_t value = 3;
            BENCH_OK(pst_set(f.postmaster.handle(), f.peer, c_handler, 0, &value, sizeof value));
        },
        [&f] { f.postmaster.set(f.peer, cxx_handler, 0, std::uint64_t{3}); });
    row(
        "get", f, 7,
        [&f] {
            std::uint64_t value;
            std::size_t size;
            BENCH_OK(pst_get(f.postmaster.handle(), f.peer, c_handler, 6, nullptr, 0, &value,
                             sizeof value, &size));
            f.sum += value;
        },
        [&f] { f.sum += f.postmaster.get<std::uint64_t>(f.peer, cxx_handler, 6); });
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    {
        pst::Context context(MPI_COMM_WORLD);
        Fixture fixture(context);
        steps(fixture, 0);
        steps(fixture, 1024);
        streams(fixture, 1024);
        requests(fixture);
    }
    MPI_Finalize();
}
