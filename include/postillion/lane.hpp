// Part of postillion.hpp: lanes and streams. These are views, which may be copied: the postmaster
// owns what they name, and they last as long as it does.
#ifndef POSTILLION_LANE_HPP
#define POSTILLION_LANE_HPP

#include "payload.hpp"

namespace pst {
namespace detail {

/// The sends that a lane and a postmaster both have.
template <class Handle, auto c_send, auto c_reserve, auto c_multicast> class Sender {
  public:
    /// Queues a copy of `value`, whose handler runs in the exchange that ends this step.
    template <class T = Nothing>
    void send(int rank, std::uint32_t handler, std::uint64_t target, const T &value = {}) {
        auto bytes = bytes_of(value);
        check(c_send(handle_, rank, handler, target, bytes.data(), bytes.size()));
    }

    /// Queues a message of `count` items, to be filled before the next call on this lane.
    template <class T>
    Span<T> reserve(int rank, std::uint32_t handler, std::uint64_t target, std::size_t count) {
        void *data;
        check(c_reserve(handle_, rank, handler, target, size_of<T>(count), &data));
        return in_place<T>(data, count);
    }

    /// Queues one copy of `value` for several ranks.
    template <class T = Nothing>
    void multicast(Indices ranks, std::uint32_t handler, std::uint64_t target,
                   const T &value = {}) {
        auto bytes = bytes_of(value);
        check(c_multicast(handle_, ranks.data(), ranks.size(), handler, target, bytes.data(),
                          bytes.size()));
    }

    template <std::size_t N> void send(int, std::uint32_t, std::uint64_t, char (&)[N]) {
        refuse_characters<N>();
    }
    template <std::size_t N> void multicast(Indices, std::uint32_t, std::uint64_t, char (&)[N]) {
        refuse_characters<N>();
    }

    /// For C calls.
    Handle *handle() const noexcept { return handle_; }

  protected:
    Handle *handle_ = nullptr;
};

// In postillion.h these calls are macros for inline functions, which a template cannot be given.
inline pst_status send(pst_postmaster *owner, int rank, std::uint32_t handler, std::uint64_t target,
                       const void *data, std::size_t size) {
    return pst_send(owner, rank, handler, target, data, size);
}
inline pst_status lane_send(pst_lane *owner, int rank, std::uint32_t handler, std::uint64_t target,
                            const void *data, std::size_t size) {
    return pst_lane_send(owner, rank, handler, target, data, size);
}
inline pst_status reserve(pst_postmaster *owner, int rank, std::uint32_t handler,
                          std::uint64_t target, std::size_t size, void **data) {
    return pst_reserve(owner, rank, handler, target, size, data);
}
inline pst_status lane_reserve(pst_lane *owner, int rank, std::uint32_t handler,
                               std::uint64_t target, std::size_t size, void **data) {
    return pst_lane_reserve(owner, rank, handler, target, size, data);
}

} // namespace detail

/// A send queue for one thread at a time.
class Lane
    : public detail::Sender<pst_lane, detail::lane_send, detail::lane_reserve, pst_lane_multicast> {
  public:
    explicit Lane(pst_lane *lane) noexcept { handle_ = lane; }
};

/// One lane's end of a stream, towards one destination.
template <class T> class Writer {
  public:
    explicit Writer(pst_writer *writer) noexcept : writer_(writer) {}

    void push(const T &item) { check(pst_push(writer_, std::addressof(item), sizeof(T))); }

    void push_array(Span<const T> items) {
        check(pst_push_array(writer_, items.data(), sizeof(T), items.size()));
    }

    /// Pushes `count` items, to be filled before the next call on this lane.
    Span<T> reserve(std::size_t count) {
        void *items;
        check(pst_push_reserve(writer_, count, &items));
        return detail::in_place<T>(items, count);
    }

    pst_writer *handle() const noexcept { return writer_; }

  private:
    pst_writer *writer_;
};

/// What one writer pushed in one step, in place.
template <class T> class Batch : public Span<const T> {
  public:
    explicit Batch(const pst_batch &batch) noexcept
        : Span<const T>(detail::in_place<const T>(batch.items, batch.count)), source_(batch.source),
          lane_(batch.lane) {}

    int source() const noexcept { return source_; }
    std::uint32_t lane() const noexcept { return lane_; }

  private:
    int source_;
    std::uint32_t lane_;
};

/// The batches of one step, by source and then lane. They last until the next exchange ends.
template <class T> class Batches {
  public:
    explicit Batches(Span<const pst_batch> batches) noexcept : batches_(batches) {}

    std::size_t size() const noexcept { return batches_.size(); }
    bool empty() const noexcept { return batches_.empty(); }
    Batch<T> operator[](std::size_t index) const noexcept { return Batch<T>(batches_[index]); }
    detail::IndexIterator<Batches> begin() const noexcept { return {this, 0}; }
    detail::IndexIterator<Batches> end() const noexcept { return {this, size()}; }

  private:
    Span<const pst_batch> batches_;
};

/// Items of one type, which travel with no header and are read as arrays.
template <class T> class Stream {
  public:
    explicit Stream(pst_stream *stream) noexcept : stream_(stream) {}

    /// Call this on the lane's thread. `rank` may be all_ranks or other_ranks.
    Writer<T> writer(Lane lane, int rank) const {
        pst_writer *writer;
        check(pst_writer_open(stream_, lane.handle(), rank, &writer));
        return Writer<T>(writer);
    }

    /// What the last exchange brought. Any thread may read, also while the next is in flight.
    Batches<T> read() const {
        const pst_batch *batches;
        std::size_t count;
        check(pst_stream_read(stream_, &batches, &count));
        return Batches<T>({batches, count});
    }

    pst_stream *handle() const noexcept { return stream_; }

  private:
    pst_stream *stream_;
};

} // namespace pst

#endif
