// Part of postillion.hpp: ring timing.
#ifndef POSTILLION_RING_HPP
#define POSTILLION_RING_HPP

#include "context.hpp"

namespace pst {

enum class Via : std::uint32_t {
    mpi = PST_VIA_MPI,
    postmaster = PST_VIA_POSTMASTER,
    partitioned = PST_VIA_PARTITIONED,
};

struct RingOptions {
    Via via = Via::mpi;
    std::vector<std::size_t> sizes{}; // in bytes; none: the default ones
    std::uint64_t tests = 0;          // circuits of each size; 0: the default
    bool progress = false;
};

using Circuit = pst_circuit;
using Hop = pst_hop;

/// Owns the times of a message around all ranks. Making one is collective, and does the timing.
class Ring {
  public:
    explicit Ring(Context &context, const RingOptions &options = {}) {
        detail::shared(context)->run_owning(ring_, [&](pst_ring **out) {
            return pst_ring_time(context.handle(), static_cast<std::uint32_t>(options.via),
                                 options.sizes.data(), options.sizes.size(), options.tests,
                                 options.progress ? PST_RING_PROGRESS : 0, out);
        });
    }

    /// One for each size.
    std::vector<Circuit> circuits() const { return detail::collect(pst_ring_circuit, handle()); }

    /// One from each rank to the next. Their host names last as long as this object.
    std::vector<Hop> hops() const { return detail::collect(pst_ring_hop, handle()); }

    /// The results as a table.
    std::string report() const { return pst_ring_report(handle()); }

    const pst_ring *handle() const {
        if (!ring_) detail::throw_gone("pst::Ring was moved from");
        return ring_.get();
    }

  private:
    detail::Owner<pst_ring, pst_ring_destroy> ring_{};
};

} // namespace pst

#endif
