// The nodes that a prediction from stored vectors is about.
#pragma once

#include <memory>

#include "engine/infer/from_vectors.h"
#include "storage/format/block_stream.h"

namespace sluice {

// The node type that --type asks for. A graph of one type has only its own.
struct ChosenType {
  // Throws kUsage if a link view has no such type, or if it is not the one that a split has.
  explicit ChosenType(const VectorJob& job);

  const NodeSet* set;
  Side end = Side::kSrc;  // The end of links that the type is.
  NodeId first = 0;       // The job's number for node 0 of `set`.
};

// The nodes of --split or --nodes, or else all those of the type. A link view's split has the
// sources of its links.
class ChosenNodes {
 public:
  explicit ChosenNodes(const VectorJob& job);

  uint64_t size() const { return size_; }
  bool all() const { return !stream_; }

  // Writes the next nodes to `out`, until it is full or they end, and returns those written.
  std::span<NodeId> Next(std::span<NodeId> out);

 private:
  uint64_t size_ = 0;
  uint32_t id_bytes_ = sizeof(NodeId);
  std::unique_ptr<BlockFile> listed_;
  std::unique_ptr<ByteStream> stream_;
  Range left_;  // With all(), the nodes that Next has yet to write.
};

}  // namespace sluice
