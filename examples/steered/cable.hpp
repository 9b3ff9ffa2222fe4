// A passive cable of compartments, dealt out to the ranks. Every rank, rank 0 too, has one Cable,
// and is told what to do only through the handlers that it registers.
#ifndef STEERED_CABLE_HPP
#define STEERED_CABLE_HPP

#include "../common/blocks.hpp"

#include <postillion.hpp>

#include <array>
#include <chrono>

namespace steered {

/// Handlers. The target is a compartment, or `every_compartment` that the receiver has.
enum Handler : std::uint32_t {
    set_field,   // set: an Assignment
    set_slice,   // vector set: a Field, then a value for each compartment
    get_field,   // get: a Field; replies with an item for each compartment
    reinit,      // set
    run,         // set: a number of steps
    quit,        // set
    from_left,   // send: the Vm of the compartment before the target
    from_right,  // send: the Vm of the one after it
};

constexpr std::uint64_t every_compartment = UINT64_MAX;

/// In mV, mV, mV, nA, MOhm and nF. 64 bits wide, so that doubles may follow it.
enum class Field : std::uint64_t { Vm, initVm, Em, inject, Rm, Cm };
inline const std::vector<std::string> field_names = {"Vm", "initVm", "Em", "inject", "Rm", "Cm"};

struct Assignment {
    Field field;
    double value;
};

/// Throws a pst::Refusal. From a handler, its text reaches rank 0 and the worker goes on serving.
void check_value(Field field, double value);

constexpr double step_ms = 0.01;

class Cable {
  public:
    /// `lag` makes this rank slow at each point where the others can get ahead of it.
    Cable(pst::Context &context, std::uint32_t compartments, std::chrono::milliseconds lag);
    Cable(const Cable &) = delete; // the handlers point to this one

    pst::Postmaster &postmaster() { return postmaster_; }
    const example::Blocks &blocks() const { return blocks_; }
    bool has_quit() const { return has_quit_; }
    double time_ms() const { return static_cast<double>(steps_) * step_ms; }

    // Collective. Rank 0 calls these, and the workers call them inside the set that tells them to.
    void reinitialize();
    void advance(std::uint64_t steps);

  private:
    struct Compartment {
        std::array<double, 6> fields = {-65, -65, -65, 0, 100, 0.1};
        double left = -65, right = -65; // the neighbours' Vm, as last heard

        double &operator[](Field field) { return fields.at(static_cast<std::size_t>(field)); }
    };

    pst::Span<Compartment> addressed(const pst::Message &message);
    void share_potentials();

    example::Blocks blocks_;
    std::uint32_t first_;
    std::chrono::milliseconds lag_;
    std::vector<Compartment> compartments_;
    std::uint64_t steps_ = 0;
    bool has_quit_ = false;
    pst::Postmaster postmaster_; // last, since its end may still run handlers that use the rest
};

} // namespace steered

#endif
