// Blocks that are rewritten many times, and whose last checkpoint no crash can damage.
//
// This is shadow paging. Each block has a place in each of two files. The checkpoint has one of
// them, and writes go to the other. A checkpoint is then only a map, of each block's side and
// checksum, so it costs no copy of the table. docs/format.md gives the bytes.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "storage/resources.h"

namespace sluice {

// Read and Write are thread-safe, for different blocks. Their buffers are fit for direct I/O.
class LearnedTableFile {
 public:
  static uint64_t Footprint(uint64_t bytes);

  // Checkpoint 0 starts afresh, and no block may be read before it is written. Any other must have
  // been saved in `folder`. With no folder the files are scratch, and Save does nothing.
  LearnedTableFile(const Resources& resources, Path folder, uint64_t bytes, uint64_t checkpoint);

  // Checks every block of a checkpoint, changes nothing, and returns the bytes that it read.
  static uint64_t Verify(const Resources& resources, const Path& folder, uint64_t bytes,
                         uint64_t checkpoint);

  uint64_t blocks() const { return map_.size(); }

  void Read(uint64_t first, std::span<std::byte> out) const;
  void Write(uint64_t first, std::span<const std::byte> data);

  // Saves `checkpoint`. The checkpoint before this one also stays whole until the next Write or
  // Trim. So a caller first makes its own record of `checkpoint` durable, and only then goes on.
  void Save(uint64_t checkpoint);

  // Gives back the disk space of a side that the checkpoint does not use.
  void Trim();

 private:
  LearnedTableFile(const Resources& resources, Path folder, uint64_t bytes);

  Path SidePath(size_t side) const;
  void ReadMap(uint64_t checkpoint);
  void RemoveMapsBut(uint64_t kept, uint64_t also_kept) const;

  FileSystem& fs_;
  Path folder_;
  Array<uint32_t> map_;
  std::array<std::unique_ptr<File>, 2> sides_;
  uint64_t checkpoint_ = 0;
  std::atomic<bool> keeps_previous_ = false;
  std::atomic<bool> torn_ = false;  // A write has failed, so the blocks are no state to save.
};

}  // namespace sluice
