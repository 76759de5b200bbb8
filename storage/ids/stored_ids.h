// The map from nodes to users' ids that a data set keeps, written and read in node order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"

namespace sluice {

// Writes the id map. Consecutive integers need no files, and get none.
class IdWriter {
 public:
  // Writes the ids of a data set of one type, in its `folder`.
  IdWriter(const Resources& resources, const Path& folder, uint64_t buffer_bytes);
  // Writes to the block files that have these stems.
  IdWriter(const Resources& resources, Path text_stem, Path offsets_stem, uint64_t buffer_bytes);

  // Takes ids in IdLess order, and returns each one's node.
  NodeId Add(std::string_view id);
  NodeId Add(uint64_t id);
  uint64_t size() const { return size_; }

  // Call one Finish, once. This one sets the manifest's node count, id fields and files.
  void Finish(Manifest& manifest);
  // Returns the map, with its columns open.
  IdMap Finish();

 private:
  void Store(std::string_view id);

  Resources resources_;
  Path text_stem_;
  Path offsets_stem_;
  uint64_t buffer_bytes_;
  uint64_t size_ = 0;
  uint64_t first_ = 0;
  uint32_t longest_ = 0;
  bool integers_ = true;
  std::optional<BlockFileWriter> text_;
  std::optional<BlockFileWriter> offsets_;
};

// Walks the ids of a node set in order. In a partitioned one, read "ordinal" for "node": see IdMap.
class IdCursor {
 public:
  static uint64_t Footprint() { return 2 * ByteStream::Footprint(kLeastStreamBuffer); }

  IdCursor(BufferManager& memory, IdMap ids);

  // The id of `node`, valid until the next call. Nodes must not descend.
  std::string_view IdOf(NodeId node);
  // The node of `id`, or kNoNode. Ids must come in IdLess order.
  NodeId Find(std::string_view id);

 private:
  IdMap ids_;
  std::unique_ptr<ByteStream> text_;
  std::unique_ptr<ByteStream> offsets_;
  NodeId node_ = 0;  // One past the node of `id_`.
  std::string id_;
};

// The node of `id` in a graph whose ids count from `first`, or kNoNode.
NodeId RowOf(std::string_view id, uint64_t first, uint64_t nodes);

[[noreturn]] void FailIdOffsets(const BlockFile& offsets);

}  // namespace sluice
