// Part of postillion.hpp: the results of gets, gets in flight, and holds.
#ifndef POSTILLION_REQUEST_HPP
#define POSTILLION_REQUEST_HPP

#include "lifetime.hpp"
#include "payload.hpp"

namespace pst {

class Postmaster;

namespace detail {

/// The part of a postmaster that stays where it is when its owner is moved.
struct Link {
    std::shared_ptr<SharedContext> context{};
    pst_postmaster *handle = nullptr; // NULL once closed
};

} // namespace detail

/// Owns the items of a vector get, in rank order, each read as a T.
template <class T> class Values {
  public:
    std::size_t size() const noexcept { return pst_values_count(values_.get()); }
    bool empty() const noexcept { return size() == 0; }
    std::size_t count_from(int rank) const noexcept {
        return pst_values_count_from(values_.get(), rank);
    }

    T operator[](std::size_t index) const {
        if (index >= size())
            throw Error(PST_ERROR_ARGUMENT, "pst::Values: there is no item " +
                                                std::to_string(index) + " among " +
                                                std::to_string(size()));
        std::size_t bytes = 0;
        const void *item = pst_values_item(values_.get(), index, &bytes);
        // Items lie end to end, so one is aligned for a view only if all before it are.
        if constexpr (detail::is_view<T>)
            if (reinterpret_cast<std::uintptr_t>(item) % alignof(typename T::value_type) != 0)
                throw BadPayload("pst::Values: item " + std::to_string(index) +
                                 " is not aligned for a view; read it as a vector");
        return detail::decode<T>({static_cast<const std::byte *>(item), bytes});
    }

    detail::IndexIterator<Values> begin() const noexcept { return {this, 0}; }
    detail::IndexIterator<Values> end() const noexcept { return {this, size()}; }

    /// One rank's items joined, in place.
    template <class Item = T> Span<const Item> block(int rank) const {
        std::size_t bytes = 0;
        const void *block = pst_values_block(values_.get(), rank, &bytes);
        return detail::decode<Span<const Item>>({static_cast<const std::byte *>(block), bytes});
    }

    const pst_values *handle() const noexcept { return values_.get(); }

  private:
    friend class Postmaster;
    template <class> friend class Future;

    template <class Get> Values(detail::SharedContext &context, Get get) {
        context.run_owning(values_, get);
    }

    detail::Owner<pst_values, pst_values_destroy> values_{};
};

/// Owns a get in flight, and cancels it unless it was ended. It must not outlive its Postmaster.
template <class T> class [[nodiscard]] Future {
  public:
    Future(const Future &) = delete;
    Future(Future &&other) noexcept
        : link_(other.link_), ticket_(std::exchange(other.ticket_, 0)) {}

    Future &operator=(Future other) noexcept {
        std::swap(link_, other.link_);
        std::swap(ticket_, other.ticket_);
        return *this;
    }

    ~Future() {
        if (!detail::Process::is_forked()) cancel();
    }

    /// Whether get() would return without waiting.
    bool test() { return detail::ask(pst_get_test, link_->handle, ticket_); }

    /// Waits for the reply's items, joined. After a timeout it may be called again.
    T get() {
        static_assert(!detail::is_view<T>, "a view would outlive the reply: use get_vec()");
        if constexpr (detail::is_resizable<T>) {
            T items;
            std::size_t size = 0;
            link_->context->run([&] {
                // With no room, this only learns the size, so the getter runs once.
                pst_status status = pst_get_end(link_->handle, ticket_, nullptr, 0, &size);
                if (status != PST_ERROR_TRUNCATED) return note(status);
                void *room = detail::make_room(items, size);
                return note(pst_get_end(link_->handle, ticket_, room, size, &size));
            });
            return items;
        } else {
            detail::Storage<T> storage;
            std::size_t size = 0;
            link_->context->run([&] {
                pst_status status =
                    note(pst_get_end(link_->handle, ticket_, storage.bytes, sizeof(T), &size));
                return status == PST_ERROR_TRUNCATED ? PST_OK : status;
            });
            return storage.value(size);
        }
    }

    /// Waits for the reply's items, each apart.
    Values<T> get_vec() {
        return Values<T>(*link_->context, [&](pst_values **out) {
            return note(pst_get_end_vec(link_->handle, ticket_, out));
        });
    }

    void cancel() noexcept {
        if (ticket_ != 0 && link_->handle) pst_get_cancel(link_->handle, std::exchange(ticket_, 0));
    }

  private:
    friend class Postmaster;

    Future(const detail::Link &link, pst_ticket ticket) noexcept : link_(&link), ticket_(ticket) {}

    /// Forgets a ticket that is surely spent. Cancelling any other spent one is harmless.
    pst_status note(pst_status status) noexcept {
        if (status == PST_OK || status == PST_ERROR_HANDLER) ticket_ = 0;
        return status;
    }

    const detail::Link *link_;
    pst_ticket ticket_;
};

/// While this lives, its postmaster serves no request. It must not outlive its Postmaster.
class [[nodiscard]] Hold {
  public:
    /// Ends the hold before the end of its scope.
    void release() noexcept { link_.reset(); }

  private:
    friend class Postmaster;

    explicit Hold(const detail::Link &link) {
        check(pst_hold(link.handle));
        link_.reset(&link);
    }

    struct Release {
        void operator()(const detail::Link *link) const noexcept {
            if (link->handle && !detail::Process::is_forked()) pst_release(link->handle);
        }
    };

    std::unique_ptr<const detail::Link, Release> link_{};
};

} // namespace pst

#endif
