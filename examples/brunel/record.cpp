#include "record.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace brunel {
namespace {

constexpr std::uint32_t drawn_steps = 3000;
constexpr std::uint32_t drawn_one_in = 100, rows = neurons / drawn_one_in;

// The picture's layout, in pixels.
constexpr double left = 70, width = 900, raster_top = 50, row_height = 3;
constexpr double raster_height = rows * row_height;
constexpr double rate_top = raster_top + raster_height + 25, rate_height = 130;
constexpr double bottom = rate_top + rate_height;
constexpr const char *excitatory_color = "#1f5fa8", *inhibitory_color = "#c8402a";

double rate_hz(double spikes, double steps) { return spikes / neurons / (steps * step_ms / 1000); }

/// The least of 1, 2 and 5 times a power of ten that is at least `least`.
double round_up(double least) {
    double power = std::pow(10, std::floor(std::log10(least)));
    for (double factor : {1, 2, 5})
        if (factor * power >= least) return factor * power;
    return 10 * power;
}

/// Opens a text element, for the caller to fill and close.
std::ostream &text(std::ostream &out, double x, double y, const char *anchor) {
    return out << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>";
}

void side_label(std::ostream &out, double y, const char *color, const char *label) {
    out << "<g fill='" << color << "' transform='translate(24," << y << ") rotate(-90)'>";
    text(out, 0, 0, "middle") << label << "</text></g>\n";
}

void frame(std::ostream &out, double top, double height) {
    out << "<rect x='" << left << "' y='" << top << "' width='" << width << "' height='" << height
        << "' fill='none' stroke='#888'/>\n";
}

} // namespace

Record::Record(std::uint32_t steps)
    : steps_(steps), first_drawn_(steps - std::min(steps, drawn_steps)),
      activity_(steps - first_drawn_) {}

void Record::add(Spike spike) {
    ++spikes_;
    checksum_ += example::Random(spike.neuron, spike.step).next();
    if (spike.step < first_drawn_) return;
    ++activity_[spike.step - first_drawn_];
    if (spike.neuron % drawn_one_in == 0) drawn_.push_back(spike);
}

double Record::mean_rate_hz() const { return rate_hz(static_cast<double>(spikes_), steps_); }

void Record::draw(std::ostream &out) const {
    auto x = [&](double step) { return left + width * (step - first_drawn_) / (steps_ - first_drawn_); };
    out << "<svg xmlns='http://www.w3.org/2000/svg' width='1000' height='" << bottom + 50
        << "' font-family='sans-serif' font-size='13'>\n"
        << "<rect width='100%' height='100%' fill='white'/>\n<g font-size='16'>";
    text(out, left, 32, "start") << "Brunel's network: " << rows << " of " << neurons
                                 << " neurons, mean rate " << std::round(10 * mean_rate_hz()) / 10
                                 << " Hz</text></g>\n";

    // Sorted, so that the file does not depend on the order of arrival.
    std::vector<Spike> spikes = drawn_;
    std::sort(spikes.begin(), spikes.end(), [](Spike a, Spike b) {
        return std::pair(a.neuron, a.step) < std::pair(b.neuron, b.step);
    });
    for (Spike spike : spikes)
        out << "<rect x='" << x(spike.step) << "' y='"
            << raster_top + spike.neuron / drawn_one_in * row_height << "' width='1.5' height='"
            << row_height << "' fill='"
            << (spike.neuron < excitatory ? excitatory_color : inhibitory_color) << "'/>\n";
    frame(out, raster_top, raster_height);
    double border = raster_height * excitatory / neurons;
    side_label(out, raster_top + border / 2, excitatory_color, "excitatory");
    side_label(out, raster_top + (border + raster_height) / 2, inhibitory_color, "inhibitory");

    double peak = rate_hz(*std::max_element(activity_.begin(), activity_.end()), 1);
    double rate_tick = round_up(std::max(peak, 1.0) / 4);
    double rate_ticks = std::max(std::ceil(peak / rate_tick), 1.0);
    auto y = [&](double rate) { return bottom - rate_height * rate / (rate_ticks * rate_tick); };
    out << "<polyline fill='none' stroke='#333' stroke-width='0.7' points='";
    for (std::uint32_t step = first_drawn_; step < steps_; ++step)
        out << x(step) << ',' << y(rate_hz(activity_[step - first_drawn_], 1)) << ' ';
    out << "'/>\n";
    frame(out, rate_top, rate_height);
    side_label(out, rate_top + rate_height / 2, "black", "network rate (Hz)");
    for (int tick = 0; tick <= rate_ticks; ++tick)
        text(out, left - 6, y(tick * rate_tick) + 4, "end") << tick * rate_tick << "</text>\n";

    auto stride = static_cast<std::uint32_t>(round_up(std::max(1.0, (steps_ - first_drawn_) / 10.0)));
    out << std::setprecision(9);
    for (std::uint32_t step = steps_ / stride * stride + stride; step >= first_drawn_ + stride;) {
        step -= stride;
        out << "<path d='M" << x(step) << ' ' << bottom << "v5' stroke='#888'/>";
        text(out, x(step), bottom + 19, "middle") << step * step_ms << "</text>\n";
    }
    text(out, left + width / 2, bottom + 40, "middle") << "time (ms)</text>\n</svg>\n";
}

} // namespace brunel
