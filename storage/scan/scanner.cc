#include "storage/scan/scanner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/format/checksum.h"

namespace sluice {
namespace {

constexpr uint64_t kChunkBlocks = kChunkBytes / kBlockBytes;
// An NVMe drive moves about this many blocks in the time that one more request takes.
constexpr uint64_t kMaxGapBlocks = 6;
constexpr size_t kMaxSegments = 4;
constexpr uint64_t kMaxSegmentBytes = MiB(8);
constexpr size_t kMaxSegmentReads = Reader::kMaxReads / kMaxSegments;
constexpr size_t kMaxSegmentPins = 16;
constexpr uint64_t kBlocksPerVerifyTask = 64;

static_assert(kChunkBlocks / (kMaxGapBlocks + 2) < kMaxSegmentReads, "a chunk fits a segment");

}  // namespace

ScanShape ScanShape::Smallest(uint64_t largest_file_bytes, IoBackend io) {
  return {.largest_file_bytes = largest_file_bytes, .io = io};
}

ScanShape ScanShape::Grown(uint64_t spare, uint64_t total_bytes) const {
  ScanShape shape = *this;
  const uint64_t ring = (segments * segment_bytes) + (std::min(spare, total_bytes) / 16);
  shape.segments = std::min(ring / kChunkBytes, kMaxSegments);
  shape.segment_bytes = std::min(RoundDown(ring / shape.segments, kChunkBytes), kMaxSegmentBytes);
  constexpr uint64_t kSmallFiles = 8;  // Small files to allow for, each with a page of checksums.
  shape.checksum_pages +=
      std::min(spare / 128 / ChecksumPages::kPageBytes,
               (total_bytes / kBlockBytes / ChecksumPages::kBlocksPerPage) + kSmallFiles);
  return shape;
}

uint64_t ScanShape::Footprint() const {
  return (segments * BufferManager::Charge(segment_bytes)) + ReaderFootprint(io) +
         BufferManager::Charge(checksum_pages * ChecksumPages::kPageBytes) +
         BlockSet::Footprint(largest_file_bytes);
}

struct Scanner::Segment {
  struct Check {
    const std::byte* data;
    uint64_t block;
    uint32_t checksum;
  };

  struct Admission {
    ChunkKey key;
    Buffer chunk;
  };

  void Clear() {
    read_bytes = 0;
    reads.clear();
    pieces.clear();
    checks.clear();
    pins.clear();
    admissions.clear();
  }

  Buffer buffer;
  uint64_t read_bytes = 0;  // The bytes read into `buffer`, or into admissions in its stead.
  std::vector<ReadRequest> reads;
  std::vector<Piece> pieces;
  std::vector<Check> checks;
  std::vector<Pin> pins;
  std::vector<Admission> admissions;  // Chunks that enter the cache once verified.
};

Scanner::Scanner(const Resources& resources, const ScanShape& shape, Caching caching)
    : resources_(resources),
      caching_(caching),
      reader_memory_(resources.memory.Reserve(ReaderFootprint(shape.io), "a reader")),
      checksums_(resources.memory, shape.checksum_pages),
      segments_(shape.segments) {
  for (Segment& segment : segments_) {
    segment.buffer = resources.memory.Allocate(shape.segment_bytes, "a read buffer");
    buffers_.push_back(segment.buffer.span());
  }
  OpenedReader opened = OpenReader(shape.io);
  reader_ = std::move(opened.reader);
  if (!opened.fallback.empty()) resources.monitor.NoticeOnce(opened.fallback);
}

Scanner::~Scanner() = default;

void Scanner::Scan(const BlockFile& file, const BlockSet& wanted, const Visitor& visit,
                   Caching caching) try {
  scan_caching_ = caching;
  uint64_t block = wanted.NextPresent(0, wanted.end());
  size_t planned = 0;
  for (size_t visited = 0; visited < planned || block < wanted.end(); ++visited) {
    resources_.monitor.CheckStop();
    if (stop_.stop_requested()) FailInterrupted();
    const Stopwatch waiting;
    for (; planned < visited + segments_.size() && block < wanted.end(); ++planned) {
      Segment& segment = segments_[planned % segments_.size()];
      block = Plan(file, wanted, block, segment);
      if (!segment.reads.empty()) reader_->Submit(file.data(), segment.reads);
    }
    Segment& segment = segments_[visited % segments_.size()];
    if (!segment.reads.empty()) reader_->Await();
    stats_.wait_seconds += waiting.Seconds();
    stats_.bytes_read += segment.read_bytes;
    stats_.reads += segment.reads.size();
    Verify(file, segment);
    visit(segment.pieces);
    for (Segment::Admission& admission : segment.admissions) {
      resources_.memory.Insert(admission.key, std::move(admission.chunk));
    }
    segment.Clear();
  }
} catch (...) {
  reader_->Drain();
  for (Segment& segment : segments_) segment.Clear();
  throw;
}

void Scanner::Read(const BlockFile& file, uint64_t offset, std::span<std::byte> out) {
  const Range range{offset, offset + out.size()};
  Scan(file, BlockSet(range), [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const uint64_t begin = std::max(range.begin, piece.offset);
      const uint64_t end = std::min(range.end, piece.end());
      std::memcpy(&out[begin - offset], &piece.bytes[begin - piece.offset], end - begin);
    }
  });
}

