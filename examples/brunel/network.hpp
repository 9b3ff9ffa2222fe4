// Model A of N. Brunel, J. Comput. Neurosci. 8:183 (2000). Nothing here communicates.
#ifndef BRUNEL_NETWORK_HPP
#define BRUNEL_NETWORK_HPP

#include "../common/random.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace brunel {

// Neurons are numbered from 0, the excitatory ones first.
constexpr std::uint32_t excitatory = 10000, inhibitory = 2500, neurons = excitatory + inhibitory;
constexpr std::uint32_t excitatory_inputs = 1000, inhibitory_inputs = 250;
constexpr double weight_mv = 0.1, threshold_mv = 20, reset_mv = 10;
constexpr double tau_ms = 20, step_ms = 0.1;
constexpr std::uint32_t delay_steps = 15, refractory_steps = 20;

struct Parameters {
    double inhibition = 5; // the paper's g
    double drive = 2;      // the external rate, over the rate that just reaches threshold
    std::uint32_t seed = 1;
};

struct Spike {
    std::uint32_t neuron, step;
};

/// Draws from a Poisson distribution by looking up a uniform number in its cumulative table.
class Poisson {
  public:
    explicit Poisson(double mean);

    int operator()(std::uint64_t random) const {
        int count = guide_[random >> (64 - guide_bits)];
        while (random >> 32 >= cumulative_[static_cast<std::size_t>(count)]) ++count;
        return count;
    }

  private:
    static constexpr int guide_bits = 12;
    std::vector<std::uint64_t> cumulative_;            // in units of 2^-32
    std::array<std::uint8_t, 1 << guide_bits> guide_; // where to start, by the leading bits
};

/// Consecutive neurons with the synapses onto them: the work of one thread.
///
/// Each neuron has its own random numbers, and its inputs are counted in integers, so the spikes
/// are the same however the neurons are grouped and in whatever order spikes are received.
class Group {
  public:
    Group(const Parameters &parameters, std::uint32_t first, std::uint32_t count);

    /// Takes any neuron's spike, after its step and before `delay_steps` more have passed.
    void receive(Spike spike);

    /// Computes one step, and returns its spikes.
    const std::vector<Spike> &advance(std::uint32_t step);

  private:
    struct Neuron {
        double potential;
        example::Random random;
        std::uint32_t refractory_until;
    };

    void connect();
    std::uint16_t *arrivals(std::uint32_t step, bool inhibits);

    double inhibition_;
    Poisson external_;
    std::uint32_t first_;
    std::vector<Neuron> neurons_;
    std::vector<std::uint16_t> targets_;     // by source, as places in neurons_
    std::vector<std::uint32_t> first_target_; // where each source's targets start
    std::vector<std::uint16_t> arrivals_;    // a ring of steps: counts by sign, then by neuron
    std::vector<Spike> spikes_;
};

} // namespace brunel

#endif
