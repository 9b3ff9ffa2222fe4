#include "network.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace brunel {
namespace {

constexpr std::uint32_t ring_steps = delay_steps + 1;
static_assert(neurons <= UINT16_MAX, "targets are stored in 16 bits");

/// The external spikes in a step that would hold a neuron's mean potential at threshold.
constexpr double threshold_drive = threshold_mv / weight_mv * step_ms / tau_ms;

template <class Visit> void for_each_source(example::Random &random, Visit visit) {
    for (std::uint32_t i = 0; i < excitatory_inputs; ++i) visit(random.below(excitatory));
    for (std::uint32_t i = 0; i < inhibitory_inputs; ++i) visit(excitatory + random.below(inhibitory));
}

} // namespace

Poisson::Poisson(double mean) {
    constexpr std::uint64_t one = std::uint64_t{1} << 32;
    double term = std::exp(-mean), sum = 0;
    while (cumulative_.empty() || cumulative_.back() < one) {
        sum += term;
        cumulative_.push_back(static_cast<std::uint64_t>(std::llround(sum * one)));
        term *= mean / static_cast<double>(cumulative_.size());
    }
    for (std::uint64_t i = 0; i < guide_.size(); ++i) {
        auto above = std::upper_bound(cumulative_.begin(), cumulative_.end(), i << (32 - guide_bits));
        guide_[i] = static_cast<std::uint8_t>(above - cumulative_.begin());
    }
}

Group::Group(const Parameters &parameters, std::uint32_t first, std::uint32_t count)
    : inhibition_(parameters.inhibition), external_(parameters.drive * threshold_drive),
      first_(first), arrivals_(2 * ring_steps * count) {
    for (std::uint32_t neuron = first; neuron < first + count; ++neuron) {
        example::Random random(parameters.seed, neuron);
        double potential = threshold_mv * random.uniform();
        neurons_.push_back({potential, random, 0});
    }
    connect();
}

// Each neuron draws its sources, but spikes need the targets of a source. So draw them twice:
// first to count, then to place.
void Group::connect() {
    first_target_.assign(neurons + 1, 0);
    for (Neuron copy : neurons_)
        for_each_source(copy.random, [&](std::uint32_t source) { ++first_target_[source + 1]; });
    std::partial_sum(first_target_.begin(), first_target_.end(), first_target_.begin());

    targets_.resize(first_target_.back());
    std::vector<std::uint32_t> next = first_target_;
    for (std::uint16_t target = 0; target < neurons_.size(); ++target)
        for_each_source(neurons_[target].random,
                        [&](std::uint32_t source) { targets_[next[source]++] = target; });
}

std::uint16_t *Group::arrivals(std::uint32_t step, bool inhibits) {
    return arrivals_.data() + (step % ring_steps * 2 + inhibits) * neurons_.size();
}

void Group::receive(Spike spike) {
    std::uint16_t *counts = arrivals(spike.step + delay_steps, spike.neuron >= excitatory);
    for (std::uint32_t i = first_target_[spike.neuron]; i < first_target_[spike.neuron + 1]; ++i)
        ++counts[targets_[i]];
}

const std::vector<Spike> &Group::advance(std::uint32_t step) {
    const double decay = std::exp(-step_ms / tau_ms);
    std::uint16_t *excitations = arrivals(step, false), *inhibitions = arrivals(step, true);
    spikes_.clear();
    for (std::uint32_t i = 0, count = static_cast<std::uint32_t>(neurons_.size()); i < count; ++i) {
        Neuron &neuron = neurons_[i];
        if (step < neuron.refractory_until) continue;
        double input = external_(neuron.random.next()) + excitations[i] - inhibition_ * inhibitions[i];
        neuron.potential = decay * neuron.potential + weight_mv * input;
        if (neuron.potential < threshold_mv) continue;
        neuron.potential = reset_mv;
        neuron.refractory_until = step + 1 + refractory_steps;
        spikes_.push_back({first_ + i, step});
    }
    std::fill_n(excitations, neurons_.size(), 0);
    std::fill_n(inhibitions, neurons_.size(), 0);
    return spikes_;
}

} // namespace brunel
