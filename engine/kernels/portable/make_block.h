// Turning a hop's edges into a block on a device. engine/batch/block.h has the arrays' meanings.
#pragma once

#include "engine/kernels/portable/draw.h"

namespace sluice::portable {

// A hop's keys in ascending order, which is by source.
struct SortedKeys {
  constexpr bool StartsSource(size_t batch, size_t i) const {
    return i == 0 || edge_keys.SourceOf(keys[batch][i]) != edge_keys.SourceOf(keys[batch][i - 1]);
  }

  const uint32_t* counts = nullptr;
  EdgeKeys edge_keys{1};
  PerBatch<const uint64_t> keys;
};

// Sets `marks` to 1 for the first key of each source, and to 0 for the others.
struct MarkSources {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (i < sorted.counts[batch]) marks[batch][i] = sorted.StartsSource(batch, i) ? 1 : 0;
  }

  SortedKeys sorted;
  PerBatch<uint32_t> marks;
};

// Fills in all that each sorted key decides.
struct ListBySource {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    const size_t count = sorted.counts[batch];
    if (i >= count) return;
    const uint64_t key = sorted.keys[batch][i];
    const uint32_t row = ranks[batch][i + 1] - 1;
    if (sorted.StartsSource(batch, i)) {
      sources[batch][row] = sorted.edge_keys.SourceOf(key);
      offsets[batch][row] = i;
    }
    if (i + 1 == count) offsets[batch][row + 1] = count;
    const Target target = sorted.edge_keys.TargetOf(key);
    targets[batch][i] = target;
    places[batch][i] = 0;
    if (target.root()) return;
    // Repeated edges have equal keys, and keep their order.
    const bool repeats = i > 0 && sorted.keys[batch][i - 1] == key;
    const size_t earlier = repeats ? i - LowerBound(sorted.keys[batch], {0, i}, key) : 0;
    const uint32_t* const list = edges.indptr[batch] + target.destination();
    const size_t place = LowerBound(edges.keys[batch], {list[0], list[1]}, key) + earlier;
    if (place >= list[1]) return;  // The list does not ascend, and MakeKeys has said so.
    places[batch][i] = place;
    indices[batch][place] = row;
  }

  HopEdges edges;
  SortedKeys sorted;
  PerBatch<const uint32_t> ranks;  // The running sum of MarkSources::marks.
  PerBatch<uint64_t> sources;
  PerBatch<uint32_t> offsets;
  PerBatch<Target> targets;
  PerBatch<uint32_t> places;
  PerBatch<uint32_t> indices;
};

// Sets `own_rows` to each destination's row among the sources.
struct FindOwnRows {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (d >= counts[batch]) return;
    own_rows[batch][d] = LowerBound(sources[batch], {0, source_counts[batch]}, nodes[batch][d]);
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> nodes;
  const uint32_t* source_counts = nullptr;
  PerBatch<const uint64_t> sources;
  PerBatch<uint32_t> own_rows;
};

// Gives each edge a key that has its relation above its place.
struct KeyByRelation {
  static constexpr int kShift = 32;

  SLUICE_PORTABLE void operator()(size_t batch, size_t place) const {
    if (place < edge_counts[batch])
      keys[batch][place] = (uint64_t{relations[batch][place]} << kShift) | place;
  }

  const uint32_t* edge_counts = nullptr;
  PerBatch<const uint32_t> relations;
  PerBatch<uint64_t> keys;
};

// Lists the edges by relation, from those keys in ascending order. Item i fills entry i of both
// outputs, as far as each goes.
struct ListRelations {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    const size_t count = edge_counts[batch];
    if (i <= relations)
      offsets[batch][i] = LowerBound(keys[batch], {0, count}, uint64_t{i} << KeyByRelation::kShift);
    if (i >= count) return;
    const auto place = static_cast<uint32_t>(keys[batch][i]);
    const size_t next = LowerBound(indptr[batch], {0, size_t{counts[batch]} + 1}, place + 1);
    edges[batch][i] = {indices[batch][place], static_cast<uint32_t>(next - 1)};
  }

  uint32_t relations = 0;
  const uint32_t* counts = nullptr;  // The destinations of each batch.
  const uint32_t* edge_counts = nullptr;
  PerBatch<const uint64_t> keys;
  PerBatch<const uint32_t> indptr;
  PerBatch<const uint32_t> indices;
  PerBatch<uint32_t> offsets;
  PerBatch<EdgeRows> edges;
};

}  // namespace sluice::portable
