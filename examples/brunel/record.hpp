// What is kept of the spikes: a count, a checksum, and enough to draw the end of the run.
#ifndef BRUNEL_RECORD_HPP
#define BRUNEL_RECORD_HPP

#include "network.hpp"

#include <ostream>

namespace brunel {

class Record {
  public:
    /// For a run of this many steps.
    explicit Record(std::uint32_t steps);

    void add(Spike spike);

    std::uint64_t spikes() const { return spikes_; }
    double mean_rate_hz() const;

    /// Depends on every spike's neuron and step, and not on their order.
    std::uint64_t checksum() const { return checksum_; }

    /// Writes SVG: a raster of some neurons, above the rate of the whole network.
    void draw(std::ostream &out) const;

  private:
    std::uint32_t steps_, first_drawn_;
    std::uint64_t spikes_ = 0, checksum_ = 0;
    std::vector<Spike> drawn_;
    std::vector<std::uint32_t> activity_; // spikes in each step from first_drawn_
};

} // namespace brunel

#endif
