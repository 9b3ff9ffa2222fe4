#include "shell.hpp"

#include "../common/program.hpp"

#include <iterator>

namespace steered {

const char *const command_help =
    "  set FIELD INDEX VALUE   set a field of one compartment, or with INDEX all, of every one\n"
    "  ramp FIELD FIRST LAST   set it to values that rise evenly along the cable\n"
    "  get FIELD [INDEX]       read it from one compartment, or from all\n"
    "  reinit                  go back to time 0, with Vm at initVm\n"
    "  run STEPS               compute this many steps of 0.01 ms\n"
    "  help, quit\n"
    "The fields are Vm, initVm and Em (mV), inject (nA), Rm (MOhm) and Cm (nF).";

namespace {

using Words = std::vector<std::string>;

Field parse_field(const std::string &word) {
    return static_cast<Field>(example::parse_choice("the field", word, field_names));
}

double parse_value(const std::string &word) { return example::parse_number("the value", word, -1e9, 1e9); }

struct Address {
    int rank;
    std::uint64_t target;
};

Address parse_address(const Cable &cable, const std::string &word) {
    if (word == "all") return {pst::all_ranks, every_compartment};
    auto index = example::parse_number<std::uint32_t>("the index", word, 0, cable.blocks().objects - 1);
    return {cable.blocks().owner(index), index};
}

void set(Cable &cable, const Words &words) {
    Assignment assignment{parse_field(words[1]), parse_value(words[3])};
    auto [rank, target] = parse_address(cable, words[2]);
    cable.postmaster().set(rank, set_field, target, assignment);
    cable.postmaster().flush(rank); // only to hear of a refusal now: a later get would see the set
}

void ramp(Cable &cable, const Words &words) {
    Field field = parse_field(words[1]);
    double first = parse_value(words[2]), last = parse_value(words[3]);
    const example::Blocks &blocks = cable.blocks();
    std::vector<double> values;
    for (std::uint32_t i = 0; i < blocks.objects; ++i)
        values.push_back(first + (last - first) * i / std::max(blocks.objects - 1, 1u));
    // Checked here, since a rank sees only its slice, and half a ramp must not take effect.
    check_value(field, std::min(values.front(), values.back()));
    std::vector<std::size_t> counts;
    for (int rank = 0; rank < blocks.owners; ++rank) counts.push_back(blocks.count(rank));
    cable.postmaster().set_vec(set_slice, every_compartment, values, counts, field);
    cable.postmaster().flush();
}

void get(Cable &cable, const Words &words) {
    Field field = parse_field(words[1]);
    auto [rank, target] = parse_address(cable, words.size() > 2 ? words[2] : "all");
    if (rank != pst::all_ranks) {
        double value = cable.postmaster().get<double>(rank, get_field, target, field);
        std::printf("%s[%s] = %.6g\n", words[1].c_str(), words[2].c_str(), value);
        return;
    }
    pst::Values<double> values = cable.postmaster().get_vec<double>(rank, get_field, target, field);
    std::printf("%s =", words[1].c_str());
    for (double value : values) std::printf(" %.6g", value);
    std::printf("\n");
}

// Nothing waits between these two and the next command: requests keep their order.

void reinitialize(Cable &cable, const Words &) {
    cable.postmaster().set(pst::other_ranks, reinit, every_compartment);
    cable.reinitialize();
}

void advance(Cable &cable, const Words &words) {
    auto steps = example::parse_number<std::uint64_t>("the number of steps", words[1], 0, UINT32_MAX);
    cable.postmaster().set(pst::other_ranks, run, every_compartment, steps);
    cable.advance(steps);
    std::printf("t = %.10g ms\n", cable.time_ms());
}

void dismiss(Cable &cable, const Words &) {
    cable.postmaster().set(pst::all_ranks, quit, every_compartment);
    cable.postmaster().flush();
}

struct Command {
    std::string name;
    std::size_t least_arguments, most_arguments;
    void (*obey)(Cable &, const Words &);
};

const std::vector<Command> commands = {
    {"set", 3, 3, set},
    {"ramp", 3, 3, ramp},
    {"get", 1, 2, get},
    {"reinit", 0, 0, reinitialize},
    {"run", 1, 1, advance},
    {"help", 0, 0, [](Cable &, const Words &) { std::puts(command_help); }},
    {"quit", 0, 0, dismiss},
};

/// A mistake is reported, and the session goes on.
bool obey(Cable &cable, const std::string &text) {
    std::istringstream stream(text);
    Words words{std::istream_iterator<std::string>(stream), {}}, names;
    if (words.empty()) return true;
    for (const Command &command : commands) names.push_back(command.name);
    try {
        const Command &command = commands[example::parse_choice("the command", words[0], names)];
        if (words.size() - 1 < command.least_arguments || words.size() - 1 > command.most_arguments)
            throw example::UsageError("wrong number of arguments; see help");
        command.obey(cable, words);
        std::fflush(stdout);
        return true;
    } catch (const example::UsageError &error) {
        std::fprintf(stderr, "steered: %s: %s\n", words[0].c_str(), error.what());
    } catch (const pst::Error &error) {
        if (error.status() != PST_ERROR_HANDLER) throw;
        std::fprintf(stderr, "steered: %s: %s\n", words[0].c_str(), error.what());
    }
    return false;
}

} // namespace

bool steer(Cable &cable, std::istream &input, bool prompt) {
    bool all_worked = true;
    for (std::string line; !cable.has_quit();) {
        if (prompt) std::printf("> "), std::fflush(stdout);
        if (!std::getline(input, line)) line = "quit";
        std::istringstream rest(line.substr(0, line.find('#')));
        for (std::string text; !cable.has_quit() && std::getline(rest, text, ';');)
            all_worked &= obey(cable, text);
    }
    return all_worked;
}

} // namespace steered
