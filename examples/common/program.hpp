// What the examples share as programs: options, help, and MPI's start and end.
#ifndef EXAMPLES_PROGRAM_HPP
#define EXAMPLES_PROGRAM_HPP

#include <postillion.hpp>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

namespace example {

/// A mistake in what the user typed.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <class T> std::string to_text(const T &value) {
    std::ostringstream text;
    text << value;
    return text.str();
}

template <class T>
T parse_number(const std::string &what, const std::string &text, T least, T most) {
    T value{};
    const char *end = text.data() + text.size();
    auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc() && stop == end && value >= least && value <= most) return value;
    throw UsageError(what + " is \"" + text + "\"; give a " +
                     (std::is_integral_v<T> ? "whole number" : "number") + " from " +
                     to_text(least) + " to " + to_text(most));
}

/// The place of `text` among `choices`.
inline std::size_t parse_choice(const std::string &what, const std::string &text,
                                const std::vector<std::string> &choices) {
    auto found = std::find(choices.begin(), choices.end(), text);
    if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
    std::string list;
    for (const std::string &choice : choices) list += (list.empty() ? "" : ", ") + choice;
    throw UsageError(what + " is \"" + text + "\"; the choices are " + list);
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

inline int world_rank() {
    int rank = 0;
#if PST_HAS_MPI
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    return rank;
}

/// Throws rank 0's complaint on every rank, if it has one.
inline void share_complaint(const std::string &complaint) {
    int complains = !complaint.empty();
#if PST_HAS_MPI
    MPI_Bcast(&complains, 1, MPI_INT, 0, MPI_COMM_WORLD);
#endif
    if (complains) throw UsageError(complaint);
}

/// Options are `--name VALUE` or `--name=VALUE`. Each variable starts out as its default.
class Program {
  public:
    Program(std::string name, std::string about) : name_(std::move(name)), about_(std::move(about)) {}

    template <class T>
    void number(const std::string &name, const char *value_name, T &value, double least,
                double most, const std::string &help) {
        add(name, value_name, help, to_text(value), [=, &value](const std::string &text) {
            value = parse_number(name, text, static_cast<T>(least), static_cast<T>(most));
        });
    }

    void text(const std::string &name, const char *value_name, std::string &value,
              const std::string &help) {
        add(name, value_name, help, value, [&value](const std::string &text) { value = text; });
    }

    /// Parses the options, and runs `body` between MPI's start and end. Returns the exit status.
    int run(int argc, char **argv, const std::function<int()> &body) const {
        int status = 0;
#if PST_HAS_MPI
        int provided;
        MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#endif
        try {
            if (parse({argv + 1, argv + argc})) status = body();
            else if (world_rank() == 0) print_help();
        } catch (const UsageError &error) {
            status = refuse(error);
        } catch (const pst::Error &error) {
            status = error.status() == PST_ERROR_SETTING ? refuse(error) : abort(error);
        } catch (const std::exception &error) {
            status = abort(error);
        }
#if PST_HAS_MPI
        MPI_Finalize();
#endif
        return status;
    }

  private:
    struct Option {
        std::string name, value_name, help;
        std::function<void(const std::string &)> store;
    };

    void add(const std::string &name, const char *value_name, const std::string &help,
             const std::string &initial, std::function<void(const std::string &)> store) {
        options_.push_back(
            {name, value_name, initial.empty() ? help : help + " [" + initial + "]", std::move(store)});
    }

    /// False if the arguments ask for help.
    bool parse(const std::vector<std::string> &arguments) const {
        std::vector<std::string> names;
        for (const Option &option : options_) names.push_back(option.name);
        names.push_back("--help");
        for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
            std::size_t equals = argument->find('=');
            std::string name = argument->substr(0, equals);
            if (name == "--help" || name == "-h") return false;
            const Option &option = options_[parse_choice("an option", name, names)];
            if (equals != std::string::npos) option.store(argument->substr(equals + 1));
            else if (++argument != arguments.end()) option.store(*argument);
            else throw UsageError(name + " needs a value: " + name + " " + option.value_name);
        }
        return true;
    }

    void print_help() const {
        std::printf("usage: mpirun -n RANKS %s [OPTION...]\n\n%s\n\n", name_.c_str(), about_.c_str());
        for (const Option &option : options_)
            std::printf("  %-19s %s\n", (option.name + " " + option.value_name).c_str(),
                        option.help.c_str());
        std::printf("  %-19s %s\n", "--help", "print this");
    }

    /// For an error that every rank meets.
    int refuse(const std::exception &error) const {
        if (world_rank() == 0) std::fprintf(stderr, "%s: %s\n", name_.c_str(), error.what());
        return 2;
    }

    /// For an error that this rank may be alone in.
    int abort(const std::exception &error) const {
        std::fprintf(stderr, "%s: rank %d: %s\n", name_.c_str(), world_rank(), error.what());
#if PST_HAS_MPI
        MPI_Abort(MPI_COMM_WORLD, 1);
#endif
        return 1;
    }

    std::string name_, about_;
    std::vector<Option> options_;
};

} // namespace example

#endif
