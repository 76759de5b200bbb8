// The kernels of a shelf of rows, which engine/rows/row_shelf.h describes.
#pragma once

#include "engine/kernels/edge_key.h"
#include "engine/kernels/portable/per_batch.h"

namespace sluice::portable {

inline constexpr uint32_t kNotShelved = UINT32_MAX;
inline constexpr uint64_t kNoNode = UINT64_MAX;

// A row that comes to the shelf.
struct Arrival {
  uint64_t node;
  uint64_t evicted;  // The node that had its place, or kNoNode.
  uint64_t place;
};

// Copies packed rows to their places, and records where they are.
struct ShelveRows {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t i, const Team& team) const {
    row_bytes % sizeof(uint32_t) == 0 ? Copy<uint32_t>(i, team) : Copy<uint16_t>(i, team);
    if (places == nullptr) return;
    team.Once([&] {
      if (arrivals[i].evicted != kNoNode) places[arrivals[i].evicted] = kNotShelved;
      places[arrivals[i].node] = static_cast<uint32_t>(arrivals[i].place);
    });
  }

  template <typename Word, typename Team>
  SLUICE_PORTABLE void Copy(size_t i, const Team& team) const {
    const auto* const in = reinterpret_cast<const Word*>(from + (i * row_bytes));
    auto* const out = reinterpret_cast<Word*>(shelf + (arrivals[i].place * row_bytes));
    team.For(row_bytes / sizeof(Word), [=](size_t c) { out[c] = in[c]; });
  }

  size_t rows = 0;
  size_t row_bytes = 0;
  const Arrival* arrivals = nullptr;
  const std::byte* from = nullptr;
  std::byte* shelf = nullptr;
  uint32_t* places = nullptr;  // The place of each node's row. Null if the host keeps it up.
};

// Makes the keys of one batch's last hop name their sources' places on the shelf.
struct NamePlaces {
  SLUICE_PORTABLE void operator()(size_t /*batch*/, size_t d) const {
    for (size_t edge = indptr[d]; edge < indptr[d + 1]; ++edge) Rename(keys[edge]);
    if (roots) Rename(keys[indptr[destinations] + d]);
  }

  SLUICE_PORTABLE void Rename(uint64_t& key) const {
    const uint64_t node = edge_keys.SourceOf(key);
    const uint32_t place = node < nodes ? places[node] : kNotShelved;
    if (place == kNotShelved) damage.Raise();
    key = edge_keys.Pack(place == kNotShelved ? 0 : place, edge_keys.TargetOf(key));
  }

  size_t destinations = 0;
  bool roots = false;
  const uint32_t* indptr = nullptr;
  uint64_t* keys = nullptr;
  EdgeKeys edge_keys{1};
  uint64_t nodes = 0;
  const uint32_t* places = nullptr;
  DamageFlag damage;  // Raised by a source that its part's halo lacks.
};

}  // namespace sluice::portable
