// Reading the cells and ages of typed batches' nodes and edges. Each kernel takes one slab of a
// column, and does the listed rows that are in it.
#pragma once

#include "engine/kernels/age.h"
#include "engine/kernels/portable/lists.h"
#include "engine/kernels/portable/timed_list.h"

namespace sluice::portable {

// Copies the cells of each of `rows` to its place in `out`. A row is kLanes items, so that
// neighbouring lanes move neighbouring cells.
struct CopyCells {
  static constexpr size_t kLanes = 8;

  SLUICE_PORTABLE void operator()(size_t batch, size_t item) const {
    const size_t i = item / kLanes;
    if (i >= counts[batch] || !cells.Has(rows[batch][i])) return;
    const size_t width = cells.row_bytes / sizeof(uint32_t);
    const uint32_t* const from = reinterpret_cast<const uint32_t*>(cells.data) +
                                 ((rows[batch][i] - cells.rows.begin) * width);
    for (size_t c = item % kLanes; c < width; c += kLanes) out[batch][(i * width) + c] = from[c];
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> rows;
  PerBatch<uint32_t> out;
  Slab cells;
};

// Sets each node's age at its time. One that was not yet known has age 0.
struct ReadNodeAges {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (!nodes.Has(batch, i) || !times.Has(nodes.NodeAt(batch, i))) return;
    const Time now = nodes.TimeAt(batch, i);
    const Time then = times.At<Time>(nodes.NodeAt(batch, i));
    ages[batch][i] = then > now ? 0 : AgeInDays(now, then);
  }

  TimedList nodes;
  PerBatch<float> ages;
  Slab times;
};

// Sets each edge's age at the time of its word in `sources`.
struct ReadEdgeAges {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (!sources.Has(batch, i) || !times.Has(positions[batch][i])) return;
    const Time now = sources.TimeAt(batch, i);
    const Time then = times.At<Time>(positions[batch][i]);
    if (then > now) damage.Raise();
    ages[batch][i] = AgeInDays(now, then);
  }

  TimedList sources;
  PerBatch<const uint64_t> positions;
  PerBatch<float> ages;
  DamageFlag damage;  // Raised by an edge from the future, which only a list out of order gives.
  Slab times;
};

}  // namespace sluice::portable
