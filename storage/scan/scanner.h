// Every read of a block file goes through here: plan, read ahead, verify, cache, visit.
//
// A scan walks the wanted blocks in file order. Nearby blocks merge into one read, so a few wanted
// blocks cost a few small reads and many cost one sequential pass, with every mix between. The
// reads are packed into a ring of segments; while the caller visits one, the disk fills the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/format/block_file.h"
#include "storage/io/reader.h"
#include "storage/resources.h"
#include "storage/scan/block_set.h"
#include "storage/scan/checksum_pages.h"

namespace sluice {

// The unit of caching.
inline constexpr uint64_t kChunkBytes = MiB(2);

// Verified bytes of a file. Pieces start and end on block boundaries, so a row can span several.
struct Piece {
  uint64_t offset = 0;
  std::span<const std::byte> bytes;

  uint64_t end() const { return offset + bytes.size(); }
};

enum class Caching {
  kNever,  // The file is read once.
  kDense,  // Keep a chunk if there is room and most of it had to be read anyway.
  kAll,    // Everything fits: read and keep the whole chunk around any wanted block.
};

// How much memory a scanner works in.
struct ScanShape {
  // The smallest shape that works.
  static ScanShape Smallest(uint64_t largest_file_bytes, IoBackend io);
  // A fast shape for a job that has `spare` bytes beyond its least need, of which this takes a
  // small share. The files that it will scan come to `total_bytes`.
  ScanShape Grown(uint64_t spare, uint64_t total_bytes) const;

  // A scanner's memory, with one BlockSet of the largest file.
  uint64_t Footprint() const;

  uint64_t largest_file_bytes = 0;
  IoBackend io = IoBackend::kAuto;
  uint64_t segment_bytes = kChunkBytes;
  size_t segments = 2;
  size_t checksum_pages = 1;
};

struct ScanStats {
  uint64_t bytes_read = 0;
  uint64_t reads = 0;
  uint64_t cached_bytes = 0;  // The bytes of the chunks that the cache served.
  double wait_seconds = 0;    // The time spent asking for reads and waiting for them.
};

// One thread at a time uses a scanner.
class Scanner {
 public:
  // Receives the next pieces, in ascending order. They are valid during the call.
  using Visitor = std::function<void(std::span<const Piece>)>;

  Scanner(const Resources& resources, const ScanShape& shape, Caching caching);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;
  ~Scanner();

  // Visits every wanted block once, and perhaps some others. A block that fails its checksum
  // throws kDamaged before it is visited. After a throw no read is pending. Not reentrant.
  void Scan(const BlockFile& file, const BlockSet& wanted, const Visitor& visit) {
    Scan(file, wanted, visit, caching_);
  }
  void Scan(const BlockFile& file, const BlockSet& wanted, const Visitor& visit, Caching caching);

  // Copies the bytes at `offset`, which are within the file, to `out`.
  void Read(const BlockFile& file, uint64_t offset, std::span<std::byte> out);

  // From now on, takes the start of `file` from `bytes`, which are verified and outlive the
  // scanner. They are whole chunks, or all of its blocks.
  void Borrow(const BlockFile& file, std::span<const std::byte> bytes) {
    borrowed_[file.id()] = bytes;
  }

  // Scans throw kInterrupted once `stop` is requested, as they do for the monitor's.
  void StopOn(std::stop_token stop) { stop_ = std::move(stop); }

  const Resources& resources() const { return resources_; }
  // The buffers that reads land in, unless they are for the cache. They never move.
  std::span<const std::span<std::byte>> buffers() const { return buffers_; }
  Caching caching() const { return caching_; }
  void set_caching(Caching caching) { caching_ = caching; }
  IoBackend backend() const { return reader_->backend(); }
  const ScanStats& stats() const { return stats_; }

 private:
  struct Segment;

  uint64_t Plan(const BlockFile& file, const BlockSet& wanted, uint64_t block, Segment& segment);
  bool PlanChunk(const BlockFile& file, const BlockSet& wanted, uint64_t block, Segment& segment);
  void AddRead(const BlockFile& file, Range blocks, std::byte* out, Segment& segment);
  void Verify(const BlockFile& file, const Segment& segment);

  Resources resources_;
  Caching caching_;
  Caching scan_caching_ = Caching::kNever;  // The caching of the scan under way.
  std::stop_token stop_;
  std::map<uint64_t, std::span<const std::byte>> borrowed_;
  Reservation reader_memory_;
  ChecksumPages checksums_;
  std::vector<Segment> segments_;
  std::vector<std::span<std::byte>> buffers_;
  std::vector<Range> runs_;
  std::unique_ptr<Reader> reader_;
  ScanStats stats_;
};

}  // namespace sluice
