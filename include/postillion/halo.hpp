// Part of postillion.hpp: halos in place.
#ifndef POSTILLION_HALO_HPP
#define POSTILLION_HALO_HPP

#include "context.hpp"

namespace pst {

inline constexpr int all_arrays = PST_ALL_ARRAYS;

/// Places in an array, counted in its items.
class Region {
  public:
    using Numbers = std::vector<std::int64_t>;

    static Region block(std::int64_t first, std::int64_t count) {
        return Region([=](auto... face) { return pst_halo_block(face..., first, count); });
    }

    /// The items `first + i * strides[0] + j * strides[1] + ...`. The last axis runs fastest.
    static Region strided(std::int64_t first, Numbers counts, Numbers strides) {
        if (counts.size() != strides.size()) refuse("give as many strides as counts");
        const int axes = static_cast<int>(std::min<std::size_t>(counts.size(), INT_MAX));
        return Region([=](auto... face) {
            return pst_halo_strided(face..., first, axes, counts.data(), strides.data());
        });
    }

    /// A box of `counts` items from `starts`, in an array of `sizes` whose last axis runs fastest.
    static Region box(const Numbers &sizes, const Numbers &starts, const Numbers &counts) {
        if (starts.size() != sizes.size() || counts.size() != sizes.size())
            refuse("give as many starts and counts as sizes");
        Numbers strides(sizes.size());
        std::int64_t first = 0, stride = 1;
        for (std::size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
            if (starts[axis] < 0 || starts[axis] > sizes[axis] ||
                counts[axis] > sizes[axis] - starts[axis])
                refuse("the box leaves the array along axis " + std::to_string(axis));
            if (stride > 0 && sizes[axis] > INT64_MAX / 4 / stride) refuse("the sizes are too large");
            strides[axis] = stride;
            first += starts[axis] * stride;
        }
        return strided(first, counts, std::move(strides));
    }

    /// The items in a range of integers, in its order.
    template <class List = Numbers> static Region indexed(const List &list) {
        static_assert(std::is_integral_v<std::decay_t<decltype(*std::begin(list))>>,
                      "a region's indices are integers");
        return Region([indices = Numbers(std::begin(list), std::end(list))](auto... face) {
            return pst_halo_indexed(face..., indices.data(), indices.size());
        });
    }

    /// `count` elements of a datatype, from item `first` on. It must live until the region is declared.
    static Region datatype(MPI_Datatype type, std::int64_t first = 0, std::int64_t count = 1) {
        return Region([=](auto... face) { return pst_halo_datatype(face..., first, count, type); });
    }

  private:
    friend class Halo;
    using Declare = std::function<pst_status(pst_halo *, std::uint32_t, int, int, int)>;

    explicit Region(Declare declare) : declare_(std::move(declare)) {}

    [[noreturn]] static void refuse(const std::string &why) {
        throw Error(PST_ERROR_ARGUMENT, "pst::Region: " + why);
    }

    Declare declare_;
};

namespace detail {

/// The number that a T is made of, as far as C++ can tell.
template <class T> struct NumberIn { using type = T; };
template <class T, std::size_t N> struct NumberIn<T[N]> : NumberIn<T> {};
template <class T, std::size_t N> struct NumberIn<std::array<T, N>> : NumberIn<T> {};

/// The PST_TYPE_ value of a T that can be added, or 0.
template <class T> constexpr std::uint32_t summand_code() noexcept {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, long double> && sizeof(T) % 4 == 0 &&
                  sizeof(T) <= 8)
        return type_code<T>();
    else return 0;
}

} // namespace detail

/// Owns a pst_halo. If its scope ends between begin and end, it abandons its context.
class Halo {
  public:
    explicit Halo(Context &context, int tag = 0) : context_(detail::shared(context)) {
        check(pst_halo_create(context.handle(), tag, &handle_));
    }

    Halo(const Halo &) = delete;
    Halo(Halo &&other) noexcept
        : context_(std::move(other.context_)), handle_(std::exchange(other.handle_, nullptr)),
          arrays_(std::move(other.arrays_)) {}

    Halo &operator=(Halo other) noexcept {
        std::swap(context_, other.context_);
        std::swap(handle_, other.handle_);
        std::swap(arrays_, other.arrays_);
        return *this;
    }

    ~Halo() {
        if (!handle_ || detail::Process::is_out_of_reach()) return;
        if (pst_halo_destroy(handle_) == PST_OK) return;
        context_->abandon();
        pst_halo_destroy(handle_);
    }

