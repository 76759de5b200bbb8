// A vector for a node that has no link yet, from its columns: the attribute-to-feature mapping of
// Gantner et al. 2010, as a ridge regression from the columns of linked nodes to their vectors.
//
// A row's terms are hashed into a fixed number of buckets. A number is a term for its sign and
// power of two, so it needs no scale and its effect need not be linear. A category or a word is a
// term, and a vector has one for each of its values, once it has length 1.
#pragma once

#include <span>

#include "storage/dataset/graph.h"
#include "storage/relational/stored_rows.h"

namespace sluice {

class ColumnRegression {
 public:
  static uint64_t Footprint(const NodeSet& set, uint32_t dim);

  // `set` outlives the regression. `vectors` has `dim` floats for each node of a link view, in
  // which node 0 of `set` is `first`. It learns from an even sample of those that are not zero.
  ColumnRegression(const Resources& resources, const NodeSet& set, NodeId first,
                   const BlockFile& vectors, uint32_t dim);

  // Sets `vector` to that of `node`. Nodes must ascend from call to call.
  void Predict(NodeId node, std::span<float> vector);

 private:
  struct Term {
    uint32_t bucket;
    float value;
  };

  std::span<const Term> TermsOf(LatestRows& rows, NodeId node);
  void Solve(std::span<double> products);

  const NodeSet& set_;
  uint32_t dim_;
  Array<uint32_t> cells_;
  Array<float> buckets_;
  Array<Term> terms_;
  Array<double> weights_;  // A row of `dim_` for each bucket.
  LatestRows rows_;
};

}  // namespace sluice
