// Part of postillion.hpp: what can be known of a type, before its values are sent to another rank.
#ifndef POSTILLION_TYPES_HPP
#define POSTILLION_TYPES_HPP

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <string>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <typeindex>
#include <variant>
#include <vector>

namespace pst {
namespace detail {
template <class T> constexpr bool is_plain() noexcept;
}

/// Whether a copy of a T's bytes is the same value on another rank. For a type of your own, such as
/// one with a hand-written copy constructor, say so before its first use:
///
///     template <> inline constexpr bool pst::copy_as_bytes<Spike> = true;
template <class T> inline constexpr bool copy_as_bytes = detail::is_plain<T>();

namespace detail {

template <class, template <class> class Expression, class T> inline constexpr bool detect = false;
template <template <class> class Expression, class T>
inline constexpr bool detect<std::void_t<Expression<T>>, Expression, T> = true;

/// Whether Expression<T> compiles.
template <template <class> class Expression, class T>
inline constexpr bool has = detect<void, Expression, T>;

template <class T> using Bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <class T> using Data = decltype(std::data(std::declval<T &>()));
template <class T> using Size = decltype(std::size(std::declval<T &>()));
template <class T> using Begin = decltype(std::begin(std::declval<T &>()));
template <class T> using Resize = decltype(std::declval<T &>().resize(0));
template <class T> using Arrow = decltype(std::declval<T &>().operator->());
template <class T> using Category = typename T::iterator_category;
template <class T> using CallOperator = decltype(&T::operator());

template <class T> using Pointee = std::enable_if_t<std::is_pointer_v<T>, std::remove_pointer_t<T>>;
template <class T> using Item = std::remove_cv_t<Pointee<Data<T>>>;
template <class T> using Walked = decltype(*std::declval<Begin<T> &>());
template <class T> using Ends = decltype(std::declval<Begin<T>>() != std::end(std::declval<T &>()));
template <class T> using Maybe = decltype(std::declval<T &>().has_value(), *std::declval<T &>());

/// Has data() and size(), and iterators over the same items. Only the iterators say where each item
/// lies: a row of a matrix has data() and size() too.
template <class T>
using Sequence = std::void_t<Size<const T>, Ends<const T>,
                             std::enable_if_t<std::is_same_v<Bare<Walked<const T>>, Item<const T>>>>;
template <class T> inline constexpr bool is_sequence = has<Sequence, T>;

/// Whether the type alone shows that a sequence's items are consecutive.
template <class T> constexpr bool is_consecutive() noexcept {
    using Iterator = Begin<const T>;
#if defined(__cpp_lib_ranges)
    return std::contiguous_iterator<Iterator>;
#else
    if constexpr (std::is_pointer_v<Iterator> || std::is_same_v<Iterator, std::string::const_iterator>)
        return true;
    else if constexpr (std::is_array_v<Item<const T>>) return false;
    else return std::is_same_v<Iterator, typename std::vector<Item<const T>>::const_iterator>;
#endif
}

/// What owns its items hands them out as const when it is const, and only then. A view does not.
template <template <class> class Access, class T> constexpr bool is_shallow() noexcept {
    if constexpr (!has<Access, const T> || !has<Access, T>) return false;
    else return std::is_same_v<Access<const T>, Access<T>>;
}

/// Whether a T is known to hold an address. No code can look into a struct's members.
template <class T> struct HoldsAddress {
    static constexpr bool find() noexcept {
        if constexpr (!std::is_class_v<T>)
            return std::is_pointer_v<T> || std::is_member_function_pointer_v<T>;
        else if constexpr (has<Maybe, T>) return HoldsAddress<Bare<Maybe<T>>>::value;
        else if constexpr (std::is_polymorphic_v<T> || has<Arrow, T> || has<Category, T>) return true;
        else if constexpr (alignof(T) < alignof(void *)) return false;
        else if constexpr (has<CallOperator, T>) return !std::is_copy_assignable_v<T>; // a closure
        else if constexpr (has<Item, const T>) return is_shallow<Data, T>();
        else return is_shallow<Walked, T>();
    }
    static constexpr bool value = find();
};

template <class... Ts> struct AnyAddress : std::disjunction<HoldsAddress<Bare<Ts>>...> {};

template <class T, std::size_t N> struct HoldsAddress<T[N]> : AnyAddress<T> {};
template <class T, std::size_t N> struct HoldsAddress<std::array<T, N>> : AnyAddress<T> {};
template <class T> struct HoldsAddress<std::atomic<T>> : AnyAddress<T> {};
template <class... Ts> struct HoldsAddress<std::variant<Ts...>> : AnyAddress<Ts...> {};
template <class... Ts>
struct HoldsAddress<std::tuple<Ts...>> : std::disjunction<std::is_reference<Ts>..., AnyAddress<Ts...>> {};
template <class T, class U> struct HoldsAddress<std::pair<T, U>> : HoldsAddress<std::tuple<T, U>> {};
template <class T> struct HoldsAddress<std::reference_wrapper<T>> : std::true_type {};
template <> struct HoldsAddress<std::error_code> : std::true_type {};
template <> struct HoldsAddress<std::error_condition> : std::true_type {};
template <> struct HoldsAddress<std::type_index> : std::true_type {};
template <> struct HoldsAddress<std::nullptr_t> : std::true_type {};

template <class T> inline constexpr bool is_array = std::is_array_v<T>;
template <class T, std::size_t N> inline constexpr bool is_array<std::array<T, N>> = true;

template <class T> constexpr bool is_plain() noexcept {
    if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) return copy_as_bytes<std::remove_cv_t<T>>;
    else if constexpr (is_array<T>) return copy_as_bytes<Item<T>>;
    else if constexpr (!std::is_trivially_copyable_v<T> || is_sequence<T>) return false;
    else return !HoldsAddress<T>::value;
}

/// Whether a T is sent as the items that it holds or points to. Other types are sent as they are.
template <class T>
inline constexpr bool is_list = is_sequence<T> && !is_array<T> && !copy_as_bytes<T>;

/// The size of a T, which must be able to travel as its bytes.
template <class T> constexpr std::size_t item_size() noexcept {
    if constexpr (copy_as_bytes<T>) {
        return sizeof(T);
    } else if constexpr (is_array<T>) {
        return item_size<Item<T>>();
    } else {
        constexpr bool is_trivial = std::is_trivially_copyable_v<T>;
        static_assert(is_trivial,
                      "postillion sends trivially copyable types, and vectors and strings of them. "
                      "Copy the items into a vector, or if this type's bytes are all of it, write: "
                      "template <> inline constexpr bool pst::copy_as_bytes<Type> = true;");
        static_assert(!is_trivial,
                      "an address means nothing on another rank, and this type holds one or looks "
                      "like a view. Send the value, pst::Span(pointer, count) or a vector of the "
                      "items, or if this type's bytes are all of it, write: "
                      "template <> inline constexpr bool pst::copy_as_bytes<Type> = true;");
        return sizeof(T);
    }
}

/// Stands in for a call that was given a char array which is no literal.
template <std::size_t N> constexpr void refuse_characters() noexcept {
    static_assert(N == 0, "a char array may hold text or bytes: send std::string_view(array) for "
                          "the text up to its first zero, or pst::Span(array) for all of it");
}

} // namespace detail
} // namespace pst

#endif
