// Sampling one hop on a device, with a lane for each destination. The results are those of
// engine/sample/sampler.cc, to the bit.
#pragma once

#include "engine/kernels/aggregation.h"
#include "engine/kernels/edge_key.h"
#include "engine/kernels/portable/lists.h"

namespace sluice::portable {

// Writes `count` distinct values of `range`, ascending, every subset being equally likely. Floyd's
// algorithm (Bentley and Floyd 1987) takes k of n with k draws: for each j in [n - k, n), draw from
// [0, j], and take j itself if the draw was taken before.
SLUICE_PORTABLE inline void DrawAscending(RandomKey key, Range range, uint64_t* out, size_t count) {
  if (count == range.size()) {
    for (size_t i = 0; i < count; ++i) out[i] = range.begin + i;
    return;
  }
  RandomStream random(key);
  for (size_t taken = 0; taken < count; ++taken) {
    const uint64_t j = range.size() - count + taken;
    const uint64_t drawn = range.begin + random.Below(j + 1);
    const size_t place = LowerBound(out, {0, taken}, drawn);
    if (place < taken && out[place] == drawn) {
      out[taken] = range.begin + j;
      continue;
    }
    for (size_t i = taken; i > place; --i) out[i] = out[i - 1];
    out[place] = drawn;
  }
}

// The destinations of a hop, and where their lists are among the graph's edges.
struct Destinations {
  // A hop that draws nothing looks up no lists, and they count as empty.
  constexpr Range ListOf(size_t batch, size_t d) const {
    if (!begins || ends[batch][d] < begins[batch][d]) return {};
    return {begins[batch][d], ends[batch][d]};
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> nodes;  // Distinct, ascending.
  PerBatch<const uint64_t> begins;
  PerBatch<const uint64_t> ends;
};

// Gives an empty list to each destination that is in none of its batch's ranges of nodes.
struct CloseLists {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (d >= counts[batch]) return;
    const uint64_t node = nodes[batch][d];
    const Range* const ranges = listed[batch];
    const size_t at =
        PartitionPoint({0, listed.stride}, [&](size_t i) { return ranges[i].end <= node; });
    if (at == listed.stride || node < ranges[at].begin) begins[batch][d] = ends[batch][d] = 0;
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> nodes;
  PerBatch<const Range> listed;  // Ascending. Each batch's fill its stride.
  PerBatch<uint64_t> begins;
  PerBatch<uint64_t> ends;
};

// Sets `sizes` to the number of neighbours that each destination draws.
struct CountDraws {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (d >= to.counts[batch]) return;
    if (to.begins && to.ends[batch][d] - to.begins[batch][d] > most_degree) damage.Raise();
    sizes[batch][d] = Least(to.ListOf(batch, d).size(), most_drawn);
  }

  Destinations to;
  uint64_t most_degree = 0;
  uint32_t most_drawn = 0;
  PerBatch<uint32_t> sizes;
  DamageFlag damage;
};

struct DrawPositions {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (d >= to.counts[batch]) return;
    const uint32_t* const start = starts[batch] + d;
    DrawAscending(keys[batch].With(to.nodes[batch][d]), to.ListOf(batch, d),
                  positions[batch] + start[0], start[1] - start[0]);
  }

  Destinations to;
  const RandomKey* keys = nullptr;  // The key of this hop of each batch.
  PerBatch<const uint32_t> starts;  // The running sum of CountDraws::sizes.
  PerBatch<uint64_t> positions;
};

// An edge that a batch of links may not see.
struct HiddenEdge {
  constexpr bool operator<(const HiddenEdge& other) const {
    return destination != other.destination ? destination < other.destination
                                            : source < other.source;
  }

  uint64_t destination;
  uint64_t source;
};

// What a hop has drawn, before any edge is hidden or added. The last three arrays are optional.
struct Draws {
  constexpr Range Of(size_t batch, size_t d) const {
    return {starts[batch][d], starts[batch][d + 1]};
  }
  SLUICE_PORTABLE bool Hides(size_t batch, uint64_t destination, size_t drawn) const {
    if (!hidden) return false;
    const HiddenEdge edge{destination, sources[batch][drawn]};
    const size_t place = LowerBound(hidden[batch], {0, hidden.stride}, edge);
    return place < hidden.stride && !(edge < hidden[batch][place]);
  }

