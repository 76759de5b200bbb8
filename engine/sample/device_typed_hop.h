// One hop of many typed batches on a device: what the steps that queue its kernels share, and the
// arrays that they fill. Arrays have the size of their bounds, and the counts stay on the device,
// so no step waits for it. Where a bound is 0, the arrays have no data and their counts are null.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/batch/typed_spec.h"
#include "engine/device/count_table.h"
#include "engine/sample/column_reads.h"
#include "engine/sample/device_hops.h"

namespace sluice {

// What is sampled, within which bounds, and where the graph's columns come from.
struct TypedDeviceJob {
  // Calls `visit` for the slabs of `column`, with its rows numbered from rows.begin. Throws
  // kDamaged if it has too few.
  void ForSlabs(const Column& column, Range rows,
                const std::function<void(const portable::Slab&)>& visit) const {
    if (column.rows < rows.size()) FailOutOfRange(column);
    slabs(column, [&](portable::Slab slab) {
      slab.rows = {rows.begin + slab.rows.begin, rows.begin + slab.rows.end};
      visit(slab);
    });
  }

  Device& device;
  const Graph& graph;
  const TypedSampling& sampling;
  const TypedBounds& bounds;
  const DeviceHops::Slabs& slabs;
};

// The destinations of a hop, and what decides their draws.
struct TypedHopRequest {
  size_t hop = 0;
  std::vector<portable::TimedList> frontiers;  // One for each node set.
  portable::PerBatch<const uint64_t> unknown;  // The unknown seeds, as FinishPasts takes them.
  const RandomKey* keys = nullptr;             // The key of this hop of each batch.
};

struct TypedHopContext {
  // The most rows that a hop takes of a CountTable.
  static size_t CountRows(const Graph& graph) {
    return (2 * graph.node_sets().size()) + (3 * graph.edge_sets().size());
  }

  bool last() const { return request.hop + 1 == job.sampling.hops(); }
  size_t MostDestinations(NodeSetId set) const { return job.bounds.rows[request.hop][set]; }

  const TypedDeviceJob& job;
  const TypedHopRequest& request;
  CountTable& counts;
  ListQueue queue{job.device, counts.batches(), counts.damage()};
};

// The arrays of a TypedBlock, for each batch.
struct DeviceTypedBlock {
  EdgeSetId set = 0;
  uint32_t* destination_counts = nullptr;
  uint32_t* edge_counts = nullptr;
  DeviceLists<uint32_t> destinations;
  DeviceLists<uint32_t> indptr;
  DeviceLists<float> degrees;
  DeviceLists<uint32_t> indices;
  DeviceLists<float> ages;
  DeviceLists<float> weights;
  DeviceLists<uint32_t> cells;
  DeviceLists<uint64_t> sources;  // Until there are `indices`: each edge's source at its time.
};

// What a hop has of one node set, for each batch.
struct DeviceSources {
  const uint32_t* destination_counts = nullptr;
  DeviceLists<uint32_t> own_rows;
  uint32_t* counts = nullptr;  // The number of distinct sources.
  // The sources: the words of the next frontier or, after the last hop, the inputs' nodes.
  DeviceLists<uint64_t> nodes;
  // The last hop has the rest, which are as in a TypedInput.
  DeviceLists<uint64_t> versions;
  DeviceLists<uint32_t> cells;
  DeviceLists<float> ages;
};

struct DeviceTypedHop {
  std::vector<DeviceTypedBlock> blocks;  // One for each edge set that may give an edge.
  std::vector<DeviceSources> sources;    // One for each node set.
};

}  // namespace sluice
