#pragma once

#include <algorithm>

#include "engine/kernels/portable/link.h"
#include "sluice/train.h"

namespace sluice {

// How links are scored. In a directed graph a relation has a second vector, for asking from the
// destination which source it has.
struct LinkShape {
  portable::Scoring scoring() const {
    return static_cast<portable::Scoring>(static_cast<int>(decoder) -
                                          static_cast<int>(Decoder::kDot));
  }
  // The floats in a query or a key.
  uint32_t width() const { return dim + (decoder == Decoder::kTransE ? 2 : 0); }

  bool has_relation_vectors() const { return decoder != Decoder::kDot; }
  uint32_t relation_rows() const { return std::max(relations, 1U) * (undirected ? 1 : 2); }
  uint32_t RelationRow(uint32_t relation, bool backwards) const {
    return relation + (backwards && !undirected ? std::max(relations, 1U) : 0);
  }

  Decoder decoder = Decoder::kDot;
  uint32_t dim = 0;
  uint32_t relations = 0;  // The number of relations. 0 if edges have no types.
  bool undirected = false;
};

}  // namespace sluice
