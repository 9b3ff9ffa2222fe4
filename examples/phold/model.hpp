// PHOLD, the usual benchmark of parallel discrete-event simulation. Nothing here communicates.
//
// A fixed population of events hops among logical processes. Handling one schedules its next hop,
// at least a lookahead later. So once the earliest time anywhere is known, every event within one
// lookahead of it is safe to handle.
#ifndef PHOLD_MODEL_HPP
#define PHOLD_MODEL_HPP

#include "../common/blocks.hpp"
#include "../common/random.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <vector>

namespace phold {

/// In ticks. Whole numbers make the result independent of rounding in the maths library.
using Time = std::int64_t;
constexpr Time never = INT64_MAX;

/// Parameters give times in units of the mean random delay of a hop.
inline Time ticks(double time) { return std::llround(time * 1e6); }

struct Parameters {
    std::uint32_t processes = 1024, events = 1; // events for each process
    double lookahead = 0.02, remote = 0.9, end = 1000;
    std::uint32_t seed = 1;
};

struct Event {
    Time time;
    std::uint32_t process;
    std::uint32_t id; // unique in the population, so it breaks ties the same way everywhere

    bool operator>(const Event &other) const {
        return time > other.time || (time == other.time && id > other.id);
    }
};

/// One rank's processes, and the events that wait for them.
class Model {
  public:
    Model(const Parameters &parameters, int rank, int ranks)
        : blocks_{parameters.processes, ranks}, first_(blocks_.first(rank)),
          lookahead_(ticks(parameters.lookahead)), end_(ticks(parameters.end)),
          remote_(parameters.remote) {
        for (std::uint32_t process = first_; process < blocks_.first(rank + 1); ++process) {
            example::Random &state = states_.emplace_back(parameters.seed, process);
            for (std::uint32_t i = 0; i < parameters.events; ++i)
                queue_.push({delay(state), process, process * parameters.events + i});
        }
    }

    bool ends_before(Time time) const { return time >= end_; }
    void receive(const Event &event) { queue_.push(event); }
    std::uint64_t handled() const { return handled_; }

    /// Handles the window that opens at `start`, and calls `send(rank, event)` for each event that
    /// leaves. Returns the earliest time among those and the ones that stay.
    template <class Send> Time run_window(Time start, Send send) {
        Time horizon = std::min(start + lookahead_, end_), earliest = never;
        while (!queue_.empty() && queue_.top().time < horizon) {
            Event event = handle(queue_.top());
            queue_.pop();
            if (event.process - first_ < states_.size()) {
                queue_.push(event);
            } else {
                earliest = std::min(earliest, event.time);
                send(blocks_.owner(event.process), event);
            }
        }
        return queue_.empty() ? earliest : std::min(earliest, queue_.top().time);
    }

    /// This rank's term of a sum that depends on the events of every process, and on their order.
    std::uint64_t checksum() const {
        std::uint64_t sum = 0;
        for (example::Random state : states_) sum += state.next();
        return sum;
    }

  private:
    Time delay(example::Random &state) const {
        return lookahead_ + static_cast<Time>(-1e6 * std::log(1 - state.uniform()));
    }

    Event handle(Event event) {
        example::Random &state = states_[event.process - first_];
        state.absorb(static_cast<std::uint64_t>(event.time) ^ std::uint64_t{event.id} << 32);
        ++handled_;
        event.time += delay(state);
        if (state.uniform() < remote_) event.process = state.below(blocks_.objects);
        return event;
    }

    example::Blocks blocks_;
    std::uint32_t first_;
    Time lookahead_, end_;
    double remote_;
    std::vector<example::Random> states_; // a process is nothing but its generator
    std::priority_queue<Event, std::vector<Event>, std::greater<>> queue_;
    std::uint64_t handled_ = 0;
};

} // namespace phold

#endif
