// Readers of what a data set holds for single nodes. They suit nodes that ascend, and skip the
// blocks that hold none of them.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "storage/dataset/graph.h"
#include "storage/format/random_reader.h"

namespace sluice {

// One column with a row for each node, which lies in pieces, one for each segment.
class PiecewiseReader {
 public:
  static uint64_t Footprint() { return RandomReader::Footprint(UINT32_MAX, kWindowBytes); }

  explicit PiecewiseReader(BufferManager& memory) : memory_(memory) {}
  // The column `name` of `set`.
  PiecewiseReader(BufferManager& memory, const NodeSet& set, std::string_view name);

  // Row i of `values` is that of node nodes.begin + i. Pieces come in the order of their nodes.
  void AddPiece(Range nodes, Column values);
  // Copies the row of `node` to the start of `out`. Returns its size, or 0 if no piece has it.
  size_t Read(NodeId node, std::span<std::byte> out);
  // The row of `node` in a column of times, or kAlways.
  Time TimeOf(NodeId node);

 private:
  static constexpr uint64_t kWindowBytes = KiB(32);

  struct Piece {
    Range nodes;
    Column values;
  };

  BufferManager& memory_;
  std::vector<Piece> pieces_;
  const Piece* open_ = nullptr;  // The piece that `reader_` reads.
  std::optional<RandomReader> reader_;
};

// The latest version of each node's cells. Nodes must ascend.
class LatestRows {
 public:
  static uint64_t Footprint(const NodeSet& set);

  // `set` outlives the reader.
  LatestRows(BufferManager& memory, const NodeSet& set);

  // Copies the cells of `node` to `out`, and returns the time from which it has had them.
  Time Read(NodeId node, std::span<std::byte> out);

 private:
  struct ChangeReader {
    ChangeReader(BufferManager& memory, const Changes& changes);

    RandomReader keys;
    RandomReader cells;
    Range left;  // The changes that have not been passed.
  };

  PiecewiseReader times_;
  PiecewiseReader cells_;
  std::deque<ChangeReader> changes_;  // From the last segment to the first.
};

}  // namespace sluice
