// Aggregation with no per-edge messages. Each sum takes its rows in ascending order of source.
#pragma once

#include "engine/kernels/edge_key.h"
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

// The first layer's aggregation, from the feature rows that a device keeps. Those are the last rows
// of the feature table: `into` already has what the rows before them add, so the order is the same
// wherever the cut is.
struct Pull {
  constexpr size_t tasks() const { return into.rows; }

  // The edges into `destination` whose sources' rows are kept.
  constexpr Range KeptEdges(size_t destination) const {
    Range list{indptr[destination], indptr[destination + 1]};
    while (list.begin < list.end && edge_keys.SourceOf(keys[list.begin]) < first_row) ++list.begin;
    return list;
  }
  constexpr uint64_t RootKey(size_t destination) const {
    return keys[indptr[into.rows] + destination];
  }
  constexpr uint64_t RowOf(uint64_t key) const { return edge_keys.SourceOf(key) - first_row; }
  constexpr float WeightAt(size_t edge) const {
    return norms == nullptr ? edge_weights[edge] : edge_weights[edge] * norms[RowOf(keys[edge])];
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    const size_t row_bytes = size_t{into.dim} * ElementBytes(type);
    const auto element = [&](uint64_t key, size_t c) {
      return ElementOf(table + (RowOf(key) * row_bytes), type, c);
    };
    auto* const sums = reinterpret_cast<float*>(into.data + (destination * into.row_bytes()));
    const Range list = KeptEdges(destination);
    const bool begun = list.begin > indptr[destination];
    team.For(into.dim, [&](size_t c) {
      float sum = begun ? sums[c] : 0;
      for (size_t edge = list.begin; edge < list.end; ++edge) {
        sum += (edge_weights == nullptr ? 1 : WeightAt(edge)) * element(keys[edge], c);
      }
      sums[c] = sum;
    });
    if (!into.roots || edge_keys.SourceOf(RootKey(destination)) < first_row) return;
    team.For(into.dim, [&, key = RootKey(destination)](size_t c) {
      if (into.narrow) {
        reinterpret_cast<uint16_t*>(sums + into.dim)[c] = ToBf16(element(key, c));
      } else {
        sums[into.dim + c] = element(key, c);
      }
    });
  }

  const std::byte* table = nullptr;  // The kept rows: into.dim columns of into.KeptType.
  FeatureType type = FeatureType::kF32;
  uint64_t first_row = 0;  // The source whose row is the table's first.
  // Optional, with `edge_weights`: each kept row's norm, which multiplies its edges' weights.
  const float* norms = nullptr;

  EdgeKeys edge_keys{1};
  const uint32_t* indptr = nullptr;
  const uint64_t* keys = nullptr;       // The edges' keys by destination, and then each root's key.
  const float* edge_weights = nullptr;  // One weight for each edge. Null if all are 1.
  Accumulators into;
};

}  // namespace sluice::portable