// Fills `segment` with whole chunks' worth of work, and returns the next wanted block after them.
uint64_t Scanner::Plan(const BlockFile& file, const BlockSet& wanted, uint64_t block,
                       Segment& segment) {
  while (block < wanted.end() && PlanChunk(file, wanted, block, segment)) {
    const uint64_t next_chunk = RoundDown(block, kChunkBlocks) + kChunkBlocks;
    block = wanted.NextPresent(next_chunk, wanted.end());
  }
  return block;
}

// Adds the chunk that holds `block`, the first wanted in it, unless the segment is too full.
bool Scanner::PlanChunk(const BlockFile& file, const BlockSet& wanted, uint64_t block,
                        Segment& segment) {
  const ChunkKey key{.file = file.id(), .index = block / kChunkBlocks};
  const Range chunk{key.index * kChunkBlocks,
                    std::min((key.index + 1) * kChunkBlocks, file.blocks())};
  if (segment.pins.size() == kMaxSegmentPins) return false;
  const auto lent = borrowed_.find(file.id());
  const bool borrowed = lent != borrowed_.end() && chunk.end * kBlockBytes <= lent->second.size();
  if (Pin pin = borrowed ? Pin() : resources_.memory.Find(key); pin || borrowed) {
    const uint64_t offset = chunk.begin * kBlockBytes;
    segment.pieces.push_back(
        {offset, borrowed ? lent->second.subspan(offset, chunk.size() * kBlockBytes) : pin.span()});
    stats_.cached_bytes += segment.pieces.back().bytes.size();
    segment.pins.push_back(std::move(pin));
    return true;
  }

  runs_.clear();
  uint64_t blocks = 0;
  for (const uint64_t limit = std::min(chunk.end, wanted.end()); block < limit;) {
    const uint64_t end = wanted.NextAbsent(block, limit);
    if (runs_.empty() || block - runs_.back().end > kMaxGapBlocks) runs_.push_back({block, block});
    blocks += end - std::exchange(runs_.back().end, end);
    block = wanted.NextPresent(end, limit);
  }
  // A read that reaches the chunk's edge can merge with the next chunk's.
  if (2 * blocks >= chunk.size()) {
    if (runs_.front().begin - chunk.begin <= kMaxGapBlocks) {
      blocks += std::exchange(runs_.front().begin, chunk.begin) - chunk.begin;
    }
    if (chunk.end - runs_.back().end <= kMaxGapBlocks) {
      blocks += chunk.end - std::exchange(runs_.back().end, chunk.end);
    }
  }

  const bool keep = scan_caching_ == Caching::kAll ||
                    (scan_caching_ == Caching::kDense && 2 * blocks >= chunk.size());
  const uint64_t most_bytes = (keep ? chunk.size() : blocks) * kBlockBytes;
  if (segment.read_bytes + most_bytes > segment.buffer.size() ||
      segment.reads.size() + runs_.size() > kMaxSegmentReads) {
    return false;
  }
  if (auto room = keep ? resources_.memory.TryAllocateChunk(most_bytes) : std::nullopt) {
    AddRead(file, chunk, room->data(), segment);
    segment.admissions.push_back({.key = key, .chunk = std::move(*room)});
    return true;
  }
  for (const Range run : runs_) {
    AddRead(file, run, segment.buffer.data() + segment.read_bytes, segment);
  }
  return true;
}

void Scanner::AddRead(const BlockFile& file, Range blocks, std::byte* out, Segment& segment) {
  for (uint64_t block = blocks.begin; block < blocks.end; ++block) {
    segment.checks.push_back({.data = out + ((block - blocks.begin) * kBlockBytes),
                              .block = block,
                              .checksum = checksums_.Get(file, block)});
  }
  const ReadRequest read{.offset = blocks.begin * kBlockBytes,
                         .out = {out, blocks.size() * kBlockBytes}};
  segment.read_bytes += read.out.size();
  segment.pieces.push_back({.offset = read.offset, .bytes = read.out});
  if (!segment.reads.empty()) {
    ReadRequest& last = segment.reads.back();
    if (last.offset + last.out.size() == read.offset && last.out.data() + last.out.size() == out) {
      last.out = {last.out.data(), last.out.size() + read.out.size()};
      return;
    }
  }
  segment.reads.push_back(read);
}

void Scanner::Verify(const BlockFile& file, const Segment& segment) {
  const size_t tasks = CeilDiv(segment.checks.size(), kBlocksPerVerifyTask);
  resources_.pool.ParallelFor(tasks, [&](size_t task, int) {
    const Range part = ShareOf(segment.checks.size(), tasks, task);
    for (size_t i = part.begin; i < part.end; ++i) {
      const Segment::Check& check = segment.checks[i];
      // The disk has left the blocks outside every cache, and the processor's own prefetching
      // starts anew at each page.
      const std::byte* const next = segment.checks[std::min(i + 1, part.end - 1)].data;
      for (uint64_t at = 0; at < kBlockBytes; at += 64) __builtin_prefetch(next + at);
      if (BlockChecksum(check.data, check.block) != check.checksum) file.FailChecksum(check.block);
    }
  });
}

}  // namespace sluice
