// Part of postillion.hpp: partitioned transfer.
#ifndef POSTILLION_CHANNEL_HPP
#define POSTILLION_CHANNEL_HPP

#include "context.hpp"

namespace pst {

using ChannelOptions = pst_channel_options;

/// Owns a pst_channel. Its buffer must outlive it. If its scope ends in the middle of a round,
/// it abandons its context, which is the only way to take the buffer back without waiting.
class Channel {
  public:
    /// The sending end, of a vector, array or Span that is cut into equal partitions.
    template <class Items>
    static Channel send(Context &context, Items &&buffer, int partitions, int dest, int tag) {
        std::int64_t size = partition_size<Items>(buffer, partitions);
        return send(context, std::data(buffer), partitions, size, PST_BYTE, dest, tag);
    }

    template <class Items>
    static Channel receive(Context &context, Items &&buffer, int partitions, int source, int tag) {
        std::int64_t size = partition_size<Items>(buffer, partitions);
        return receive(context, std::data(buffer), partitions, size, PST_BYTE, source, tag);
    }

    /// The sending end, with `count` elements of an MPI datatype in each partition.
    static Channel send(Context &context, const void *buffer, int partitions, std::int64_t count,
                        MPI_Datatype type, int dest, int tag, const ChannelOptions &options = {}) {
        Channel channel(context);
        check(pst_psend_init_with(context.handle(), buffer, partitions, count, type, dest, tag,
                                  &options, sizeof options, &channel.handle_));
        return channel;
    }

    static Channel receive(Context &context, void *buffer, int partitions, std::int64_t count,
                           MPI_Datatype type, int source, int tag,
                           const ChannelOptions &options = {}) {
        Channel channel(context);
        check(pst_precv_init_with(context.handle(), buffer, partitions, count, type, source, tag,
                                  &options, sizeof options, &channel.handle_));
        return channel;
    }

    Channel(const Channel &) = delete;
    Channel(Channel &&other) noexcept
        : context_(std::move(other.context_)), handle_(std::exchange(other.handle_, nullptr)) {}

    Channel &operator=(Channel other) noexcept {
        std::swap(context_, other.context_);
        std::swap(handle_, other.handle_);
        return *this;
    }

    ~Channel() {
        if (!handle_ || detail::Process::is_out_of_reach()) return;
        if (pst_channel_destroy(handle_) == PST_OK) return;
        context_->abandon();
        pst_channel_destroy(handle_);
    }

    /// Ends the channel now. In the middle of a round this throws, and changes nothing.
    void close() {
        if (handle_) check(pst_channel_destroy(handle_));
        handle_ = nullptr;
    }

    void start() { check(pst_start(handle_)); }

    // Any thread may call these four.

    void ready(int partition) { check(pst_pready(handle_, partition)); }

    /// From `first` to `last`, both included.
    void ready_range(int first, int last) { check(pst_pready_range(handle_, first, last)); }

    void ready_list(Indices partitions) {
        check(pst_pready_list(handle_, partitions.data(), partitions.size()));
    }

    bool arrived(int partition) { return detail::ask(pst_parrived, handle_, partition); }

    bool test() { return detail::ask(pst_test, handle_); }

    void wait() {
        if (!handle_) detail::throw_gone("pst::Channel was closed or moved from");
        context_->run([&] { return pst_wait(handle_); });
    }

    pst_channel *handle() const noexcept { return handle_; }

  private:
    friend class ChannelGroup;

    explicit Channel(Context &context) : context_(detail::shared(context)) {}

    template <class Items> static std::int64_t partition_size(const Items &buffer, int partitions) {
        static_assert(std::is_lvalue_reference_v<Items> || detail::is_span<Items>,
                      "a temporary buffer would not outlive the channel");
        if (partitions < 1) return 0; // the library says why
        auto parts = static_cast<std::size_t>(partitions);
        const Span items(buffer);
        if (items.size() % parts != 0)
            throw Error(PST_ERROR_ARGUMENT,
                        "pst::Channel: " + std::to_string(items.size()) +
                            " items cannot be cut into " + std::to_string(parts) +
                            " equal partitions; for a shorter last one, give options.total_count");
        return static_cast<std::int64_t>(detail::as_bytes(items).size() / parts);
    }

    std::shared_ptr<detail::SharedContext> context_;
    pst_channel *handle_ = nullptr;
};

/// Channels of one context that start and finish together, such as the faces of a halo. It only
/// names them: each must stay open while the group is used.
class ChannelGroup {
  public:
    ChannelGroup() = default;
    ChannelGroup(const ChannelGroup &) = default;
    ChannelGroup(ChannelGroup &&) = default;
    ChannelGroup &operator=(const ChannelGroup &) = default;
    ChannelGroup &operator=(ChannelGroup &&) = default;

    ChannelGroup(std::initializer_list<std::reference_wrapper<const Channel>> channels) {
        for (const Channel &channel : channels) add(channel);
    }

    void add(const Channel &channel) {
        if (!channel.handle_) detail::throw_gone("pst::Channel was closed or moved from");
        handles_.push_back(channel.handle_);
        context_ = channel.context_.get();
    }

    void start() { check(pst_start_all(handles_.data(), count())); }
    bool test() { return detail::ask(pst_test_all, handles_.data(), count()); }

    void wait() {
        if (context_) context_->run([&] { return pst_wait_all(handles_.data(), count()); });
    }

  private:
    int count() const noexcept { return static_cast<int>(handles_.size()); }

    std::vector<pst_channel *> handles_{};
    detail::SharedContext *context_ = nullptr;
};

} // namespace pst

#endif
