// Writes sorted edges as neighbour lists, and drops their repeats. Every thread lays out a share of
// each batch, straight into the writers' buffers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "storage/base/shares.h"
#include "storage/import/topology.h"

namespace sluice {

// Where the files of the lists go: to `folder`, or to scratch files if `scratch` is there to take
// them.
struct AdjacencyFiles {
  BlockFileWriter Create(const Resources& resources, std::string_view name, uint64_t bytes) const;
  void Finish(std::string_view name, BlockFileWriter& writer, Manifest& manifest) const;

  Path folder;
  BlockFiles* scratch = nullptr;
};

// Key is the type that PackEdge has made the edges into: uint64_t or WideKey.
template <typename Key>
class AdjacencyWriter {
 public:
  // `manifest` gives the node count and id width, and receives the files, edge count and degrees.
  AdjacencyWriter(const Resources& resources, const AdjacencyFiles& to, const TopologyJob& job,
                  Manifest& manifest, uint64_t buffer_bytes);

  // Takes the next keys. They ascend, from call to call too.
  void Add(std::span<const Key> keys);
  // Returns the number of repeats.
  uint64_t Finish();

 private:
  size_t CountThatFit(std::span<const Key> keys) const;
  void LayOut(std::span<const Key> keys);
  void CombineRepeats(std::span<const Key> keys, const CountedShares& distinct,
                      uint32_t* values) const;
  void Combine(Key repeat, uint32_t& value) const;
  void WriteLastValue();
  void EndListsBefore(NodeId node);
  void NoteListEnd(uint64_t end);
  std::string_view ValuesFile() const;

  ThreadPool& pool_;
  const TopologyJob& job_;
  const AdjacencyFiles& to_;
  Manifest& manifest_;
  BlockFileWriter offsets_;
  BlockFileWriter neighbours_;
  std::optional<BlockFileWriter> values_;
  NodeId node_ = 0;          // The node whose list is open.
  uint64_t list_start_ = 0;  // The offset of the open list.
  uint64_t edges_ = 0;
  uint64_t keys_ = 0;  // The keys that have come, repeats included.
  Key last_ = 0;
  // The value of the last edge. It is not written until another edge comes, since a repeat may
  // change it.
  uint32_t last_value_ = 0;
};

}  // namespace sluice
