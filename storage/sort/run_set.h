#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "storage/format/block_stream.h"
#include "storage/resources.h"

namespace sluice {

using Streams = std::span<const std::unique_ptr<ByteStream>>;

// Sorted runs, one after another in one scratch file, so that their number costs no descriptors.
// What a run holds is the caller's business.
class RunSet {
 public:
  // Merges `runs` to the end of `out`.
  using Merge = std::function<void(Streams runs, BlockFileWriter& out)>;

  // How many runs can be read at once in `memory` bytes.
  static size_t FanIn(uint64_t memory);

  // Until Open, the set holds a writer whose buffers have `buffer_bytes`.
  RunSet(const Resources& resources, uint64_t buffer_bytes);

  // Append a run to writer(), then call EndRun.
  BlockFileWriter& writer();
  void EndRun();
  size_t size() const { return runs_.size(); }

  // Ends the writing, and returns streams that together hold every run, in `memory` bytes. If there
  // are too many runs for that, it first merges them in groups, as often as it takes.
  std::vector<std::unique_ptr<ByteStream>> Open(uint64_t memory, const Merge& merge);
  // Gives the scratch space back. The streams must be gone.
  void Close() { file_.reset(); }

  // How many times Open has rewritten the runs.
  int passes() const { return passes_; }

 private:
  std::vector<std::unique_ptr<ByteStream>> OpenRuns(const BlockFile& file,
                                                    std::span<const Range> runs, uint64_t memory);

  Resources resources_;
  uint64_t buffer_bytes_;
  std::optional<BlockFileWriter> writer_;
  std::unique_ptr<BlockFile> file_;
  std::vector<Range> runs_;
  int passes_ = 0;
};

}  // namespace sluice
