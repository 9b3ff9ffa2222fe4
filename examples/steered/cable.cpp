#include "cable.hpp"

#include <cmath>
#include <thread>

namespace steered {
namespace {

constexpr double axial_conductance = 1; // between neighbours, in 1/MOhm

} // namespace

void check_value(Field field, double value) {
    if ((field == Field::Rm || field == Field::Cm) && !(value >= 1e-9))
        throw pst::Refusal(field_names[static_cast<std::size_t>(field)] + " must be at least 1e-9");
}

Cable::Cable(pst::Context &context, std::uint32_t compartments, std::chrono::milliseconds lag)
    : blocks_{compartments, context.size()}, first_(blocks_.first(context.rank())), lag_(lag),
      compartments_(blocks_.count(context.rank())), postmaster_(context) {
    postmaster_.on_message(set_field, [this](const pst::Message &message, Assignment assignment) {
        check_value(assignment.field, assignment.value);
        for (Compartment &compartment : addressed(message))
            compartment[assignment.field] = assignment.value;
    });
    postmaster_.on_message(set_slice, [this](const pst::Message &message) {
        auto [field, values] = message.split<Field, double>();
        for (std::size_t i = 0; i < values.size(); ++i) compartments_.at(i)[field] = values[i];
    });
    postmaster_.on_get(get_field, [this](const pst::Message &message, Field field, pst::Reply &reply) {
        for (Compartment &compartment : addressed(message)) reply.append(compartment[field]);
    });
    postmaster_.on_message(reinit, [this] { reinitialize(); });
    postmaster_.on_message(run, [this](std::uint64_t steps) { advance(steps); });
    postmaster_.on_message(quit, [this] { has_quit_ = true; });
    postmaster_.on_message(from_left, [this](const pst::Message &message, double potential) {
        addressed(message)[0].left = potential;
    });
    postmaster_.on_message(from_right, [this](const pst::Message &message, double potential) {
        addressed(message)[0].right = potential;
    });
}

pst::Span<Cable::Compartment> Cable::addressed(const pst::Message &message) {
    if (message.target() == every_compartment) return compartments_;
    return {&compartments_.at(message.target() - first_), 1};
}

/// Sends each Vm to the neighbours, wherever they are, and ends the step.
void Cable::share_potentials() {
    for (std::uint32_t i = 0; i < compartments_.size(); ++i) {
        std::uint32_t index = first_ + i;
        double potential = compartments_[i][Field::Vm];
        // A sealed end sees its own potential, so that no current leaves there.
        if (index == 0) compartments_[i].left = potential;
        else postmaster_.send(blocks_.owner(index - 1), from_right, index - 1, potential);
        if (index + 1 == blocks_.objects) compartments_[i].right = potential;
        else postmaster_.send(blocks_.owner(index + 1), from_left, index + 1, potential);
    }
    postmaster_.exchange();
}

// A run that rank 0 orders as soon as its own reinit returns may reach a slow worker that is still
// in this exchange. Postillion holds it back until the exchange has returned there too.
void Cable::reinitialize() {
    std::this_thread::sleep_for(lag_);
    for (Compartment &compartment : compartments_) compartment[Field::Vm] = compartment[Field::initVm];
    share_potentials();
    std::this_thread::sleep_for(lag_);
    steps_ = 0;
}

// Exponential Euler, which is stable at any step.
void Cable::advance(std::uint64_t steps) {
    for (std::uint64_t end = steps_ + steps; steps_ < end; ++steps_) {
        share_potentials();
        for (Compartment &c : compartments_) {
            double conductance = 1 / c[Field::Rm] + 2 * axial_conductance;
            double current = c[Field::Em] / c[Field::Rm] + c[Field::inject] +
                             axial_conductance * (c.left + c.right);
            double settled = current / conductance;
            double decay = std::exp(-step_ms * conductance / c[Field::Cm]);
            c[Field::Vm] = settled + (c[Field::Vm] - settled) * decay;
        }
    }
}

} // namespace steered
