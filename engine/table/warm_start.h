#pragma once

#include "engine/table/vectors.h"

namespace sluice {

// Consecutive nodes of an earlier run, and the number that the first of them has now.
struct RowMove {
  Range from;
  NodeId to = 0;
};

// The vectors of an earlier run, for the nodes of a newer graph that have the same ids.
class WarmStart {
 public:
  static constexpr uint64_t kFootprint = MiB(20);

  // Throws unless `run` has learned vectors of `dim` values, and is not the run at `out`. With
  // `moves`, those say where its nodes are now, and ids are not compared.
  WarmStart(const Resources& resources, Path run, const RunVectors& vectors, uint32_t dim,
            const Path& out, std::vector<RowMove> moves = {});

  // Copies the vectors into `table`, and returns how many nodes had a trained one. The optimiser's
  // state stays as it is.
  uint64_t Fill(const Graph& dataset, LearnedTable& table, const VectorLayout& layout) const;

 private:
  const Resources& resources_;
  Path run_;
  std::vector<RowMove> moves_;
  VectorsFile file_;
};

}  // namespace sluice
