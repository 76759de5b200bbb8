// Aggregation with no per-edge messages. Each sum takes its rows in ascending order of source.
#pragma once

#include "engine/kernels/edge_key.h"
#include "engine/kernels/portable/per_batch.h"
#include "engine/kernels/portable/rows.h"

namespace sluice::portable {

// Aggregates the rows of the layer before into `sums`, and copies each destination's own row to
// `roots`. Either output may be left out.
struct Gather {
  constexpr size_t tasks() const { return edges.destinations; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    if (roots) {
      team.For(columns, [to = roots[destination],
                         from = in[edges.own_rows[destination]]](size_t c) { to[c] = from[c]; });
    }
    if (!sums) return;
    const Range list = edges.Into(destination);
    team.Combine(sums[destination], columns, list.size(), [&](size_t i) {
      return Term{in[edges.indices[list.begin + i]], edges.WeightAt(list.begin + i)};
    });
  }

  Edges edges;
  size_t columns = 0;
  ConstRows in;
  Rows sums;
  Rows roots;
};

struct GatherBackward {
  constexpr size_t tasks() const { return edges.sources; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t source, const Team& team) const {
    const Range list = edges.OutOf(source);
    team.Combine(gradient[source], columns, list.size(), [&](size_t i) {
      const Target target = edges.targets[list.begin + i];
      if (target.root()) return roots ? Term{roots[target.destination()]} : Term{};
      if (!sums) return Term{};
      return Term{sums[target.destination()], edges.WeightAt(edges.places[list.begin + i])};
    });
  }

  Edges edges;
  size_t columns = 0;
  ConstRows sums;  // The gradients of Gather's outputs.
  ConstRows roots;
  Rows gradient;
};

// The first layer's aggregation, from a slab of feature rows on the device. `into` already has what
// the rows before the slab add, so each sum has one order wherever the slabs are cut.
struct Pull {
  static constexpr size_t kLaneBytes = 16;
  static constexpr size_t kRowsInFlight = 4;

  constexpr size_t tasks() const { return into.rows; }

  // The edges into `destination` whose sources' rows are in the slab.
  SLUICE_PORTABLE Range SlabEdges(size_t destination) const {
    const Range list{indptr[destination], indptr[destination + 1]};
    if (list.size() == 0 || (Has(keys[list.begin]) && Has(keys[list.end - 1]))) return list;
    const auto first_from = [&](uint64_t row) {
      return PartitionPoint(list,
                            [&](size_t edge) { return edge_keys.SourceOf(keys[edge]) < row; });
    };
    const size_t begin = first_from(rows.begin);
    const size_t end = first_from(rows.end);
    return {begin, end < begin ? begin : end};  // A damaged list may not ascend.
  }
  // Whether the destination's sum has a value before `list`, its edges in the slab, is added.
  constexpr bool Begun(size_t destination, Range list) const {
    return all_begun || list.begin > indptr[destination];
  }
  constexpr uint64_t RootKey(size_t destination) const {
    return keys[indptr[into.rows] + destination];
  }
  constexpr bool Has(uint64_t key) const {
    return edge_keys.SourceOf(key) - rows.begin < rows.size();
  }
  // The source's row within the slab. The first stands in for any that is outside it.
  constexpr uint64_t RowOf(uint64_t key) const {
    return Has(key) ? edge_keys.SourceOf(key) - rows.begin : 0;
  }
  constexpr float WeightAt(size_t edge) const {
    return norms == nullptr ? edge_weights[edge] : edge_weights[edge] * norms[RowOf(keys[edge])];
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    type == FeatureType::kF32 ? AddAll<float>(destination, team)
                              : AddAll<uint16_t>(destination, team);
    if (!into.roots || !Has(RootKey(destination))) return;
    const std::byte* const from =
        table + (RowOf(RootKey(destination)) * into.dim * ElementBytes(type));
    std::byte* const to = into.data + (destination * into.row_bytes()) + (into.dim * sizeof(float));
    const size_t quads = into.dim / kQuad;
    team.For(quads, [&](size_t quad) {
      StoreQuadAs(QuadOf(from, type, quad * kQuad), to, into.root_type(), quad * kQuad);
    });
    team.For(into.dim % kQuad, [&](size_t more) {
      const size_t c = (quads * kQuad) + more;
      StoreAs(ElementOf(from, type, c), to, into.root_type(), c);
    });
  }

  template <typename Element, typename Team>
  SLUICE_PORTABLE void AddAll(size_t destination, const Team& team) const {
    constexpr size_t kWide = kLaneBytes / sizeof(Element);
    const Range list = SlabEdges(destination);
    if (list.size() == 0) return;
    if (into.dim % kWide == 0 && Packet<Element, kWide>::Fits(table)) {
      team.For(into.dim / kWide, [&](size_t i) { Add<Element, kWide>(destination, list, i); });
    } else {
      team.For(into.dim, [&](size_t i) { Add<Element, 1>(destination, list, i); });
    }
  }

  // Adds packet `packet` of each row of `list`. Several rows are loaded before the first is added.
  template <typename Element, size_t kCount>
  SLUICE_PORTABLE void Add(size_t destination, Range list, size_t packet) const {
    using Sums = Packet<float, kCount>;
    const auto* const packets = reinterpret_cast<const Packet<Element, kCount>*>(table) + packet;
    float* const to =
        reinterpret_cast<float*>(into.data + (destination * into.row_bytes())) + (packet * kCount);
    Sums sums = Begun(destination, list) ? Sums::Load(to) : Sums{};
    for (size_t first = list.begin; first < list.end; first += kRowsInFlight) {
      Packet<Element, kCount> loaded[kRowsInFlight];
      for (size_t i = 0; i < kRowsInFlight; ++i)
        loaded[i] = packets[RowOf(keys[Least(first + i, list.end - 1)]) * (into.dim / kCount)];
      for (size_t i = 0; i < kRowsInFlight; ++i) {
        if (first + i >= list.end) continue;
        const float weight = edge_weights == nullptr ? 1 : WeightAt(first + i);
        for (size_t c = 0; c < kCount; ++c) sums.at[c] += weight * ValueOf(loaded[i].at[c]);
      }
    }
    sums.Store(to);
  }

  constexpr float ValueOf(float value) const {
    return into.narrow ? FromBf16(ToBf16(value)) : value;
  }
  constexpr float ValueOf(uint16_t bits) const { return FromHalf(bits, type); }

  const std::byte* table = nullptr;  // The slab: into.dim columns of `type`.
  FeatureType type = FeatureType::kF32;
  Range rows{0, UINT64_MAX};  // The sources whose rows are in the slab.
  // Optional, with `edge_weights`: the norm of each row of the slab, which multiplies its edges'
  // weights.
  const float* norms = nullptr;

  EdgeKeys edge_keys{1};
  const uint32_t* indptr = nullptr;
  const uint64_t* keys = nullptr;       // The edges' keys by destination, and then each root's key.
  const float* edge_weights = nullptr;  // One weight for each edge. Null if all are 1.
  Accumulators into;
  bool all_begun = false;  // Whether every sum has a value before the first of these edges.
};

}  // namespace sluice::portable
