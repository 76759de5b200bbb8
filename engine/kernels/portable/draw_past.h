// Drawing a typed block from the ranges that find_past.h has found. The results are those of
// engine/sample/edge_draw.cc, to the bit. engine/batch/typed_batch.h has the arrays' meanings.
#pragma once

#include "engine/kernels/portable/draw.h"
#include "engine/kernels/portable/find_past.h"

namespace sluice::portable {

// Each destination's ranges in all the segments of an edge set.
struct Pasts {
  constexpr SegmentPasts In(size_t segment) const {
    const size_t first = segment * most_destinations;
    return {to, {begins.data + first, begins.stride}, {ends.data + first, ends.stride}};
  }
  constexpr uint64_t Degree(size_t batch, size_t d) const {
    uint64_t degree = 0;
    for (size_t segment = 0; segment < segments; ++segment)
      degree += In(segment).Of(batch, d).size();
    return degree;
  }

  TimedList to;
  size_t segments = 0;
  size_t most_destinations = 0;  // Each segment has this many places in `begins` and `ends`.
  PerBatch<uint64_t> begins;
  PerBatch<uint64_t> ends;
};

// Sets `sizes` to the number of edges that each destination draws, and `marks` to 1 if it has any.
struct SizeDraws {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d)) return;
    const uint64_t degree = pasts.Degree(batch, d);
    if (degree > most_degree) damage.Raise();
    sizes[batch][d] = Least(degree, most_drawn);
    marks[batch][d] = degree > 0 ? 1 : 0;
  }

  Pasts pasts;
  uint64_t most_degree = 0;
  uint32_t most_drawn = 0;
  PerBatch<uint32_t> sizes;
  PerBatch<uint32_t> marks;
  DamageFlag damage;
};

// Lists the destinations that draw any edge.
struct ListDestinations {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d) || ranks[batch][d + 1] == ranks[batch][d]) return;
    const uint32_t i = ranks[batch][d];
    destinations[batch][i] = d;
    degrees[batch][i] = static_cast<float>(pasts.Degree(batch, d));
    if (i == 0) indptr[batch][0] = 0;
    indptr[batch][i + 1] = starts[batch][d + 1];
  }

  Pasts pasts;
  PerBatch<const uint32_t> starts;  // The running sum of SizeDraws::sizes.
  PerBatch<const uint32_t> ranks;   // The running sum of SizeDraws::marks.
  PerBatch<uint32_t> destinations;
  PerBatch<float> degrees;
  PerBatch<uint32_t> indptr;
};

// Chooses the position of each edge. Its word in `sources` gets its destination's time, and node 0.
struct DrawFromPasts {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    const TimedList& to = pasts.to;
    if (!to.Has(batch, d)) return;
    const size_t first = starts[batch][d];
    const size_t count = starts[batch][d + 1] - first;
    const uint64_t degree = pasts.Degree(batch, d);
    uint64_t* const chosen = positions[batch] + first;
    DrawAscending(keys[batch].With(set_key).With(to.TimeAt(batch, d)).With(degree),
                  {latest ? degree - count : 0, degree}, chosen, count);
    uint64_t earlier = 0;  // The destination's edges in the segments before this one.
    for (size_t segment = 0, i = 0; i < count; ++segment) {
      const Range here = pasts.In(segment).Of(batch, d);
      for (; i < count && chosen[i] - earlier < here.size(); ++i) {
        chosen[i] = here.begin + (chosen[i] - earlier);
        sources[batch][first + i] = to.packing.Index(to.words[batch][d]);
      }
      earlier += here.size();
    }
  }

  Pasts pasts;
  PerBatch<const uint32_t> starts;  // The running sum of SizeDraws::sizes.
  const RandomKey* keys = nullptr;  // The key of this hop of each batch.
  uint64_t set_key = 0;             // The edge set's part of each draw's key.
  bool latest = false;              // Take the last edges, and not a uniform sample.
  PerBatch<uint64_t> positions;
  PerBatch<uint64_t> sources;
};

// Puts the source of each edge that is in this slab of neighbours into the edge's word.
struct ReadSources {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (i >= counts[batch] || !neighbours.Has(positions[batch][i])) return;
    const uint64_t node = neighbours.Word(positions[batch][i]);
    if (node >= nodes) return damage.Raise();
    sources[batch][i] = packing.Pack(node, packing.Index(sources[batch][i]));
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> positions;
  IndexedRows packing{0};
  uint64_t nodes = 0;  // The size of the sources' node set.
  PerBatch<uint64_t> sources;
  DamageFlag damage;
  Slab neighbours;
};

}  // namespace sluice::portable
