#pragma once

#include "engine/table/vectors.h"

namespace sluice {

// The vectors of an earlier run, for the nodes of a newer graph that have the same ids.
class WarmStart {
 public:
  static constexpr uint64_t kFootprint = MiB(20);

  // Throws unless `run` has learned vectors of `dim` values, and is not the run at `out`.
  WarmStart(const Resources& resources, Path run, const RunVectors& vectors, uint32_t dim,
            const Path& out);

  // Copies the vectors into `table`, and returns how many nodes had a trained one. The optimiser's
  // state stays as it is.
  uint64_t Fill(const Graph& dataset, LearnedTable& table, const VectorLayout& layout) const;

 private:
  const Resources& resources_;
  Path run_;
  VectorsFile file_;
};

}  // namespace sluice
