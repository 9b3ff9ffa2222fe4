// Part of postillion.hpp: how values become bytes, and bytes values.
#ifndef POSTILLION_PAYLOAD_HPP
#define POSTILLION_PAYLOAD_HPP

#include "error.hpp"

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

/// Consecutive items that someone else owns, like C++20's std::span.
template <class T> class Span {
  public:
    using value_type = std::remove_cv_t<T>;

    constexpr Span() noexcept = default;
    constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}

    template <class Range,
              class Item = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>,
              class = std::enable_if_t<std::is_convertible_v<Item (*)[], T (*)[]>>>
    constexpr Span(Range &&range) noexcept : data_(std::data(range)), size_(std::size(range)) {}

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

using Bytes = Span<const std::byte>;

namespace detail {

/// What the library aligns payloads to.
inline constexpr std::size_t alignment = 8;

/// Whether a T is sent as the items that it holds or points to. Other types are sent as they are.
template <class T, class = void> inline constexpr bool is_sequence = false;
template <class T>
inline constexpr bool is_sequence<T, std::void_t<decltype(std::data(std::declval<const T &>())),
                                                 decltype(std::size(std::declval<const T &>())),
                                                 decltype(std::begin(std::declval<const T &>()))>> =
    true;

template <class T> inline constexpr bool is_span = false;
template <class T> inline constexpr bool is_span<Span<T>> = true;

/// Whether a T can be read without a copy.
template <class T> inline constexpr bool is_view = std::is_same_v<T, std::string_view>;
template <class T> inline constexpr bool is_view<Span<const T>> = true;

template <class T, class = void> inline constexpr bool is_resizable = false;
template <class T>
inline constexpr bool is_resizable<T, std::void_t<decltype(std::declval<T &>().resize(0))>> = true;

template <class T> inline constexpr bool is_array = std::is_array_v<T>;
template <class T, std::size_t N> inline constexpr bool is_array<std::array<T, N>> = true;

/// The size of a T, which must be able to travel as its bytes.
template <class T> constexpr std::size_t item_size() noexcept {
    static_assert(std::is_trivially_copyable_v<T>,
                  "postillion sends trivially copyable types, and vectors and strings of them");
    static_assert(!std::is_pointer_v<T> && (!is_sequence<T> || is_array<T>),
                  "an address means nothing on another rank: send pst::Span(pointer, count)");
    return sizeof(T);
}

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

template <class T> Bytes bytes_of(const T &value) {
    if constexpr (std::is_same_v<T, Nothing>) {
        return {};
    } else if constexpr (std::is_array_v<T> && std::is_same_v<std::remove_extent_t<T>, char>) {
        const char *end = std::char_traits<char>::find(value, sizeof value, '\0');
        return bytes_of(Span(value, end ? static_cast<std::size_t>(end - value) : sizeof value));
    } else if constexpr (is_sequence<T>) {
        using Item = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(value))>>;
        return {reinterpret_cast<const std::byte *>(std::data(value)),
                size_of<Item>(std::size(value))};
    } else {
        return {reinterpret_cast<const std::byte *>(std::addressof(value)), item_size<T>()};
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

/// Room for a T, which need not have a default constructor.
template <class T> struct Storage {
    alignas(T) std::byte bytes[item_size<T>()];

    T value(std::size_t size) {
        if (size != sizeof(T)) throw_bad_payload(size, "", sizeof(T));
        return *std::launder(reinterpret_cast<T *>(bytes));
    }
};

template <class T> T decode(Bytes bytes) {
    if constexpr (is_view<T>) {
        using Item = typename T::value_type;
        auto items =
            in_place<const Item, const void>(bytes.data(), count_items<Item>(bytes.size()));
        return T(items.data(), items.size());
    } else if constexpr (is_sequence<T> && is_resizable<T>) {
        T items;
        items.resize(count_items<typename T::value_type>(bytes.size()));
        if (!bytes.empty())
            std::memcpy(static_cast<void *>(items.data()), bytes.data(), bytes.size());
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
    IndexIterator &operator++() noexcept { return ++index_, *this; }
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
    Indices(const Range &list) noexcept : list_(list) {}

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
