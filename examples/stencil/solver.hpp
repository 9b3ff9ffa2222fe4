// Implicit steps of the heat equation: each solves (1 - c L) u' = u by conjugate gradients, where L
// is the 7-point Laplacian and the walls are held at 0.
//
// A Network has `begin(field)` and `end()` for the halo, and `total(partial, x, y, count)` for a dot
// product. With `adds_locally`, the loops here work out this rank's partial sum on their way.
#ifndef EXAMPLES_STENCIL_SOLVER_HPP
#define EXAMPLES_STENCIL_SOLVER_HPP

#include "block.hpp"

#include <stdexcept>

namespace stencil {

struct Problem {
    Triple cells{24, 24, 24};
    int steps = 200;
    double diffusion = 2, tolerance = 1e-10;
};

struct Solution {
    std::int64_t iterations;
    double norm; // the sum of the squares of all temperatures
};

template <class Network> class Solver {
  public:
    Solver(const Problem &problem, const Block &block, Network &network)
        : problem_(problem), block_(block), network_(network) {}

    Solution run() {
        std::int64_t iterations = 0;
        for (int step = 0; step < problem_.steps; ++step) iterations += solve();
        double partial = 0;
        for (std::int64_t i = first_; i < end_; ++i) partial += u_[index(i)] * u_[index(i)];
        return {iterations, total(partial, u_, u_)};
    }

  private:
    static std::size_t index(std::int64_t i) { return static_cast<std::size_t>(i); }

    /// Heats the grid, and replaces `u_` with the next step's. Returns the iterations.
    int solve() {
        for (std::size_t i = 0; i < u_.size(); ++i) r_[i] = p_[i] = u_[i] + heating_[i], u_[i] = 0;
        double rr = reduce_residual(0), alpha = 0;
        const double enough = rr * problem_.tolerance * problem_.tolerance;
        for (int iteration = 0; iteration < most_iterations; ++iteration) {
            // The last direction's share of the solution is work to do while the halo travels.
            network_.begin(p_);
            advance(alpha, last_p_);
            network_.end();
            alpha = rr / apply_operator();
            const double next_rr = reduce_residual(alpha);
            if (next_rr <= enough) return advance(alpha, p_), iteration + 1;
            p_.swap(last_p_);
            turn(next_rr / rr);
            rr = next_rr;
        }
        throw std::runtime_error("the solver does not converge; give a larger --tolerance");
    }

    /// q = (1 - c L) p. Returns p . q. One long loop, which writes 0 in the ghosts on its way.
    double apply_operator() {
        const double *p = p_.data(), *own = own_.data(), c = problem_.diffusion, centre = 1 + 6 * c;
        const std::int64_t plane = block_.strides()[0], row = block_.strides()[1];
        double *q = q_.data();
        const double partial = sweep([=](std::int64_t i) {
            const double around =
                (p[i - 1] + p[i + 1]) + (p[i - row] + p[i + row]) + (p[i - plane] + p[i + plane]);
            return p[i] * (q[i] = own[i] * (centre * p[i] - c * around));
        });
        return total(partial, p_, q_);
    }

    /// r -= alpha q. Returns r . r.
    double reduce_residual(double alpha) {
        const double *q = q_.data();
        double *r = r_.data();
        const double partial = sweep([=](std::int64_t i) {
            r[i] -= alpha * q[i];
            return r[i] * r[i];
        });
        return total(partial, r_, r_);
    }

    /// u += alpha direction, but for the ghosts.
    void advance(double alpha, const Field &direction) {
        const double *p = direction.data(), *own = own_.data();
        double *u = u_.data();
        sweep([=](std::int64_t i) { return u[i] += alpha * own[i] * p[i], 0.0; });
    }

    /// p = r + beta (the last p).
    void turn(double beta) {
        const double *r = r_.data(), *last = last_p_.data();
        double *p = p_.data();
        sweep([=](std::int64_t i) { return p[i] = r[i] + beta * last[i], 0.0; });
    }

    /// Runs `cell` over the block. Returns the sum of its results, if the network wants that.
    template <class Cell> double sweep(Cell cell) const {
        // Several sums, so that no addition waits for the one before it.
        constexpr std::int64_t width = 8;
        double sums[width] = {}, sum = 0;
        std::int64_t i = first_;
        for (const std::int64_t end = end_; i + width <= end; i += width) {
#pragma omp simd
            for (std::int64_t lane = 0; lane < width; ++lane) sums[lane] += cell(i + lane);
        }
        for (; i < end_; ++i) sum += cell(i);
        for (double part : sums) sum += part;
        return Network::adds_locally ? sum : 0;
    }

    double total(double partial, const Field &x, const Field &y) {
        return network_.total(partial, x.data() + first_, y.data() + first_, index(end_ - first_));
    }

    static constexpr int most_iterations = 100000;

    const Problem &problem_;
    const Block &block_;
    Network &network_;
    const std::int64_t first_ = block_.first(), end_ = block_.end();
    const Field own_ = block_.field([](std::int64_t) { return 1.0; });
    const Field heating_ = block_.field([](std::int64_t cell) {
        return static_cast<double>((cell % 1009 + 1) * (cell % 997 + 1) * 7919 % 1013 + 1) / 1013;
    });
    Field u_ = Field(block_.length()), r_ = u_, q_ = u_, p_ = u_, last_p_ = u_;
};

} // namespace stencil

#endif
