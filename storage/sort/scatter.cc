#include "storage/sort/scatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <vector>

#include "storage/base/shares.h"
#include "storage/format/block_stream.h"
#include "storage/sort/copy_queue.h"

namespace sluice {
namespace {

// A bucket is two open files, and processes often may open only 1,024.
constexpr uint64_t kMaxBuckets = 128;
constexpr uint64_t kRecordsBetweenStopChecks = 4096;

using Header = std::array<uint64_t, 2>;  // Cell and tag.
using Producer = std::function<void(const ScatterJob::Sink&)>;

class Scatterer {
 public:
  Scatterer(const Resources& resources, uint64_t memory, const ScatterJob& job)
      : resources_(resources),
        job_(job),
        read_bytes_(std::clamp(std::bit_floor(memory / 32), kLeastStreamBuffer, MiB(4))),
        memory_(memory - ByteStream::Footprint(read_bytes_) -
                BufferManager::Charge(job.payload_bytes)),
        window_(LargestBufferWithin(memory_) / job.cell_bytes) {}

  void Build(Range cells, const Producer& produce) {
    if (cells.size() <= window_) {
      BuildInMemory(cells, produce);
      return;
    }
    const uint64_t most_buckets =
        std::min(memory_ / BlockFileWriter::Footprint(kLeastStreamBuffer), kMaxBuckets);
    const uint64_t width = std::max(window_, CeilDiv(cells.size(), most_buckets));
    uint64_t begin = cells.begin;
    for (std::unique_ptr<BlockFile>& bucket : Deal(cells, width, produce)) {
      Build({begin, std::min(begin + width, cells.end)}, [&](const ScatterJob::Sink& sink) {
        Replay(*bucket, sink);
        bucket.reset();
      });
      begin += width;
    }
  }

 private:
  void BuildInMemory(Range cells, const Producer& produce) {
    const Buffer array = resources_.memory.Allocate(cells.size() * job_.cell_bytes, "node rows");
    ForEachShare(resources_.pool, array.size(), 1, [&](Range share) {
      std::fill_n(array.data() + share.begin, share.size(), std::byte{0});
    });
    produce([&](const ScatterRecord& record) {
      job_.apply(record, array.data() + ((record.cell - cells.begin) * job_.cell_bytes));
    });
    job_.emit(cells.begin, array.span());
  }

  std::vector<std::unique_ptr<BlockFile>> Deal(Range cells, uint64_t width,
                                               const Producer& produce) {
    const uint64_t count = CeilDiv(cells.size(), width);
    uint64_t buffer_bytes = MiB(4);
    while (count * BlockFileWriter::Footprint(buffer_bytes) > memory_) buffer_bytes /= 2;
    std::deque<BlockFileWriter> writers;
    for (uint64_t i = 0; i < count; ++i) writers.emplace_back(resources_, buffer_bytes);
    produce([&](const ScatterRecord& record) {
      BlockFileWriter& writer = writers[(record.cell - cells.begin) / width];
      const Header header{record.cell, record.tag};
      if (job_.copies == nullptr) {
        writer.AppendValue(header);
        writer.Append({record.payload, job_.payload_bytes});
        return;
      }
      static_assert(sizeof header < CopyQueue::kLeastBytes, "the header is copied before it goes");
      job_.copies->Append(std::as_bytes(std::span(header)), writer);
      job_.copies->Append({record.payload, job_.payload_bytes}, writer);
    });
    std::vector<std::unique_ptr<BlockFile>> buckets;
    buckets.reserve(count);
    for (BlockFileWriter& writer : writers) buckets.push_back(writer.FinishAndOpen());
    return buckets;
  }

  void Replay(const BlockFile& bucket, const ScatterJob::Sink& sink) {
    const auto stream = StreamOf(resources_.memory, bucket, read_bytes_);
    const Buffer spare = resources_.memory.Allocate(job_.payload_bytes, "a node row");
    const size_t record_bytes = sizeof(Header) + job_.payload_bytes;
    for (uint64_t done = 0; !stream->Peek().empty(); ++done) {
      if (done % kRecordsBetweenStopChecks == 0) resources_.monitor.CheckStop();
      // Reading the last record of the stream's buffer may refill it, or overwrite `spare`.
      const bool payloads_go = stream->Peek().size() < 2 * record_bytes;
      Header header{};
      stream->ReadValue(header);
      sink({.cell = header[0], .tag = header[1], .payload = stream->Take(spare.span()).data()});
      if (payloads_go && job_.copies != nullptr) job_.copies->Run();
    }
  }

  const Resources& resources_;
  const ScatterJob& job_;
  uint64_t read_bytes_;
  uint64_t memory_;  // The bytes for the array, or for the writers of buckets.
  uint64_t window_;  // The most cells that are built at once.
};

}  // namespace

uint64_t LeastScatterMemory(size_t cell_bytes) {
  return MiB(1) + (2 * BufferManager::Charge(cell_bytes));
}

void Scatter(const Resources& resources, uint64_t memory, const ScatterJob& job) {
  Scatterer(resources, memory, job).Build({0, job.cells}, job.produce);
}

}  // namespace sluice
