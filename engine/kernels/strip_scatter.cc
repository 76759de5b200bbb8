#include "engine/kernels/strip_scatter.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "engine/kernels/aggregate.h"

namespace sluice {
namespace {

// At least half of them have destinations.
size_t BandsFor(int threads) { return threads == 1 ? 1 : size_t{4} * threads; }

// The starts have one entry more while they serve as each band's next free entry. Two runs share no
// cache line.
size_t StartsInRun(size_t bands) { return RoundUp(bands + 2, 16); }

}  // namespace

uint64_t StripScatter::Footprint(const Edges& edges, size_t most_runs, int threads) {
  return ChargeFor<Entry>(edges.count + edges.destinations) +
         ChargeFor<uint32_t>(most_runs * StartsInRun(BandsFor(threads)));
}

StripScatter::StripScatter(ThreadPool& pool, BufferManager& memory, const Edges& edges,
                           size_t most_runs)
    : pool_(pool),
      edges_(edges),
      bands_(BandsFor(pool.threads())),
      band_bits_(std::bit_width(edges.destinations / bands_)),
      entries_(memory.AllocateArray<Entry>(edges.offsets[edges.sources], "a layer's edges")),
      starts_(memory.AllocateArray<uint32_t>(most_runs * StartsInRun(bands_), "a layer's edges")) {}

void StripScatter::Deal(size_t run, Range sources) const {
  const std::span<uint32_t> starts = starts_.span().subspan(run * StartsInRun(bands_), bands_ + 2);
  std::ranges::fill(starts, 0);
  starts[0] = edges_.offsets[sources.begin];
  for (size_t edge = starts[0], end = edges_.offsets[sources.end]; edge < end; ++edge)
    ++starts[BandOf(edge) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (uint32_t source = sources.begin; source < sources.end; ++source) {
    const Range list = edges_.OutOf(source);
    for (uint32_t edge = list.begin; edge < list.end; ++edge)
      entries_[starts[BandOf(edge) + 1]++] = {source, edge};
  }
}

void StripScatter::Add(size_t runs, const float* strip, size_t first_source,
                       const Accumulators& into) const {
  const float* const weights = edges_.edge_weights;
  pool_.ParallelFor(CeilDiv(into.rows, size_t{1} << band_bits_), [&](size_t band, int) {
    RowAdder adder(FeatureType::kF32, into, {0, into.rows}, weights == nullptr ? 0 : 1);
    for (size_t run = 0; run < runs; ++run) {
      const uint32_t* const start = &starts_[(run * StartsInRun(bands_)) + band];
      for (const auto [source, edge] : entries_.span().subspan(start[0], start[1] - start[0])) {
        adder.Add(reinterpret_cast<const std::byte*>(strip + ((source - first_source) * into.dim)),
                  edges_.targets[edge],
                  weights == nullptr ? nullptr : weights + edges_.places[edge]);
      }
    }
    adder.Flush();
  });
}

}  // namespace sluice
