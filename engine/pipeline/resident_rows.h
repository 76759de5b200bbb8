#pragma once

#include <cstdint>

#include "engine/pipeline/batch.h"
#include "engine/pipeline/row_pass.h"

namespace sluice {

// A table of rows that is read once and kept, in the narrowest type that changes no result. A batch
// then pulls its rows destination by destination, which moves a fraction of the memory that adding
// them into scattered accumulators does, and gives the same sums.
class ResidentRows {
 public:
  static uint64_t Footprint(const RowTable& table, Accumulators::Roots roots);

  // Reads the table. `roots` is that of the accumulators that it will fill.
  ResidentRows(Scanner& scanner, const RowTable& table, Accumulators::Roots roots);

  // `keys` are a sampled hop's, in the order of their destinations.
  void Aggregate(EdgeKeys edge_keys, std::span<const uint64_t> keys,
                 const Accumulators& into) const;

 private:
  ThreadPool& pool_;
  FeatureType type_;
  Buffer rows_;
};

}  // namespace sluice
