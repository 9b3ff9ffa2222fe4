// The solver's communication, on Postillion and on plain MPI.
#ifndef EXAMPLES_STENCIL_NETWORKS_HPP
#define EXAMPLES_STENCIL_NETWORKS_HPP

#include "block.hpp"

#include <postillion.hpp>

namespace stencil {

/// Its dot products are exact, so the solver takes the same path on any number of ranks.
class OnPostillion {
  public:
    static constexpr bool adds_locally = false;

    OnPostillion(pst::Context &context, const Block &block) : context_(context), halo_(context) {
        halo_.array<double>(block.length());
        for (const Side &side : block.sides()) {
            const auto layer = [&](std::int64_t first) {
                return pst::Region::strided(first, {side.counts[0], side.counts[1]},
                                            {side.strides[0], side.strides[1]});
            };
            halo_.send(side.neighbor, side.tag, layer(side.edge));
            halo_.receive(side.neighbor, side.tag ^ 1, layer(side.ghosts));
        }
    }

    void begin(Field &field) { halo_.begin(field); }
    void end() { halo_.end(); }

    double total(double, const double *x, const double *y, std::size_t count) {
        return context_.dot(pst::Span(x, count), pst::Span(y, count));
    }

  private:
    pst::Context &context_;
    pst::Halo halo_;
};

#if PST_HAS_MPI

/// Persistent requests on packed buffers, and MPI_Allreduce.
class OnMpi {
  public:
    static constexpr bool adds_locally = true;

    explicit OnMpi(const Block &block) : sides_(block.sides()), requests_(2 * sides_.size()) {
        for (std::size_t s = 0; s < sides_.size(); ++s) {
            const Side &side = sides_[s];
            const int count = static_cast<int>(side.counts[0] * side.counts[1]);
            MPI_Recv_init(in_.emplace_back(count).data(), count, MPI_DOUBLE, side.neighbor,
                          side.tag ^ 1, MPI_COMM_WORLD, &requests_[s]);
            MPI_Send_init(out_.emplace_back(count).data(), count, MPI_DOUBLE, side.neighbor, side.tag,
                          MPI_COMM_WORLD, &requests_[sides_.size() + s]);
        }
    }

    OnMpi(const OnMpi &) = delete;
    OnMpi &operator=(const OnMpi &) = delete;

    ~OnMpi() {
        for (MPI_Request &request : requests_) MPI_Request_free(&request);
    }

    void begin(Field &field) {
        field_ = field.data();
        MPI_Startall(static_cast<int>(sides_.size()), requests_.data());
        for (std::size_t s = 0; s < sides_.size(); ++s) {
            pair_up(sides_[s], field_ + sides_[s].edge, out_[s].data(),
                    [](double cell, double &packed) { packed = cell; });
            MPI_Start(&requests_[sides_.size() + s]);
        }
    }

    void end() {
        MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses_.data());
        for (std::size_t s = 0; s < sides_.size(); ++s)
            pair_up(sides_[s], field_ + sides_[s].ghosts, in_[s].data(),
                    [](double &cell, double packed) { cell = packed; });
    }

    double total(double partial, const double *, const double *, std::size_t) {
        double sum;
        MPI_Allreduce(&partial, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return sum;
    }

  private:
    template <class Move> static void pair_up(const Side &side, double *cells, double *packed, Move move) {
        const std::int64_t count = side.counts[1], stride = side.strides[1];
        for (std::int64_t row = 0; row < side.counts[0]; ++row, cells += side.strides[0], packed += count) {
            if (stride == 1) for (std::int64_t i = 0; i < count; ++i) move(cells[i], packed[i]);
            else for (std::int64_t i = 0; i < count; ++i) move(cells[i * stride], packed[i]);
        }
    }

    const std::vector<Side> &sides_;
    std::vector<MPI_Request> requests_; // the receives, then the sends
    std::array<MPI_Status, 12> statuses_{};
    std::vector<Field> in_{}, out_{};
    double *field_ = nullptr;
};

#endif

} // namespace stencil

#endif
