// The IdKey of each end of many links. Whatever goes by these keys stays the same when the graph is
// imported again, with more nodes or in another order, or is partitioned.
#pragma once

#include <functional>
#include <memory>

#include "storage/import/topology.h"

namespace sluice {

// A LinkSource hands links to its sink. Each call gives the same links, in the same order.
using LinkSource = std::function<void(const TopologyJob::Sink&)>;

// The bytes that a job which has yet to start its loader can lend to sorts and keys. More makes
// them faster, and never changes their result.
inline uint64_t SpareMemory(const BufferManager& memory) {
  constexpr uint64_t kKeptBack = MiB(32);
  return (std::max(memory.available(), kKeptBack) - kKeptBack) / 4;
}

class EndKeys {
 public:
  using Visitor = std::function<void(const Edge& link, uint64_t src_key, uint64_t dst_key)>;

  // The bytes of working memory, not counting `spare` or what a LinkSource takes.
  static constexpr uint64_t kFootprint = MiB(4);

  // The bytes of scratch space for a scan of `links` links, whose destinations mostly come in runs.
  static uint64_t ScratchBytes(const Graph& dataset, uint64_t links, uint64_t spare);

  EndKeys(const Resources& resources, const Graph& dataset, uint64_t spare);

  // Visits the links in their order.
  void Scan(const LinkSource& links, const Visitor& visit) const;

 private:
  std::unique_ptr<BlockFile> KeysByNode(const Graph& dataset) const;
  std::unique_ptr<BlockFile> Join(const LinkSource& links) const;

  const Resources& resources_;
  uint64_t sort_bytes_;
  uint64_t first_id_;
  // Each node's key is in `resident_` or in `stored_`, unless ids count up from `first_id_`.
  Array<uint64_t> resident_;
  std::unique_ptr<BlockFile> stored_;
};

}  // namespace sluice
