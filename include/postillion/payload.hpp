// Part of postillion.hpp: how values become bytes, and bytes values.
#ifndef POSTILLION_PAYLOAD_HPP
#define POSTILLION_PAYLOAD_HPP

#include "error.hpp"
#include "types.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace pst {
namespace detail {

/// Whether a sequence's items are the size() that follow data().
template <class Range> constexpr bool lies_in_a_row([[maybe_unused]] const Range &range) {
    if constexpr (is_consecutive<Range>()) {
        return true;
    } else if constexpr (!std::is_lvalue_reference_v<Walked<const Range>>) {
        return false;
    } else {
        std::size_t count = 0;
        for (const auto &item : range)
            if (std::addressof(item) != std::data(range) + count++) return false;
        return count == static_cast<std::size_t>(std::size(range));
    }
}

[[noreturn, gnu::noinline, gnu::cold]] inline void throw_argument(const char *why) {
    throw Error(PST_ERROR_ARGUMENT, why);
}

} // namespace detail

/// Consecutive items that someone else owns, like C++20's std::span.
template <class T> class Span {
  public:
    using value_type = std::remove_cv_t<T>;

    constexpr Span() noexcept = default;
    constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}

    /// Throws if the range's items are not consecutive.
    template <class Range, class = std::enable_if_t<std::is_convertible_v<
                               detail::Pointee<detail::Data<Range>> (*)[], T (*)[]>>>
    constexpr Span(Range &&range)
        : data_(std::data(range)), size_(static_cast<std::size_t>(std::size(range))) {
        static_assert(detail::is_sequence<detail::Bare<Range>>,
                      "without iterators over its items, this type's layout cannot be known. If they "
                      "are consecutive, write pst::Span(x.data(), x.size())");
        if constexpr (detail::is_sequence<detail::Bare<Range>>)
            if (!detail::lies_in_a_row(range))
                detail::throw_argument("these items are not consecutive, as in a row of a matrix; "
                                       "copy them into a vector, or give a channel an MPI datatype");
    }

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t index) const noexcept { return data_[index]; }

  private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
};

template <class T> Span(T *, std::size_t) -> Span<T>;
template <class Range> Span(Range &&) -> Span<detail::Pointee<detail::Data<Range>>>;

using Bytes = Span<const std::byte>;

