// Walks in a scratch file, and reading them back a tile at a time.
#pragma once

#include <memory>

#include "engine/embed/recipe.h"
#include "storage/scan/scanner.h"

namespace sluice {

// One rank's share of some walks of an epoch. The ranks take tiles in turn.
struct Stretch {
  uint64_t turns() const { return CeilDiv(walks.size(), tile * ranks); }
  uint64_t TurnEnd(uint64_t turn) const {
    return std::min(walks.begin + ((turn + 1) * tile * ranks), walks.end);
  }
  // This rank's tile in `turn`. It may be empty in the last turn.
  Range TileOf(uint64_t turn) const {
    const uint64_t first = std::min(walks.begin + (((turn * ranks) + rank) * tile), walks.end);
    return {first, std::min(first + tile, walks.end)};
  }
  // How many walks this rank has. They are numbered from 0, as its *own*.
  uint64_t own() const { return ((turns() - 1) * tile) + TileOf(turns() - 1).size(); }
  uint64_t WalkOf(uint64_t own_index) const {
    return TileOf(own_index / tile).begin + (own_index % tile);
  }

  uint64_t epoch = 0;
  Range walks;
  uint64_t tile = 1;
  uint32_t rank = 0;
  uint32_t ranks = 1;
};

// A file of walks. It has waves of whole tiles, and each wave has every walk's first node, then
// every walk's second, and so on. All ones follow the end of a walk that found no way on.
struct Walks {
  static uint32_t IdBytes(const Recipe& recipe) { return IdBytesFor(recipe.nodes + 1); }

  Stretch stretch;
  uint64_t wave = 0;
  std::unique_ptr<BlockFile> file;
};

class WalkTile {
 public:
  static uint64_t Footprint(const Recipe& recipe, uint64_t tile);

  WalkTile(BufferManager& memory, const Recipe& recipe, uint64_t tile);

  void Read(Scanner& scanner, const Walks& walks, uint64_t turn);

  // The tile's walks are cut into this many tasks.
  uint64_t tasks() const { return CeilDiv(walks_.size(), recipe_.task_walks); }
  Range Task(uint64_t task) const {
    const uint64_t first = walks_.begin + (task * recipe_.task_walks);
    return {first, std::min(first + recipe_.task_walks, walks_.end)};
  }

  // Copies a walk to the start of `nodes`, and returns what it filled. Thread-safe.
  std::span<NodeId> Get(uint64_t walk, std::span<NodeId> nodes) const;

 private:
  const Recipe& recipe_;
  uint64_t step_bytes_;
  Buffer steps_;
  Range walks_;
};

}  // namespace sluice
