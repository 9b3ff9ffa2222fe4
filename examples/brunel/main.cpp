// Brunel's balanced network, on any number of ranks and threads.
//
// Each thread owns a group of neurons and a lane, and pushes its spikes into a stream that goes to
// all ranks. Time moves in epochs of under half the synaptic delay, so the spikes of one epoch can
// travel while the next is computed, and still be in time for the one after.
#include "../common/blocks.hpp"
#include "../common/program.hpp"
#include "network.hpp"
#include "record.hpp"

#include <cerrno>
#include <cinttypes>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace brunel {
namespace {

constexpr std::uint32_t epoch_steps = delay_steps / 2;

struct Options {
    Parameters parameters;
    double time_ms = 2000;
    int threads = 0;
    std::string raster = "brunel.svg", settings;
};

/// OMP_NUM_THREADS if it is set, or else this rank's share of its host's cores. Collective.
int default_threads() {
    int threads = 1;
#ifdef _OPENMP
    MPI_Comm host;
    int ranks_on_host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &ranks_on_host);
    MPI_Comm_free(&host);
    int share = static_cast<int>(std::thread::hardware_concurrency()) / ranks_on_host;
    threads = omp_get_max_threads();
    if (!std::getenv("OMP_NUM_THREADS")) threads = std::clamp(share, 1, threads);
#endif
    return threads;
}

/// Calls `work(lane)` for every lane at once, or without OpenMP in turn. Lane 0 runs on this
/// thread, which is the one that may call MPI.
template <class Work> void for_each_lane(int lanes, Work work) {
    std::vector<std::exception_ptr> thrown(static_cast<std::size_t>(lanes));
#ifdef _OPENMP
#pragma omp parallel for num_threads(lanes) schedule(static, 1)
#endif
    for (std::size_t lane = 0; lane < thrown.size(); ++lane) {
        try {
            work(static_cast<std::uint32_t>(lane));
        } catch (...) {
            thrown[lane] = std::current_exception(); // none may leave a parallel region
        }
    }
    for (const std::exception_ptr &exception : thrown)
        if (exception) std::rethrow_exception(exception);
}

class Simulation {
  public:
    Simulation(pst::Context &context, const Parameters &parameters, int threads)
        : postmaster_(context), stream_(postmaster_.stream<Spike>(0)), ranks_(context.size()),
          threads_(threads), workers_(static_cast<std::size_t>(threads)) {
        example::Blocks by_rank{neurons, context.size()};
        example::Blocks by_thread{by_rank.count(context.rank()), threads};
        for_each_lane(threads, [&](std::uint32_t lane) {
            int thread = static_cast<int>(lane);
            std::uint32_t first = by_rank.first(context.rank()) + by_thread.first(thread);
            workers_[lane].emplace(Worker{Group(parameters, first, by_thread.count(thread)),
                                          stream_.writer(postmaster_.lane(lane), pst::all_ranks)});
        });
    }

    std::string exchange_name() const { return postmaster_.exchange_name(); }

    /// Every rank records the whole network's spikes, as it received them.
    Record run(std::uint32_t steps, bool show_progress) {
        Record record(steps);
        double start = MPI_Wtime();
        postmaster_.exchange_begin(); // empty: each epoch below finds an exchange in flight
        for (std::uint32_t first = 0; first < steps; first += epoch_steps) {
            std::uint32_t end = std::min(first + epoch_steps, steps);
            for_each_lane(threads_, [&](std::uint32_t lane) { run_epoch(lane, first, end); });
            end_exchange(record);
            timed([&] { postmaster_.exchange_begin(); });
            if (show_progress && tenths(first, steps) != tenths(end, steps)) {
                std::printf("%5d%% %9.1f ms simulated in %.2f s\n", 10 * tenths(end, steps),
                            end * step_ms, MPI_Wtime() - start);
                std::fflush(stdout);
            }
        }
        end_exchange(record);
        seconds_ = MPI_Wtime() - start;
        return record;
    }

    /// Checks that all ranks received the same spikes, and prints the results. Collective.
    void summarize(const Record &record, bool print) {
        enum Slot { least_checksum, most_checksum, exchanging, running };
        const auto checksum = static_cast<std::int64_t>(record.checksum());
        postmaster_.reduce(least_checksum, pst::Op::min, checksum);
        postmaster_.reduce(most_checksum, pst::Op::max, checksum);
        postmaster_.reduce(exchanging, pst::Op::sum, exchange_seconds_);
        postmaster_.reduce(running, pst::Op::sum, seconds_);
        postmaster_.exchange();
        if (postmaster_.reduced<std::int64_t>(least_checksum) !=
            postmaster_.reduced<std::int64_t>(most_checksum))
            throw std::runtime_error("the ranks received different spikes");
        if (!print) return;
        double seconds = postmaster_.reduced<double>(running);
        std::printf("spikes: %" PRIu64 "\n", record.spikes());
        std::printf("mean rate: %.2f Hz\n", record.mean_rate_hz());
        std::printf("checksum: %016" PRIx64 "\n", record.checksum());
        std::printf("time exchanging: %.1f%% of %.2f s, waiting for slower ranks included\n",
                    100 * postmaster_.reduced<double>(exchanging) / seconds, seconds / ranks_);
    }

