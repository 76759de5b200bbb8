#include "engine/embed/walks.h"

#include "storage/scan/gather.h"

namespace sluice {
namespace {

// The bytes between a walk's nodes. They are an odd number of cache lines, so that the nodes do not
// compete for a set.
uint64_t StepBytes(const Recipe& recipe, uint64_t tile) {
  return RoundUp(tile * Walks::IdBytes(recipe), 128) + 64;
}

}  // namespace

uint64_t WalkTile::Footprint(const Recipe& recipe, uint64_t tile) {
  return BufferManager::Charge(recipe.length * StepBytes(recipe, tile));
}

WalkTile::WalkTile(BufferManager& memory, const Recipe& recipe, uint64_t tile)
    : recipe_(recipe),
      step_bytes_(StepBytes(recipe, tile)),
      steps_(memory.Allocate(recipe.length * step_bytes_, "walks")) {}

void WalkTile::Read(Scanner& scanner, const Walks& walks, uint64_t turn) {
  walks_ = walks.stretch.TileOf(turn);
  if (walks_.size() == 0) return;
  const uint64_t first = turn * walks.stretch.tile;
  const uint64_t before = RoundDown(first, walks.wave);
  const uint64_t in_wave = std::min(walks.wave, walks.stretch.own() - before);
  const uint64_t id_bytes = Walks::IdBytes(recipe_);
  GatherExtents(scanner, *walks.file, recipe_.length, [&](size_t step) {
    return Extent{((before * recipe_.length) + (step * in_wave) + first - before) * id_bytes,
                  steps_.span().subspan(step * step_bytes_, walks_.size() * id_bytes)};
  });
}

std::span<NodeId> WalkTile::Get(uint64_t walk, std::span<NodeId> nodes) const {
  const auto get = [&]<typename Id>(Id end) {
    const std::byte* at = steps_.data() + ((walk - walks_.begin) * sizeof(Id));
    size_t size = 0;
    for (; size < recipe_.length; ++size, at += step_bytes_) {
      nodes[size] = *reinterpret_cast<const Id*>(at);
      if (nodes[size] == end) break;
    }
    return nodes.first(size);
  };
  return Walks::IdBytes(recipe_) == sizeof(uint32_t) ? get(UINT32_MAX) : get(UINT64_MAX);
}

}  // namespace sluice