  PerBatch<const uint32_t> starts;
  PerBatch<const uint64_t> positions;
  PerBatch<const uint64_t> sources;
  PerBatch<const uint32_t> weights;  // The bits of floats.
  PerBatch<const uint32_t> relations;
  PerBatch<const HiddenEdge> hidden;  // Ascending. Each batch's fill its stride.
};

// Sets `sizes` to the number of edges that each destination ends up with.
struct CountEdges {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (d >= to.counts[batch]) return;
    const Range mine = draws.Of(batch, d);
    uint32_t size = own_edge ? 1 : 0;
    for (size_t i = mine.begin; i < mine.end; ++i)
      size += draws.Hides(batch, to.nodes[batch][d], i) ? 0 : 1;
    sizes[batch][d] = size;
  }

  Destinations to;
  Draws draws;
  bool own_edge = false;
  PerBatch<uint32_t> sizes;
};

// A hop's edges by destination, as in a BatchInput. The last three arrays are optional.
struct HopEdges {
  uint32_t* key_counts = nullptr;
  PerBatch<uint32_t> indptr;
  PerBatch<uint64_t> keys;
  PerBatch<float> normalisers;
  PerBatch<float> weights;
  PerBatch<uint64_t> positions;
  PerBatch<uint32_t> relations;
};

// Fills in all of `out` but its `indptr`, which is the running sum of CountEdges::sizes.
struct MakeKeys {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    const size_t destinations = to.counts[batch];
    if (d >= destinations) return;
    const uint64_t node = to.nodes[batch][d];
    const Range list{out.indptr[batch][d], out.indptr[batch][d + 1]};
    const uint64_t degree = to.ListOf(batch, d).size();
    const uint64_t taken = list.size() - (aggregation.own_edge() ? 1 : 0);
    size_t place = list.begin;
    const auto add = [&](uint64_t source, float weight, uint64_t position) {
      const uint64_t key = edge_keys.Pack(source, Target::Neighbour(d, place == list.begin));
      if (place > list.begin && key < out.keys[batch][place - 1]) damage.Raise();
      out.keys[batch][place] = key;
      if (out.weights) out.weights[batch][place] = weight;
      if (out.positions) out.positions[batch][place] = position;
      ++place;
    };
    const Range drawn = draws.Of(batch, d);
    bool owes_own_edge = aggregation.own_edge();
    for (size_t i = drawn.begin; i <= drawn.end; ++i) {
      if (owes_own_edge && (i == drawn.end || draws.sources[batch][i] >= node)) {
        add(node, Aggregation::OwnWeight(degree, taken), kSelfLoop);
        owes_own_edge = false;
      }
      if (i == drawn.end || draws.Hides(batch, node, i)) continue;
      if (out.relations) out.relations[batch][place] = draws.relations[batch][i];
      add(draws.sources[batch][i], FloatAt(draws.weights, batch, i), draws.positions[batch][i]);
    }
    out.normalisers[batch][d] = aggregation.Normaliser(degree, taken, FloatAt(norms, batch, d));
    const size_t edges = out.indptr[batch][destinations];
    if (aggregation.roots) out.keys[batch][edges + d] = edge_keys.Pack(node, Target::Root(d));
    if (d == 0) out.key_counts[batch] = edges + (aggregation.roots ? destinations : 0);
  }

  SLUICE_PORTABLE static float FloatAt(PerBatch<const uint32_t> bits, size_t batch, size_t i) {
    return bits ? std::bit_cast<float>(bits[batch][i]) : 1;
  }

  Destinations to;
  Draws draws;
  PerBatch<const uint32_t> norms;  // The bits of each destination's norm, if the hop has norms.
  Aggregation aggregation;
  EdgeKeys edge_keys{1};
  HopEdges out;
  DamageFlag damage;  // Raised by a list that does not ascend.
};

// Multiplies the weight of each edge whose source is in `norms` by that source's norm.
struct ApplySourceNorms {
  SLUICE_PORTABLE void operator()(size_t batch, size_t place) const {
    if (place >= edge_counts[batch]) return;
    const uint64_t source = edge_keys.SourceOf(edges.keys[batch][place]);
    if (norms.Has(source)) edges.weights[batch][place] *= norms.At<float>(source);
  }

  const uint32_t* edge_counts = nullptr;
  EdgeKeys edge_keys{1};
  HopEdges edges;
  Slab norms;
};

}  // namespace sluice::portable