  private:
    struct Worker {
        Group group;
        pst::Writer<Spike> writer;
    };

    static int tenths(std::uint64_t done, std::uint64_t all) { return static_cast<int>(10 * done / all); }

    template <class Call> void timed(Call call) {
        double start = MPI_Wtime();
        call();
        exchange_seconds_ += MPI_Wtime() - start;
    }

    /// Reads the spikes of two epochs ago in place, while those of the last one are in flight.
    void run_epoch(std::uint32_t lane, std::uint32_t first, std::uint32_t end) {
        auto &[group, writer] = *workers_[lane];
        for (pst::Batch<Spike> batch : stream_.read())
            for (Spike spike : batch) group.receive(spike);
        bool arrived = lane != 0;
        for (std::uint32_t step = first; step < end; ++step) {
            writer.push_array(group.advance(step));
            if (!arrived) timed([&] { arrived = postmaster_.exchange_test(); }); // keeps MPI moving
        }
    }

    void end_exchange(Record &record) {
        timed([&] { postmaster_.exchange_end(); });
        for (pst::Batch<Spike> batch : stream_.read())
            for (Spike spike : batch) record.add(spike);
    }

    pst::Postmaster postmaster_;
    pst::Stream<Spike> stream_;
    int ranks_, threads_;
    std::vector<std::optional<Worker>> workers_; // each made by its thread, in memory near it
    double seconds_ = 0, exchange_seconds_ = 0;
};

std::string cannot_write(const std::string &path) {
    return "cannot write the raster plot to \"" + path + "\": " + std::strerror(errno) +
           "; give --raster another file, or none";
}

int simulate(const Options &options) {
    int threads = options.threads ? options.threads : default_threads();
    pst::Context context(MPI_COMM_WORLD, options.settings);
    bool leads = context.rank() == 0, draws = leads && options.raster != "none";

    std::ofstream raster; // opened now, so that a bad path does not waste the run
    if (draws) raster.open(options.raster);
    example::share_complaint(draws && !raster ? cannot_write(options.raster) : "");

    Simulation simulation(context, options.parameters, threads);
    if (leads)
        std::printf("Brunel's network: %" PRIu32 " neurons for %g ms; ranks %d, lanes %d, exchange %s\n",
                    neurons, options.time_ms, context.size(), threads, simulation.exchange_name().c_str());
    auto steps = static_cast<std::uint32_t>(std::lround(options.time_ms / step_ms));
    Record record = simulation.run(steps, leads);
    simulation.summarize(record, leads);
    if (!draws) return 0;

    record.draw(raster);
    raster.close();
    if (raster) std::printf("raster plot: %s\n", options.raster.c_str());
    else std::fprintf(stderr, "brunel: %s\n", cannot_write(options.raster).c_str());
    return raster ? 0 : 1;
}

} // namespace
} // namespace brunel

int main(int argc, char **argv) {
    brunel::Options options;
    example::Program program(
        "brunel", "Simulates Brunel's balanced network (J. Comput. Neurosci. 8:183, 2000, model A):\n"
                  "12,500 integrate-and-fire neurons with 1,250 inputs each. With the defaults, the\n"
                  "published mean rate is 37.7 Hz. The spikes do not depend on ranks or threads.");
    program.number("--time", "MS", options.time_ms, brunel::step_ms, 1e8, "simulated time");
    program.number("--threads", "N", options.threads, 0, 1024,
                   "in each rank; 0: OMP_NUM_THREADS, or a share of the cores");
    program.number("--inhibition", "G", options.parameters.inhibition, 0, 100,
                   "strength of inhibition relative to excitation");
    program.number("--drive", "X", options.parameters.drive, 0, 100,
                   "external rate relative to the threshold rate");
    program.number("--seed", "N", options.parameters.seed, 0, UINT32_MAX, "for the wiring and the drive");
    program.text("--raster", "FILE", options.raster, "where to write the plot, as SVG, or none");
    program.text("--settings", "TEXT", options.settings, "for Postillion, such as \"transport=mpi\"");
    return program.run(argc, argv, [&] { return brunel::simulate(options); });
}
