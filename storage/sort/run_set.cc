#include "storage/sort/run_set.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sluice {
namespace {

constexpr uint64_t kMaxFanIn = 1024;
// Each open run has a thread now and then, whose stack the budget pays for.
constexpr uint64_t kThreadBytes = KiB(32);

}  // namespace

size_t RunSet::FanIn(uint64_t memory) {
  const uint64_t each = ByteStream::Footprint(kLeastStreamBuffer) + kThreadBytes;
  return std::clamp<uint64_t>(memory / each, 2, kMaxFanIn);
}

RunSet::RunSet(const Resources& resources, uint64_t buffer_bytes)
    : resources_(resources), buffer_bytes_(buffer_bytes) {}

BlockFileWriter& RunSet::writer() {
  if (!writer_) writer_.emplace(resources_, buffer_bytes_);
  return *writer_;
}

void RunSet::EndRun() { runs_.push_back({runs_.empty() ? 0 : runs_.back().end, writer().bytes()}); }

std::vector<std::unique_ptr<ByteStream>> RunSet::Open(uint64_t memory, const Merge& merge) {
  for (;; ++passes_) {
    file_ = writer().FinishAndOpen();
    writer_.reset();
    if (runs_.size() <= FanIn(memory)) return OpenRuns(*file_, runs_, memory);

    const uint64_t for_reading = memory - BlockFileWriter::Footprint(buffer_bytes_);
    const std::vector<Range> runs = std::exchange(runs_, {});
    const size_t groups = CeilDiv(runs.size(), FanIn(for_reading));
    for (size_t group = 0; group < groups; ++group) {
      const Range part = ShareOf(runs.size(), groups, group);
      merge(OpenRuns(*file_, std::span(runs).subspan(part.begin, part.size()), for_reading),
            writer());
      EndRun();
    }
  }
}

std::vector<std::unique_ptr<ByteStream>> RunSet::OpenRuns(const BlockFile& file,
                                                          std::span<const Range> runs,
                                                          uint64_t memory) {
  std::vector<std::unique_ptr<ByteStream>> streams;
  streams.reserve(runs.size());
  for (const Range run : runs) {
    const uint64_t share = std::bit_floor(((memory / runs.size()) - kThreadBytes) / 2);
    streams.push_back(
        StreamOf(resources_.memory, file, run, std::clamp(share, kLeastStreamBuffer, MiB(4))));
  }
  return streams;
}

}  // namespace sluice
