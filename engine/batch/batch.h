// A batch: some seed nodes, the blocks sampled around them, and the input of the model's first
// layer. A sampler makes it, a RowSource fills its input, and Place puts it on a device. A
// DeviceSampler makes it there, and the host then has only its seeds.
//
// Take the graph 1->0, 2->0, 0->1, 1->2, the seeds 2, 0, 2, and two GraphSAGE layers that see every
// neighbour. With x0, x1 and x2 the nodes' features:
//
//   seeds.nodes     2 0 2                the model's output has a row for each distinct seed,
//   seeds.rows      1 0 1                so these are the seeds' output rows
//   hops[0][0]      the block in block.h, from the nodes {0, 1, 2} to {0, 2}
//   frontier        0 1 2                that block's sources, and the last hop's destinations
//   input().keys    1>0 2>0 0>1 1>2 0>r0 1>r1 2>r2    source node > destination row, or its root
//   input().sums    x1+x2 x0,  x0 x1,  x1 x2          each destination's sum, and its root
//
// The last hop is by far the largest, and it never becomes a block: each source's row is added to
// the sums as it is read, and is not stored. So a batch holds a row for each node of its frontier,
// not for each node that it has sampled.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/batch/block.h"
#include "engine/batch/typed_batch.h"
#include "engine/device/uploader.h"

namespace sluice {

// Profile::rows_per_batch is the median over this many batches.
inline constexpr size_t kCountedBatches = 9;

struct BatchSeeds {
  NodeSetId set = 0;
  BatchArray<NodeId> nodes;      // In the order of the BatchSpec. They may repeat.
  BatchArray<uint32_t> rows;     // The output row of each seed.
  BatchArray<std::byte> labels;  // The label of each output row as it is stored, if asked for.
  BatchArray<Time> times;        // In a typed graph, the time of each of `nodes`.
};

// The last hop of a batch, and what the rows of one node set add up to over it.
struct BatchInput {
  size_t destinations() const { return normalisers.size(); }
  // Allocates `sums` in host memory, with the columns of `layout`.
  void AllocateSums(BufferManager& memory, const Accumulators& layout);
  // Frees the last hop's edges, once the sums are complete.
  void DropEdges();

  NodeSetId set = 0;

  // The last hop's edges as EdgeKeys (kernels/edge_key.h): by destination, and then one for each
  // root. The arrays after them are as in a Block, except that the weights lack their sources'
  // norms. SortBySource puts the keys and weights in the order of the rows on disk, and frees
  // `indptr`.
  BatchArray<uint64_t> keys;
  BatchArray<uint32_t> indptr;
  BatchArray<float> edge_weights;
  // The next two are used only while a hop that is to be a block is sampled.
  BatchArray<uint64_t> edge_positions;
  BatchArray<uint32_t> edge_relations;
  BatchArray<float> normalisers;

  // kernels/edges.h has the layout of the sums. They are in `host_sums`, or in `device_sums`.
  Accumulators sums;
  Buffer host_sums;
  DeviceBuffer device_sums;
  // If set, the sums are in neither, and this job makes them. See WindowPlan::defers_sums.
  std::shared_ptr<const portable::Pull> deferred;
  uint64_t distinct_rows = 0;  // The rows that went into the sums, if their source counted them.
};

struct Batch {
  // The heap memory that a batch with that many hops of blocks takes beside its arrays, in bytes.
  static constexpr uint64_t BookkeepingBytes(uint64_t hops) { return 1024 + (hops * 640); }

  // A graph of format 1 has one node set and one edge set, so one input and one block in a hop.
  BatchInput& input() { return inputs.front(); }
  const BatchInput& input() const { return inputs.front(); }
  const Block& block(size_t hop) const { return hops[hop].front(); }

  // The bytes that the batch costs the host's budget, without its sums.
  uint64_t Charge() const;

  // Gives `device` all that its kernels read, and returns once that is there. A device on the host
  // reads the batch's own arrays.
  void Place(Device& device, Uploader& uploader);

  uint64_t index = 0;  // See BatchSpec. It is the key of the batch's random choices.
  BatchSeeds seeds;
  std::vector<std::vector<Block>> hops;  // All but the last, from the seeds outwards.
  BatchArray<NodeId> frontier;  // The destinations of the hop after `hops`: distinct, ascending.
  std::vector<BatchInput> inputs = std::vector<BatchInput>(1);
  TypedBatch typed;  // Empty unless the graph is typed. The output rows are its first frontier's.
  DeviceBuffer device_arrays;  // Holds the arrays that Place has copied.
};

// Calls visit(array) for each array of `batch` that kernels read.
template <typename SomeBatch, typename Visit>
void ForEachDeviceArray(SomeBatch& batch, const Visit& visit) {
  const auto each = [&](auto&... arrays) { (visit(arrays), ...); };
  for (auto& hop : batch.hops) {
    for (auto& block : hop) {
      each(block.indptr, block.indices, block.edge_weights, block.edge_relations,
           block.edge_positions, block.normalisers, block.own_rows, block.offsets, block.targets,
           block.places, block.relation_offsets, block.relation_edges);
    }
  }
  for (auto& input : batch.inputs)
    each(input.keys, input.indptr, input.edge_weights, input.edge_positions, input.normalisers);
  for (auto& hop : batch.typed.hops) {
    for (auto& frontier : hop.frontiers) each(frontier.own_rows);
    for (auto& block : hop.blocks) {
      each(block.destinations, block.indptr, block.degrees, block.indices, block.ages,
           block.weights, block.cells);
    }
  }
  for (auto& input : batch.typed.inputs) each(input.nodes, input.cells, input.ages);
}

// Calls visit(array) for every array of `batch`.
template <typename SomeBatch, typename Visit>
void ForEachArray(SomeBatch& batch, const Visit& visit) {
  const auto each = [&](auto&... arrays) { (visit(arrays), ...); };
  each(batch.seeds.nodes, batch.seeds.rows, batch.seeds.labels, batch.seeds.times, batch.frontier);
  for (auto& hop : batch.typed.hops) {
    for (auto& frontier : hop.frontiers) each(frontier.nodes);
  }
  for (auto& input : batch.typed.inputs) each(input.versions);
  each(batch.typed.unknown_seeds);
  ForEachDeviceArray(batch, visit);
}

}  // namespace sluice