namespace detail {

/// What the library aligns payloads to.
inline constexpr std::size_t alignment = 8;

template <class T> inline constexpr bool is_span = false;
template <class T> inline constexpr bool is_span<Span<T>> = true;

/// Whether a T can be read without a copy.
template <class T> inline constexpr bool is_view = std::is_same_v<T, std::string_view>;
template <class T> inline constexpr bool is_view<Span<const T>> = true;

/// Whether a T is read as any number of items.
template <class T> inline constexpr bool is_resizable = is_list<T> && has<Resize, T>;

/// The size of `count` items. Saturates, so that the library refuses an absurd count.
template <class T> constexpr std::size_t size_of(std::size_t count) noexcept {
    return count > SIZE_MAX / item_size<T>() ? SIZE_MAX : count * sizeof(T);
}

/// The items in memory that the library owns.
template <class T, class Void> Span<T> in_place(Void *data, std::size_t count) noexcept {
    static_assert(alignof(T) <= alignment, "payloads are aligned to 8 bytes: copy this type");
    return {static_cast<T *>(data), count};
}

/// A payload of no bytes.
struct Nothing {};

template <class T> Bytes as_bytes(Span<T> items) noexcept {
    return {reinterpret_cast<const std::byte *>(items.data()), size_of<T>(items.size())};
}

/// A literal's text. A const array has a literal's type too, so one that cannot be a literal is sent
/// whole, and one that could be read either way is refused.
template <std::size_t N> Span<const char> text_of(const char (&array)[N]) {
    if (array[N - 1] != '\0') return {array, N};
    for (std::size_t at = 0; at + 1 < N; ++at)
        if (static_cast<unsigned char>(array[at]) < '\a')
            throw_argument("this char array may hold text or bytes: send std::string_view(array) for "
                           "the text up to its first zero, or pst::Span(array) for all of it");
    return {array, N - 1};
}

/// The items of a sequence that may have a stride, and a copy of them if it has.
template <class T> class Gathered {
  public:
    template <class Range> explicit Gathered(const Range &range) {
        if (lies_in_a_row(range)) {
            bytes_ = as_bytes(Span(std::data(range), static_cast<std::size_t>(std::size(range))));
            return;
        }
        for (const T &item : range) {
            Bytes bytes = as_bytes(Span(std::addressof(item), 1));
            copy_.insert(copy_.end(), bytes.begin(), bytes.end());
        }
        bytes_ = copy_;
    }

    Gathered(const Gathered &) = delete;
    Gathered &operator=(const Gathered &) = delete;

    const std::byte *data() const noexcept { return bytes_.data(); }
    std::size_t size() const noexcept { return bytes_.size(); }

  private:
    std::vector<std::byte> copy_{};
    Bytes bytes_{};
};

/// Catches a view that has the accessors of an owner.
template <class T> void check_holds_its_data(const T &value) {
    const auto data = reinterpret_cast<std::uintptr_t>(std::data(value));
    if (data != 0 && data - reinterpret_cast<std::uintptr_t>(std::addressof(value)) > sizeof(T))
        throw_argument("this value's data() lies outside it, and an address means nothing on another "
                       "rank: send pst::Span(pointer, count), or a vector of the items");
}

template <class T> inline constexpr bool is_reference_wrapper = false;
template <class T> inline constexpr bool is_reference_wrapper<std::reference_wrapper<T>> = true;

/// What is sent for `value`: something with data() and size(), in bytes. Keep it in an `auto`.
template <class T> auto bytes_of([[maybe_unused]] const T &value) {
    if constexpr (std::is_same_v<T, Nothing>) {
        return Bytes();
    } else if constexpr (is_reference_wrapper<T>) {
        return bytes_of(value.get());
    } else if constexpr (std::is_array_v<T> && std::is_same_v<std::remove_extent_t<T>, char>) {
        return as_bytes(text_of(value));
    } else if constexpr (is_array<T>) {
        return as_bytes(Span(value));
    } else if constexpr (!is_list<T>) {
        if constexpr (has<Item, const T>) check_holds_its_data(value);
        return as_bytes(Span(std::addressof(value), 1));
    } else if constexpr (is_consecutive<T>()) {
        return as_bytes(Span(value));
    } else {
        return Gathered<Item<const T>>(value);
    }
}

[[noreturn, gnu::noinline, gnu::cold]] inline void
throw_bad_payload(std::size_t size, const char *relation, std::size_t wanted) {
    throw BadPayload("a payload of " + std::to_string(size) +
                     " bytes is read as a type that needs " + relation + std::to_string(wanted) +
                     "; use the same type on both sides");
}

template <class T> std::size_t count_items(std::size_t size) {
    if (size % item_size<T>() != 0) throw_bad_payload(size, "a multiple of ", sizeof(T));
    return size / sizeof(T);
}

/// Resizes `items` to take `size` bytes, and says where those go.
template <class T> void *make_room(T &items, std::size_t size) {
    const std::size_t count = count_items<Item<T>>(size);
    items.resize(static_cast<Size<T>>(count));
    Span room(items);
    if (room.size() != count) throw_bad_payload(size, "", room.size() * sizeof(Item<T>));
    return room.data();
}

/// Room for a T, which need not have a default constructor.
template <class T> struct Storage {
    alignas(T) std::byte bytes[item_size<T>()];

    T value(std::size_t size) {
        if (size != sizeof(T)) throw_bad_payload(size, "", sizeof(T));
        return *std::launder(static_cast<T *>(static_cast<void *>(bytes)));
    }
};

template <class T> T decode(Bytes bytes) {
    if constexpr (is_view<T>) {
        using Value = typename T::value_type;
        auto items =
            in_place<const Value, const void>(bytes.data(), count_items<Value>(bytes.size()));
        return T(items.data(), items.size());
    } else if constexpr (is_resizable<T>) {
        T items;
        void *room = make_room(items, bytes.size());
        if (!bytes.empty()) std::memcpy(room, bytes.data(), bytes.size());
        return items;
    } else if constexpr (std::is_trivially_default_constructible_v<T>) {
        T value; // unlike a Storage, this can stay in a register
        if (bytes.size() != item_size<T>()) throw_bad_payload(bytes.size(), "", sizeof(T));
        std::memcpy(static_cast<void *>(std::addressof(value)), bytes.data(), sizeof(T));
        return value;
    } else {
        Storage<T> storage;
        if (bytes.size() == sizeof(T)) std::memcpy(storage.bytes, bytes.data(), sizeof(T));
        return storage.value(bytes.size());
    }
}

/// Walks a collection that makes its items on demand.
template <class Collection> class IndexIterator {
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = decltype(std::declval<const Collection &>()[0]);
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = value_type;

    IndexIterator(const Collection *collection, std::size_t index) noexcept
        : collection_(collection), index_(index) {}

    value_type operator*() const { return (*collection_)[index_]; }
    IndexIterator &operator++() noexcept {
        ++index_;
        return *this;
    }
    IndexIterator operator++(int) noexcept { return {collection_, index_++}; }
    bool operator==(const IndexIterator &other) const noexcept { return index_ == other.index_; }
    bool operator!=(const IndexIterator &other) const noexcept { return index_ != other.index_; }

  private:
    const Collection *collection_;
    std::size_t index_;
};

} // namespace detail

/// A list of ranks or partitions, as an argument: a vector, an array or `{1, 2}`.
class Indices {
  public:
    Indices(std::initializer_list<int> list) noexcept : list_(list) {}

    template <class Range,
              class = std::enable_if_t<std::is_convertible_v<const Range &, Span<const int>>>>
    Indices(const Range &list) : list_(list) {}

    /// Never NULL, which to pst_print() would mean every rank.
    const int *data() const noexcept { return list_.empty() ? &none : list_.data(); }
    int size() const noexcept {
        return static_cast<int>(std::min<std::size_t>(list_.size(), INT_MAX));
    }

  private:
    static constexpr int none = 0;
    Span<const int> list_;
};

inline constexpr int all_ranks = PST_ALL_RANKS;
inline constexpr int other_ranks = PST_OTHER_RANKS;

} // namespace pst

#endif
