// The edges of one layer of a batch, and the rows that they are added into.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/matrix.h"
#include "storage/base/arithmetic.h"

namespace sluice {

// Where a source row goes: into a destination's neighbour sum, or into its root, the node's own
// row. The first row to arrive overwrites, so that accumulators are never cleared.
class Target {
 public:
  static constexpr int kFlagBits = 2;

  // `first` marks the first row to reach the destination's sum. Such a target sorts before the
  // destination's others from the same source.
  static constexpr Target Neighbour(uint32_t destination, bool first) {
    return Target((destination << kFlagBits) | static_cast<uint32_t>(!first));
  }
  static constexpr Target Root(uint32_t destination) {
    return Target((destination << kFlagBits) | 2U);
  }

  Target() = default;
  constexpr explicit Target(uint32_t bits) : bits_(bits) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr uint32_t destination() const { return bits_ >> kFlagBits; }
  constexpr bool root() const { return (bits_ & 2U) != 0; }
  constexpr bool first() const { return (bits_ & 1U) == 0; }

 private:
  uint32_t bits_;
};

// The position of the edge that a layer adds from a node to itself, which the graph does not have.
inline constexpr uint64_t kSelfLoop = UINT64_MAX;

// The rows at the two ends of an edge.
struct EdgeRows {
  uint32_t source;
  uint32_t destination;
};

// The edges of one hop, by destination (CSC) and by source (CSR). Every source has at least one
// target. An edge's *place* is its position in `indices`.
struct Edges {
  constexpr Range Into(size_t destination) const {
    return {indptr[destination], indptr[destination + 1]};
  }
  constexpr Range OutOf(size_t source) const { return {offsets[source], offsets[source + 1]}; }
  constexpr Range OfRelation(size_t relation) const {
    return {relation_offsets[relation], relation_offsets[relation + 1]};
  }
  constexpr float WeightAt(size_t place) const {
    return edge_weights == nullptr ? 1 : edge_weights[place];
  }

  size_t sources = 0;
  size_t destinations = 0;
  size_t count = 0;  // The number of edges, not counting those into roots.

  // The edges by destination. Destination d has the sources indices[indptr[d]] up to, but not
  // including, indices[indptr[d + 1]], in ascending order.
  const uint32_t* indptr = nullptr;
  const uint32_t* indices = nullptr;
  const float* edge_weights = nullptr;  // One weight for each place. Null if all are 1.
  const float* normalisers = nullptr;   // What each destination's sum is multiplied by.
  const uint32_t* own_rows = nullptr;   // Each destination's index among the sources.

  // The edges by source, including those into roots. Source s has the entries of `targets` and
  // `places` from offsets[s] up to offsets[s + 1].
  const uint32_t* offsets = nullptr;
  const Target* targets = nullptr;
  const uint32_t* places = nullptr;

  // For a layer that tells relations apart: the relation at each place, and the edges by relation.
  // Relation r has the entries of `relation_edges` from relation_offsets[r] up to the next offset.
  const uint32_t* relations = nullptr;
  const uint32_t* relation_offsets = nullptr;
  const EdgeRows* relation_edges = nullptr;
};

// A layer's input: for each destination, `dim` f32 sums and then perhaps `dim` roots. The sums of a
// destination with no edges may be left unwritten, and are never read.
struct Accumulators {
  constexpr FeatureType root_type() const {
    return narrow ? FeatureType::kBf16 : FeatureType::kF32;
  }
  constexpr size_t row_bytes() const {
    return (dim * sizeof(float)) + (roots ? RoundUp(dim * (narrow ? 2 : 4), 4) : 0);
  }
  // The type in which rows that are stored as `type` can be kept with no change in the result.
  constexpr FeatureType KeptType(FeatureType type) const {
    return narrow && type == FeatureType::kF32 ? FeatureType::kBf16 : type;
  }

  std::byte* data = nullptr;
  size_t rows = 0;
  uint32_t dim = 0;
  bool roots = false;
  // Whether f32 rows are rounded to bf16 before they are added, and roots are stored as bf16.
  bool narrow = false;
};

}  // namespace sluice