    /// Ends the halo now. Between begin and end this throws, and changes nothing.
    void close() {
        if (handle_) check(pst_halo_destroy(handle_));
        handle_ = nullptr;
    }

    /// Declares the next array, of `items` Ts, and returns its number. To add to a struct or a
    /// std::complex, name the Number that all its members are.
    template <class T, class Number = typename detail::NumberIn<T>::type> int array(std::size_t items) {
        constexpr std::uint32_t type = detail::summand_code<Number>();
        if (arrays_.size() == arrays_.capacity()) arrays_.reserve(2 * arrays_.size() + 4);
        check(pst_halo_array(open(), items, detail::item_size<T>(), type));
        arrays_.push_back({items, sizeof(T), type, false});
        return static_cast<int>(arrays_.size()) - 1;
    }

    void send(int rank, int tag, const Region &region, int in_array = all_arrays) {
        check(region.declare_(open(), PST_HALO_SEND, rank, tag, in_array));
    }

    void receive(int rank, int tag, const Region &region, int in_array = all_arrays) {
        write(PST_HALO_RECEIVE, rank, tag, region, in_array);
    }

    void add(int rank, int tag, const Region &region, int in_array = all_arrays) {
        write(PST_HALO_ADD, rank, tag, region, in_array);
    }

    /// Takes each array as a vector, a Span or the like, or as a pointer, whose length is not checked.
    /// None may move in memory before `end`.
    template <class... Arrays> void begin(Arrays &&...arrays) {
        [[maybe_unused]] std::size_t number = 0;
        const std::array<void *, sizeof...(Arrays)> starts{{start_of<Arrays>(number++, arrays)...}};
        check(pst_halo_begin(open(), starts.data(), static_cast<int>(starts.size())));
    }

    bool test() { return detail::ask(pst_halo_test, open()); }

    void end() {
        pst_halo *halo = open();
        context_->run([&] { return pst_halo_end(halo); });
    }

    /// `begin` and `end`, with no work in between.
    template <class... Arrays> void exchange(Arrays &&...arrays) {
        begin(std::forward<Arrays>(arrays)...);
        end();
    }

    pst_halo *handle() const noexcept { return handle_; }

  private:
    struct Declared {
        std::size_t items, item_size;
        std::uint32_t type;
        bool is_written;
    };

    pst_halo *open() const {
        if (!handle_) detail::throw_gone("pst::Halo was closed or moved from");
        return handle_;
    }

    void write(std::uint32_t action, int rank, int tag, const Region &region, int in_array) {
        check(region.declare_(open(), action, rank, tag, in_array));
        for (std::size_t number = 0; number < arrays_.size(); number++)
            arrays_[number].is_written |= in_array == all_arrays || in_array == static_cast<int>(number);
    }

    template <class Given> void *start_of(std::size_t number, std::remove_reference_t<Given> &given) const {
        using Plain = std::remove_cv_t<std::remove_reference_t<Given>>;
        if constexpr (std::is_pointer_v<Plain>) {
            return checked(number, Span(given, SIZE_MAX));
        } else {
            static_assert(std::is_lvalue_reference_v<Given> || detail::is_span<Plain>,
                          "a temporary array would not outlive the exchange");
            return checked(number, Span(given));
        }
    }

    template <class T> void *checked(std::size_t number, Span<T> items) const {
        using Item = std::remove_cv_t<T>;
        constexpr std::uint32_t type = detail::summand_code<typename detail::NumberIn<Item>::type>();
        if (number < arrays_.size()) { // otherwise the library says why
            const Declared &declared = arrays_[number];
            if (detail::item_size<Item>() != declared.item_size || (type != 0 && type != declared.type))
                refuse(number, "has another type of item than was declared");
            if (items.size() < declared.items) refuse(number, "is shorter than was declared");
            if (std::is_const_v<T> && declared.is_written) refuse(number, "is const, but receives");
        }
        return const_cast<Item *>(items.data());
    }

    [[noreturn, gnu::noinline, gnu::cold]] static void refuse(std::size_t number, const char *why) {
        throw Error(PST_ERROR_ARGUMENT, "pst::Halo: array " + std::to_string(number) + " " + why);
    }

    std::shared_ptr<detail::SharedContext> context_;
    pst_halo *handle_ = nullptr;
    std::vector<Declared> arrays_{};
};

} // namespace pst

#endif
