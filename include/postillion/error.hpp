// Part of postillion.hpp: statuses as exceptions.
#ifndef POSTILLION_ERROR_HPP
#define POSTILLION_ERROR_HPP

#include <postillion.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace pst {

/// A failed call. what() is the text of pst_last_error().
class Error : public std::runtime_error {
  public:
    Error(pst_status status, const std::string &text) : std::runtime_error(text), status_(status) {}

    /// One of PST_ERROR_*.
    pst_status status() const noexcept { return status_; }

  private:
    pst_status status_;
};

/// Thrown by a handler or getter, this fails its message as pst_fail() does, and unlike any other
/// exception it is not rethrown: a rank that turns down a request goes on serving.
class Refusal : public Error {
  public:
    explicit Refusal(const std::string &why) : Error(PST_ERROR_HANDLER, why) {}

  protected:
    using Error::Error;
};

/// A payload whose size does not fit the type that it is read as.
class BadPayload : public Refusal {
  public:
    explicit BadPayload(const std::string &why) : Refusal(PST_ERROR_MISMATCH, why) {}
};

namespace detail {

// Out of line, so that checking a status costs the caller one branch and no registers.
[[noreturn, gnu::noinline, gnu::cold]] inline void throw_last_error(pst_status status) {
    throw Error(status, pst_last_error());
}

} // namespace detail

/// Throws an Error unless the status of a C call is PST_OK.
inline void check(pst_status status) {
    if (status != PST_OK) detail::throw_last_error(status);
}

namespace detail {

/// Makes a C call that answers yes or no through its last argument.
template <class Call, class... Arguments> bool ask(Call call, Arguments... arguments) {
    int answer = 0;
    check(call(arguments..., &answer));
    return answer != 0;
}

/// Copies what a C call gives for each index, up to its first NULL.
template <class Item, class Handle, class Given>
std::vector<Item> collect(const Item *(*at)(const Handle *, std::size_t), Given *handle) {
    std::vector<Item> items;
    while (const Item *item = at(handle, items.size())) items.push_back(*item);
    return items;
}

} // namespace detail

} // namespace pst

#endif
