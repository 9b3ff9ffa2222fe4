// Part of postillion.hpp: the postmaster.
#ifndef POSTILLION_POSTMASTER_HPP
#define POSTILLION_POSTMASTER_HPP

#include "context.hpp"
#include "handler.hpp"
#include "lane.hpp"
#include "number.hpp"
#include "request.hpp"

#include <map>
#include <optional>

namespace pst {

using Counters = pst_counters;

/// Owns a pst_postmaster and its handlers. Making one is collective, and so is the end of its
/// scope, unless this rank is giving up or MPI is finalized: then it abandons its context.
class Postmaster
    : public detail::Sender<pst_postmaster, detail::send, detail::reserve, pst_multicast> {
    using Nothing = detail::Nothing;

  public:
    explicit Postmaster(Context &context) : state_(std::make_unique<State>()) {
        state_->context = detail::shared(context);
        check(pst_postmaster_create(context.handle(), &state_->handle));
        handle_ = state_->handle;
    }

    Postmaster(Postmaster &&other) noexcept { take(other); }

    Postmaster &operator=(Postmaster &&other) noexcept {
        if (this != &other) {
            finish();
            take(other);
        }
        return *this;
    }

    ~Postmaster() { finish(); }

    /// Ends the postmaster now, with a fence, and throws what the destructor could only print.
    void close() {
        if (!handle_) return;
        run([&] {
            pst_status status = pst_postmaster_destroy(handle_);
            if (status == PST_OK || status == PST_ERROR_HANDLER) handle_ = state_->handle = nullptr;
            return status;
        });
    }

    // Handlers. A function takes any of these, in any order: the Message, the payload as the type
    // it declares, and in a getter the Reply. What a getter returns is appended to the reply.
    // nullptr unregisters.

    template <class Function> void on_message(std::uint32_t handler, Function function) {
        install<false>(handler, std::move(function));
    }

    template <class Function> void on_get(std::uint32_t handler, Function function) {
        install<true>(handler, std::move(function));
    }

    template <class Function> void on_default_message(Function function) {
        install<false>(std::nullopt, std::move(function));
    }

    template <class Function> void on_default_get(Function function) {
        install<true>(std::nullopt, std::move(function));
    }

    // Steps. send(), reserve() and multicast() are those of a Lane, on lane 0.

    void exchange() {
        run([&] { return pst_exchange(handle_); });
    }

    void exchange_begin() { check(pst_exchange_begin(handle_)); }

    bool exchange_test() { return detail::ask(pst_exchange_test, handle_); }

    void exchange_end() {
        run([&] { return pst_exchange_end(handle_); });
    }

    /// Exchanges until no rank has anything left to send. Returns the number of steps.
    std::uint64_t quiesce() {
        std::uint64_t steps = 0;
        run([&] { return pst_quiesce(handle_, &steps); });
        return steps;
    }

    /// Drops what this rank has queued for the step, and the last step's batches. It is local.
    void reset_step() { check(pst_reset_step(handle_)); }

    void declare_neighbors(Indices ranks) {
        run([&] { return pst_declare_neighbors(handle_, ranks.data(), ranks.size()); });
    }

    Lane lane(std::uint32_t index) {
        pst_lane *lane;
        check(pst_lane_open(handle_, index, &lane));
        return Lane(lane);
    }

    template <class T> Stream<T> stream(std::uint32_t id) {
        pst_stream *stream;
        check(pst_stream_open(handle_, id, detail::item_size<T>(), &stream));
        return Stream<T>(stream);
    }

    /// Folds `value` into a slot of the next exchange, as a double or as an int64_t. Throws if that
    /// would change it. For Op::bit_or only its bits count, and a sum of uint64_ts wraps as C++'s does.
    template <class T> void reduce(std::uint32_t slot, Op op, T value) {
        using detail::TopBit;
        const auto code = static_cast<std::uint32_t>(op);
        const TopBit top = op == Op::bit_or                          ? TopBit::flag
                           : op == Op::sum && detail::is_uint64<T> ? TopBit::digit
                                                                     : TopBit::sign;
        const auto wide = detail::widen(value, top != TopBit::sign);
        if constexpr (std::is_floating_point_v<T>) {
            check(pst_reduce_double(handle_, slot, code, wide));
        } else {
            check(pst_reduce_int64(handle_, slot, code, wide));
            SlotUse &use = state_->slots[slot];
            if (use.top != top) use = {top, use.since == step() ? use.before : use.top, step()};
        }
    }

    /// The result that the last exchange left in a slot. Throws if a T cannot hold it.
    template <class T> T reduced(std::uint32_t slot) const {
        detail::Wide<T> value;
        if constexpr (std::is_floating_point_v<T>) check(pst_reduced_double(handle_, slot, &value));
        else check(pst_reduced_int64(handle_, slot, &value));
        if (value >= 0 && detail::fits<T>(value)) return static_cast<T>(value);
        const SlotUse &use = state_->slots[slot];
        const detail::TopBit top = use.since == step() ? use.before : use.top;
        if constexpr (std::is_integral_v<T> && !detail::is_uint64<T>)
            if (top == detail::TopBit::digit && value < 0)
                detail::throw_too_large(std::to_string(static_cast<std::uint64_t>(value)), "std::uint64_t");
        return detail::narrow<T>(value, top != detail::TopBit::sign);
    }

    // Requests

    template <class T = Nothing>
    void set(int rank, std::uint32_t handler, std::uint64_t target, const T &value = {}) {
        auto bytes = detail::bytes_of(value);
        check(pst_set(handle_, rank, handler, target, bytes.data(), bytes.size()));
    }

    /// Opens a set of `count` items, to be filled in place and sent by set_commit().
    template <class T>
    Span<T> set_reserve(int rank, std::uint32_t handler, std::uint64_t target, std::size_t count) {
        void *data;
        check(pst_set_reserve(handle_, rank, handler, target, detail::size_of<T>(count), &data));
        return detail::in_place<T>(data, count);
    }

    void set_commit() { check(pst_set_commit(handle_)); }

    /// Gives each rank the next `counts[rank]` of `items`, after `prefix`: see Message::split().
    template <class Items, class Prefix = Nothing>
    void set_vec(std::uint32_t handler, std::uint64_t target, const Items &items,
                 const std::vector<std::size_t> &counts, const Prefix &prefix = {}) {
        static_assert(detail::is_sequence<Items>,
                      "set_vec() takes a vector, an array or pst::Span(pointer, count)");
        using Item = detail::Item<const Items>;
        auto head = detail::bytes_of(prefix);
        detail::Gathered<Item> all(items);
        std::vector<std::size_t> sizes = slice_sizes(counts, all.size() / sizeof(Item), sizeof(Item));
        check(pst_set_vec(handle_, handler, target, head.data(), head.size(), all.data(),
                          sizes.data()));
    }

    /// Runs a getter on one rank, and returns its items joined, as a value, vector or string.
    template <class T, class Arguments = Nothing>
    T get(int rank, std::uint32_t handler, std::uint64_t target, const Arguments &arguments = {}) {
        if constexpr (detail::is_list<T>) {
            return get_begin<T>(rank, handler, target, arguments).get();
        } else {
            auto bytes = detail::bytes_of(arguments);
            detail::Storage<T> storage;
            std::size_t size = 0;
            run([&] {
                pst_status status = pst_get(handle_, rank, handler, target, bytes.data(),
                                            bytes.size(), storage.bytes, sizeof(T), &size);
                return status == PST_ERROR_TRUNCATED ? PST_OK : status;
            });
            return storage.value(size);
        }
    }

    /// Runs a getter on one rank, all_ranks or other_ranks, and returns the items apart.
    template <class T, class Arguments = Nothing>
    Values<T> get_vec(int rank, std::uint32_t handler, std::uint64_t target,
                      const Arguments &arguments = {}) {
        auto bytes = detail::bytes_of(arguments);
        return Values<T>(*state().context, [&](pst_values **out) {
            return pst_get_vec(handle_, rank, handler, target, bytes.data(), bytes.size(), out);
        });
    }

    /// Starts a get, without waiting.
    template <class T, class Arguments = Nothing>
    Future<T> get_begin(int rank, std::uint32_t handler, std::uint64_t target,
                        const Arguments &arguments = {}) {
        auto bytes = detail::bytes_of(arguments);
        pst_ticket ticket;
        check(pst_get_begin(handle_, rank, handler, target, bytes.data(), bytes.size(), &ticket));
        return Future<T>(*state_, ticket);
    }

    // A char array does not say whether it holds text or bytes.
    template <std::size_t N> void set(int, std::uint32_t, std::uint64_t, char (&)[N]) {
        detail::refuse_characters<N>();
    }
    template <class Items, std::size_t N>
    void set_vec(std::uint32_t, std::uint64_t, const Items &, const std::vector<std::size_t> &,
                 char (&)[N]) {
        detail::refuse_characters<N>();
    }
    template <class T, std::size_t N> T get(int, std::uint32_t, std::uint64_t, char (&text)[N]) {
        detail::refuse_characters<N>();
        return get<T>(0, 0, 0, Span(text));
    }
    template <class T, std::size_t N>
    Values<T> get_vec(int, std::uint32_t, std::uint64_t, char (&text)[N]) {
        detail::refuse_characters<N>();
        return get_vec<T>(0, 0, 0, Span(text));
    }
    template <class T, std::size_t N>
    Future<T> get_begin(int, std::uint32_t, std::uint64_t, char (&text)[N]) {
        detail::refuse_characters<N>();
        return get_begin<T>(0, 0, 0, Span(text));
    }

    /// Hands all sets and gets to the transport, without waiting.
    void dispatch() { check(pst_dispatch(handle_)); }

    void flush(int rank = all_ranks) {
        run([&] { return pst_flush(handle_, rank); });
    }

    void fence() {
        run([&] { return pst_fence(handle_); });
    }

    Hold hold() { return Hold(state()); }

    // State

    std::uint64_t step() const noexcept { return pst_step(handle_); }
    std::string exchange_name() const { return pst_exchange_name(state().handle); }
    std::size_t buffer_size() const noexcept { return pst_buffer_size(handle_); }
    void set_buffer_size(std::size_t bytes) { check(pst_set_buffer_size(handle_, bytes)); }

    Counters counters() const {
        Counters counters{};
        check(pst_read_counters(handle_, &counters, sizeof counters));
        return counters;
    }

    /// The seconds that this rank has spent waiting for `rank`.
    double waited_for(int rank) const {
        double seconds;
        check(pst_waited_for(handle_, rank, &seconds));
        return seconds;
    }

  private:
    using HandlerId = std::optional<std::uint32_t>; // none: the default handler

    /// How a slot's integers are meant from a step on, and how they were before.
    struct SlotUse {
        detail::TopBit top = detail::TopBit::sign, before = detail::TopBit::sign;
        std::uint64_t since = UINT64_MAX;
    };

    struct State : detail::Link {
        std::map<std::pair<bool, HandlerId>, detail::HandlerOwner> handlers{};
        std::array<SlotUse, PST_REDUCE_SLOTS> slots{};
        detail::Scope scope{};
    };

    State &state() const {
        if (!handle_) detail::throw_gone("pst::Postmaster was closed or moved from");
        return *state_;
    }

    template <class Call> void run(Call call) { state().context->run(call); }

    void register_getter(HandlerId id, pst_getter_fn entry, void *user) {
        check(id ? pst_on_get(handle_, *id, entry, user) : pst_on_default_get(handle_, entry, user));
    }

    template <bool is_getter, class Function>
    void install(HandlerId id, [[maybe_unused]] Function function) {
        State &state = this->state();
        const std::pair key(is_getter, id);
        if constexpr (std::is_null_pointer_v<Function>) {
            if constexpr (is_getter) register_getter(id, nullptr, nullptr);
            else if (id) check(pst_on_message(handle_, *id, nullptr, nullptr));
            else check(pst_on_default_message(handle_, nullptr, nullptr));
            state.handlers.extract(key);
        } else {
            using Handler = detail::Handler<Function>;
            // Allocate first: nothing may fail once the library holds the new pointer.
            detail::HandlerOwner &slot = state.handlers[key];
            auto *made = new Handler(std::move(function), *state.context);
            detail::HandlerOwner handler(made);
            if constexpr (is_getter) register_getter(id, Handler::on_get, made);
            else
                check(pst_inline_register(handle_, id ? &*id : nullptr, Handler::on_message, made,
                                          Handler::on_alike));
            slot.swap(handler);
        }
    }

    /// The C call cannot see the lengths of its arrays, so they are checked here.
    std::vector<std::size_t> slice_sizes(std::vector<std::size_t> counts, std::size_t items,
                                         std::size_t item_size) const {
        auto ranks = static_cast<std::size_t>(pst_size(state().context->handle()));
        if (counts.size() != ranks)
            throw Error(PST_ERROR_ARGUMENT, "set_vec: there are " + std::to_string(counts.size()) +
                                                " counts; give one for each of the " +
                                                std::to_string(ranks) + " ranks");
        std::size_t left = items;
        bool fits = true;
        for (std::size_t &count : counts) {
            fits = fits && count <= left;
            left -= count;
            count *= item_size;
        }
        if (!fits || left != 0)
            throw Error(PST_ERROR_ARGUMENT, "set_vec: the counts must add up to the " +
                                                std::to_string(items) + " items given");
        return counts;
    }

    void take(Postmaster &other) noexcept {
        handle_ = std::exchange(other.handle_, nullptr);
        state_ = std::move(other.state_);
    }

    void finish() noexcept {
        if (handle_ && detail::Process::is_out_of_reach()) {
            static_cast<void>(state_.release()); // another thread may be running its handlers
            handle_ = nullptr;
        }
        if (handle_ && !state_->scope.ends_alone(state_->context->is_serial()))
            detail::report_failure("pst::Postmaster", [&] { close(); });
        if (!handle_) return;
        state_->context->abandon();
        pst_postmaster_destroy(handle_);
        handle_ = state_->handle = nullptr;
    }

    std::unique_ptr<State> state_{};
};

} // namespace pst

#endif
