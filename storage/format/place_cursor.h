#pragma once

#include <cstdint>
#include <memory>

#include "storage/format/block_stream.h"

namespace sluice {

// Walks a file of ascending uint64 places beside the sequence that they point into. Its memory is
// ByteStream::Footprint(kLeastStreamBuffer).
class PlaceCursor {
 public:
  // `places` outlives the cursor. Null stands for a file that lists none.
  PlaceCursor(BufferManager& memory, const BlockFile* places)
      : stream_(places == nullptr ? nullptr : StreamOf(memory, *places, kLeastStreamBuffer)) {}

  // Whether the file lists `place`. Ask about each place in turn.
  bool Lists(uint64_t place) {
    if (!stream_) return false;
    const std::span<const uint64_t> next = stream_->PeekValues<uint64_t>();
    if (next.empty() || next.front() != place) return false;
    stream_->Consume(sizeof(uint64_t));
    return true;
  }

 private:
  std::unique_ptr<ByteStream> stream_;
};

}  // namespace sluice
