// The only nodes that may be a link's destination, from a user's list.
#pragma once

#include <memory>

#include "sluice/formats.h"
#include "storage/dataset/graph.h"
#include "storage/ids/sides.h"

namespace sluice {

class Candidates {
 public:
  // The bytes that they keep, which is a bit for each node. Reading them takes LeastNodeListMemory.
  static uint64_t Footprint(const Graph& dataset);

  // Returns null if `file` is empty. The list may have repeats, and is read as ReadEndList does.
  static std::unique_ptr<Candidates> Read(const Resources& resources, const Graph& dataset,
                                          const Path& file, const ReadOptions& options,
                                          Side end = Side::kDst);

  bool Has(NodeId node) const { return ((words_[node / 64] >> (node % 64)) & 1) != 0; }
  uint64_t Digest() const;

 private:
  Array<uint64_t> words_;
};

}  // namespace sluice
