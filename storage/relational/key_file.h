// A column of keys in a block file, with one entry for each row: an integer, text, or none. The
// entries come in blocks, and a block of integers is as narrow as its values allow.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "storage/dataset/column.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_order.h"
#include "storage/input/cell.h"

namespace sluice {

inline constexpr size_t kKeysPerBlock = 2048;

struct KeyStats {
  uint64_t present = 0;  // The rows that have a key.
  // Whether every key is an integer of no sign. The other members hold only if so.
  bool integers = true;
  bool ascending = true;  // Whether each key is above the one before.
  uint64_t smallest = UINT64_MAX;
  uint64_t largest = 0;
};

// Appends `keys`, in which a null cell is no key, and counts them in `stats`.
void AppendKeys(BlockFileWriter& file, std::span<const Cell> keys, KeyStats& stats);

// Writes a key file of nodes, in which kNoNode is no key.
class NodeListWriter {
 public:
  explicit NodeListWriter(BlockFileWriter& file) : file_(file) {}

  void Add(NodeId node) {
    block_[size_++] = node;
    if (size_ == block_.size()) Flush();
  }
  // Call it after the last Add.
  void Flush();

 private:
  BlockFileWriter& file_;
  std::array<NodeId, kKeysPerBlock> block_{};
  size_t size_ = 0;
};

// Walks a key file from its start.
class KeyCursor {
 public:
  static uint64_t Footprint(uint64_t buffer_bytes);

  KeyCursor(BufferManager& memory, const BlockFile& file, uint64_t buffer_bytes);

  // The next keys, valid until the next call. None means the end.
  std::span<const Cell> Next();

 private:
  std::unique_ptr<ByteStream> stream_;
  Array<Cell> cells_;
  Array<uint64_t> integers_;
  Array<char> text_;
  uint32_t texts_left_ = 0;  // The entries that remain of a block of text.
};

// Reads the next block of a file that holds only integers, with kNoNode for no key.
std::span<uint64_t> ReadIntegerKeys(ByteStream& stream, std::span<uint64_t, kKeysPerBlock> room);

}  // namespace sluice
