// Part of postillion.hpp: callables as handlers and getters.
#ifndef POSTILLION_HANDLER_HPP
#define POSTILLION_HANDLER_HPP

#include "lifetime.hpp"
#include "payload.hpp"

#include <functional>

namespace pst {

enum class Kind : std::uint32_t { send = PST_KIND_SEND, set = PST_KIND_SET, get = PST_KIND_GET };

/// What a handler is called with. It and its payload last until the handler returns.
class Message {
  public:
    explicit Message(const pst_message &message) noexcept : message_(&message) {}

    int source() const noexcept { return message_->source; }
    std::uint32_t handler() const noexcept { return message_->handler; }
    std::uint64_t target() const noexcept { return message_->target; }
    std::uint64_t step() const noexcept { return message_->step; }
    std::uint32_t lane() const noexcept { return message_->lane; }
    Kind kind() const noexcept { return static_cast<Kind>(message_->kind); }

    Bytes bytes() const noexcept {
        return {static_cast<const std::byte *>(message_->data), message_->size};
    }

    /// The payload, copied into a value, vector or string, or in place as a Span<const T> or a
    /// string_view. Throws BadPayload if its size does not fit.
    template <class T> T as() const { return detail::decode<T>(bytes()); }

    /// The prefix and this rank's slice, from Postmaster::set_vec().
    template <class Prefix, class T> std::pair<Prefix, Span<const T>> split() const {
        static_assert(!detail::is_list<Prefix>,
                      "a prefix's length is not sent, so it must have a fixed size: use a struct or "
                      "a std::array, or cut bytes() yourself");
        constexpr std::size_t size = sizeof(Prefix);
        static_assert(size % alignof(T) == 0, "pad the prefix, so that the slice is aligned");
        Bytes all = bytes();
        if (all.size() < size) detail::throw_bad_payload(all.size(), "at least ", size);
        return {detail::decode<Prefix>({all.data(), size}),
                detail::decode<Span<const T>>({all.data() + size, all.size() - size})};
    }

  private:
    const pst_message *message_;
};

/// A getter's answer. It lasts until the getter returns.
class Reply {
  public:
    explicit Reply(pst_reply *reply) noexcept : reply_(reply) {}

    /// Adds one item.
    template <class T> void append(const T &item) {
        auto bytes = detail::bytes_of(item);
        check(pst_reply_append(reply_, bytes.data(), bytes.size()));
    }
    template <std::size_t N> void append(char (&)[N]) { detail::refuse_characters<N>(); }

  private:
    pst_reply *reply_;
};

namespace detail {

/// A callable's parameter types. A generic lambda is taken to want the Message.
template <class Function, class = void> struct Signature {
    using type = std::function<void(Message)>;
};
template <class Function>
struct Signature<Function, std::void_t<decltype(std::function{std::declval<Function>()})>> {
    using type = decltype(std::function{std::declval<Function>()});
};

template <class Parameter, class T>
inline constexpr bool is_a = std::is_same_v<std::decay_t<Parameter>, T>;

template <class Parameter> decltype(auto) argument(Message &message, Reply &reply) {
    if constexpr (is_a<Parameter, Message>) return (message);
    else if constexpr (is_a<Parameter, Reply>) return (reply);
    else return message.as<std::decay_t<Parameter>>();
}

/// Calls `function` with what each of its parameters asks for. What it returns is replied.
template <bool is_getter, class Function, class Result, class... Parameters>
void dispatch(Function &function, [[maybe_unused]] Message message, [[maybe_unused]] Reply reply,
              std::function<Result(Parameters...)> *) {
    static_assert((0 + ... + !(is_a<Parameters, Message> || is_a<Parameters, Reply>)) <= 1,
                  "a message has one payload: put these parameters in a struct");
    static_assert(is_getter || !(is_a<Parameters, Reply> || ...), "only a getter can reply");
    if constexpr (std::is_void_v<decltype(function(argument<Parameters>(message, reply)...))>) {
        function(argument<Parameters>(message, reply)...);
    } else {
        static_assert(is_getter, "a handler returns nothing: it fails by throwing");
        reply.append(function(argument<Parameters>(message, reply)...));
    }
}

/// A handler that is replaced or removed while it runs frees itself when it returns.
class AnyHandler {
  public:
    AnyHandler() = default;
    AnyHandler(const AnyHandler &) = delete;
    AnyHandler &operator=(const AnyHandler &) = delete;
    virtual ~AnyHandler() = default;

    struct Retire {
        void operator()(AnyHandler *handler) const noexcept {
            if (handler->is_running_) handler->is_retired_ = true;
            else delete handler;
        }
    };

  protected:
    template <class Call> int while_running(Call call) noexcept {
        const bool is_nested = std::exchange(is_running_, true);
        const int result = call();
        is_running_ = is_nested;
        if (is_retired_) Retire()(this);
        return result;
    }

  private:
    bool is_running_ = false, is_retired_ = false;
};

using HandlerOwner = std::unique_ptr<AnyHandler, AnyHandler::Retire>;

/// Each type of callable has C entry points of its own, into which the compiler inlines it.
template <class Function> class Handler final : public AnyHandler {
  public:
    Handler(Function function, SharedContext &context)
        : function_(std::move(function)), context_(context) {}

    static int on_message(void *self, const pst_message *message) noexcept {
        auto *handler = static_cast<Handler *>(self);
        return handler->while_running([&] { return handle(self, message); });
    }

    /// Goes on from `message` through those like it, with the callable inlined into the loop.
    static int on_alike(pst_handler_fn, void *self, pst_message *message, std::size_t stride,
                        const std::uintptr_t *last) noexcept {
        if (*last == 0) return 0; // The handlers have changed, so this one may be gone.
        return static_cast<Handler *>(self)->while_running(
            [&] { return pst_inline_loop(handle, self, message, stride, last); });
    }

    static int on_get(void *self, const pst_message *message, pst_reply *reply) noexcept {
        auto *handler = static_cast<Handler *>(self);
        return handler->while_running([&] { return handler->template call<true>(message, reply); });
    }

  private:
    static int handle(void *self, const pst_message *message) noexcept {
        return static_cast<Handler *>(self)->template call<false>(message, nullptr);
    }

    template <bool is_getter> int call(const pst_message *message, pst_reply *reply) noexcept {
        try {
            typename Signature<Function>::type *signature = nullptr;
            dispatch<is_getter>(function_, Message(*message), Reply(reply), signature);
            return 0;
        } catch (...) {
            return context_.fail_handler();
        }
    }

    Function function_;
    SharedContext &context_;
};

} // namespace detail
} // namespace pst

#endif
