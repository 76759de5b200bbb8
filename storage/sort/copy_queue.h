#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "storage/format/block_file.h"

namespace sluice {

// Lets one thread decide, in order, where each of many rows goes, and every thread copy them.
//
// A copy is made at any time from Add to the end of the next Run. Until then its source must stay,
// and nothing else may touch its destination. A copy of fewer than kLeastBytes is made at once.
class CopyQueue {
 public:
  static constexpr size_t kLeastBytes = 64;

  // The queue has room for a batch of rows of `row_bytes`, and runs by itself when it is full.
  CopyQueue(const Resources& resources, size_t row_bytes);

  void Add(std::span<const std::byte> from, std::byte* to) {
    if (from.size() < kLeastBytes) {
      std::ranges::copy(from, to);
      return;
    }
    if (size_ == copies_.size()) Run();
    copies_[size_++] = {from, to};
  }

  // Appends `from` to `writer`, which must not be used otherwise before the next Run.
  void Append(std::span<const std::byte> from, BlockFileWriter& writer) {
    if (from.size() < writer.Space().size()) {
      Add(from, writer.Space().data());
      writer.Advance(from.size());
      return;
    }
    Run();  // The writer is about to flush its buffer.
    writer.Append(from);
  }

  void Run();

 private:
  struct Copy {
    std::span<const std::byte> from;
    std::byte* to;
  };

  ThreadPool& pool_;
  size_t row_bytes_;
  Array<Copy> copies_;
  size_t size_ = 0;
};

}  // namespace sluice
