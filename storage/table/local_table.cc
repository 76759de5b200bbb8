// The two homes on this machine. They keep the same file, so a run resumes in either.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "storage/table/learned_table.h"
#include "storage/table/table_file.h"

namespace sluice {
namespace {

// Threads that mostly wait for the disk, each with one request under way.
constexpr int kIoThreads = 8;
constexpr uint64_t kIoThreadBytes = KiB(128);
constexpr uint64_t kPieceBlocks = 128;
constexpr uint64_t kPieceBytes = kPieceBlocks * kBlockBytes;
constexpr uint64_t kMostGapBlocks = 4;  // Moving so many costs less than one more request.

std::span<float> FloatsOf(std::span<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

class LocalTable : public LearnedTable {
 public:
  LocalTable(const Resources& resources, const TableShape& shape, TableHome home,
             const Path& folder, uint64_t checkpoint)
      : LearnedTable(shape, home),
        monitor_(resources.monitor),
        stacks_(resources.memory.Reserve(kIoThreads * kIoThreadBytes, "threads")),
        io_(kIoThreads),
        file_(resources, folder, shape.bytes(), checkpoint) {}

  void Trim() override { file_.Trim(); }

 protected:
  // Calls visit(blocks, worker) on the I/O threads, for pieces that cover the table.
  template <typename Visit>
  void ForAllPieces(std::string_view stage, const Visit& visit) {
    std::atomic<uint64_t> done = 0;
    io_.ParallelFor(CeilDiv(file_.blocks(), kPieceBlocks), [&](size_t piece, int worker) {
      const uint64_t first = piece * kPieceBlocks;
      const Range blocks{first, std::min(first + kPieceBlocks, file_.blocks())};
      visit(blocks, worker);
      monitor_.Report(
          {stage, "bytes", done += blocks.size() * kBlockBytes, file_.blocks() * kBlockBytes});
    });
  }

  ThreadPool& io() { return io_; }
  LearnedTableFile& file() { return file_; }
  std::scoped_lock<std::mutex> TakeTurn() { return std::scoped_lock(mutex_); }

 private:
  Monitor& monitor_;
  Reservation stacks_;
  ThreadPool io_;
  LearnedTableFile file_;
  std::mutex mutex_;
};

class ResidentTable final : public LocalTable {
 public:
  ResidentTable(const Resources& resources, const TableShape& shape, const Path& folder,
                uint64_t checkpoint)
      : LocalTable(resources, shape, TableHome::kMemory, folder, checkpoint),
        saves_(!folder.empty()),
        saved_(checkpoint),
        rows_(resources.memory.Allocate(file().blocks() * kBlockBytes, "the table")) {
    ForAllPieces("preparing the table", [&](Range blocks, int) {
      resources.monitor.CheckStop();
      checkpoint == 0
          ? shape.Initial(blocks.begin * kBlockBytes / sizeof(float), FloatsOf(BytesOf(blocks)))
          : file().Read(blocks.begin, BytesOf(blocks));
    });
  }

  float* resident() override { return FloatsOf(rows_.span()).data(); }

  void Read(RowIds ids, float* rows) override {
    const auto turn = TakeTurn();
    const size_t stride = shape().stride();
    for (size_t i = 0; i < ids.size(); ++i)
      std::copy_n(resident() + (ids[i] * stride), stride, rows + (i * stride));
  }

  void WriteBack(RowIds ids, const float* rows, const float* /*as_read*/) override {
    const auto turn = TakeTurn();
    const size_t stride = shape().stride();
    for (size_t i = 0; i < ids.size(); ++i)
      std::copy_n(rows + (i * stride), stride, resident() + (ids[i] * stride));
  }

  void Save(uint64_t checkpoint) override {
    const auto turn = TakeTurn();
    if (!saves_ || checkpoint == saved_) return;
    ForAllPieces("saving the table",
                 [&](Range blocks, int) { file().Write(blocks.begin, BytesOf(blocks)); });
    file().Save(checkpoint);
    saved_ = checkpoint;
  }

 private:
  std::span<std::byte> BytesOf(Range blocks) const {
    return rows_.span().subspan(blocks.begin * kBlockBytes, blocks.size() * kBlockBytes);
  }

  bool saves_;
  uint64_t saved_;
  Buffer rows_;
};

// Cuts the blocks under a list of rows into pieces that share no block. Thread-safe.
class Pieces {
 public:
  struct Piece {
    Range blocks;
    Range rows;  // A range of the list's rows. The first and last may lie partly outside.
  };

  Pieces(LearnedTable::RowIds ids, uint64_t row_bytes) : ids_(ids), row_bytes_(row_bytes) {}

  std::optional<Piece> Next() {
    const std::scoped_lock lock(mutex_);
    if (row_ == ids_.size()) return std::nullopt;
    const uint64_t first = std::max(block_, BlocksOf(row_).begin);
    Piece piece{{first, first}, {row_, row_}};
    const uint64_t limit = first + kPieceBlocks;
    for (; piece.rows.end < ids_.size(); ++piece.rows.end) {
      const Range blocks = BlocksOf(piece.rows.end);
      if (blocks.begin >= limit || blocks.begin > piece.blocks.end + kMostGapBlocks) break;
      piece.blocks.end = std::min(blocks.end, limit);
    }
    block_ = piece.blocks.end;
    row_ = piece.rows.end - (BlocksOf(piece.rows.end - 1).end > block_ ? 1 : 0);
    return piece;
  }

 private:
  Range BlocksOf(size_t row) const {
    return {ids_[row] * row_bytes_ / kBlockBytes,
            CeilDiv((ids_[row] + 1) * row_bytes_, kBlockBytes)};
  }

  std::mutex mutex_;
  LearnedTable::RowIds ids_;
  uint64_t row_bytes_;
  size_t row_ = 0;
  uint64_t block_ = 0;
};

class PagedTable final : public LocalTable {
 public:
  PagedTable(const Resources& resources, const TableShape& shape, const Path& folder,
             uint64_t checkpoint)
      : LocalTable(resources, shape, TableHome::kDisk, folder, checkpoint),
        staging_(resources.memory.Allocate(kIoThreads * kPieceBytes, "the table's I/O")) {
    if (checkpoint > 0) return;
    ForAllPieces("preparing the table", [&](Range blocks, int worker) {
      resources.monitor.CheckStop();
      shape.Initial(blocks.begin * kBlockBytes / sizeof(float), FloatsOf(Staging(blocks, worker)));
      file().Write(blocks.begin, Staging(blocks, worker));
    });
  }

  void Read(RowIds ids, float* rows) override {
    ForPieces(ids, [&](const Pieces::Piece& piece, std::span<std::byte> staging) {
      Fetch(piece, staging);
      ForParts(ids, piece, [&](uint64_t in_piece, uint64_t in_rows, uint64_t bytes) {
        std::memcpy(reinterpret_cast<std::byte*>(rows) + in_rows, &staging[in_piece], bytes);
      });
    });
  }

  void WriteBack(RowIds ids, const float* rows, const float* /*as_read*/) override {
    ForPieces(ids, [&](const Pieces::Piece& piece, std::span<std::byte> staging) {
      uint64_t covered = 0;
      ForParts(ids, piece, [&](uint64_t, uint64_t, uint64_t bytes) { covered += bytes; });
      if (covered < staging.size()) Fetch(piece, staging);
      ForParts(ids, piece, [&](uint64_t in_piece, uint64_t in_rows, uint64_t bytes) {
        std::memcpy(&staging[in_piece], reinterpret_cast<const std::byte*>(rows) + in_rows, bytes);
      });
      file().Write(piece.blocks.begin, staging);
      CountWritten(staging.size());
    });
  }

  void Save(uint64_t checkpoint) override {
    const auto turn = TakeTurn();
    file().Save(checkpoint);
  }

 private:
  std::span<std::byte> Staging(Range blocks, int worker) const {
    return staging_.span().subspan(worker * kPieceBytes, blocks.size() * kBlockBytes);
  }

  void Fetch(const Pieces::Piece& piece, std::span<std::byte> staging) {
    file().Read(piece.blocks.begin, staging);
    CountRead(staging.size());
  }

  template <typename Visit>
  void ForPieces(RowIds ids, const Visit& visit) {
    const auto turn = TakeTurn();
    Pieces pieces(ids, shape().row_bytes());
    io().ParallelFor(kIoThreads, [&](size_t, int worker) {
      while (const auto piece = pieces.Next()) visit(*piece, Staging(piece->blocks, worker));
    });
  }

  // Calls visit(offset in the piece, offset in the packed rows, bytes) for each row's part of it.
  template <typename Visit>
  void ForParts(RowIds ids, const Pieces::Piece& piece, const Visit& visit) const {
    const uint64_t row_bytes = shape().row_bytes();
    const Range bytes{piece.blocks.begin * kBlockBytes, piece.blocks.end * kBlockBytes};
    for (size_t i = piece.rows.begin; i < piece.rows.end; ++i) {
      const uint64_t start = ids[i] * row_bytes;
      const Range both{std::max(start, bytes.begin), std::min(start + row_bytes, bytes.end)};
      visit(both.begin - bytes.begin, (i * row_bytes) + both.begin - start, both.size());
    }
  }

  Buffer staging_;
};

}  // namespace

std::unique_ptr<LearnedTable> OpenLocalTable(const Resources& resources, const TableShape& shape,
                                             TableHome home, const Path& folder,
                                             uint64_t checkpoint) {
  if (home == TableHome::kMemory)
    return std::make_unique<ResidentTable>(resources, shape, folder, checkpoint);
  return std::make_unique<PagedTable>(resources, shape, folder, checkpoint);
}

uint64_t LocalTableFootprint(const TableShape& shape, TableHome home) {
  return LearnedTableFile::Footprint(shape.bytes()) + (kIoThreads * kIoThreadBytes) +
         BufferManager::Charge(home == TableHome::kMemory ? RoundUp(shape.bytes(), kBlockBytes)
                                                          : kIoThreads * kPieceBytes);
}

}  // namespace sluice
