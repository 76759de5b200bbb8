// Neighbour sampling from disk, for many batches at once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/batch/aggregation.h"
#include "engine/batch/block.h"
#include "engine/kernels/edge_key.h"
#include "engine/sample/adjacency.h"
#include "engine/sample/part_index.h"
#include "storage/base/keyed_random.h"
#include "storage/dataset/graph.h"
#include "storage/ids/sides.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Which batches to make. They are a function of this and of the graph, and of nothing else.
//
// The seeds of a step are cut into `shares` batches, so a step has the same seeds for any number.
// The last step may lack its last shares. A batch's *index* counts all shares, and its *position*
// only those that are `own`.
struct BatchSpec {
  uint64_t steps() const { return CeilDiv(chosen.size(), batch_size); }
  uint64_t batches() const { return BatchesOf(own); }
  uint64_t BatchesOf(Range some_shares) const;
  uint64_t IndexAt(uint64_t position) const {
    return (position / own.size() * shares) + own.begin + (position % own.size());
  }
  // The first position of that step or a later one.
  uint64_t PositionOf(uint64_t step) const { return std::min(step * own.size(), batches()); }
  // Among those that are chosen, before any shuffle.
  Range SeedsOf(uint64_t index) const;

  // The nodes in a batch's `seeds`.
  uint64_t SeedCount(uint64_t index) const {
    return negatives == 0 ? SeedsOf(index).size() : (2 * SeedsOf(index).size()) + negatives;
  }

  const BlockFile* seeds =
      nullptr;  // Node ids, in any order, repeats allowed. Null: all, in order.
  uint32_t seed_bytes = 0;
  Range chosen;  // Which of them.
  uint32_t batch_size = 0;
  uint32_t shares = 1;  // At most batch_size.
  Range own{0, 1};
  bool shuffle = false;  // Batches take the seeds in an order drawn from `key`.
  bool labels = false;
  std::vector<HopSpec> hops;
  const BlockFile* norms = nullptr;  // From SaveNorms, if the hops have norms.
  const PartIndex* part = nullptr;   // Only this part's nodes have lists.
  bool part_rows = true;             // The last hop's sources are then given as its rows.
  RandomKey key{0};
  // With some, `seeds` holds links, as src, relation and dst. A batch's seeds are then its links'
  // sources, their destinations, and that many nodes drawn uniformly; its labels are the relations,
  // as uint32. No edge between the ends of one of its links is sampled, in either direction.
  uint32_t negatives = 0;
  const Sides* sides = nullptr;    // Of a bipartite graph, whose sides give negatives in turn.
  std::span<const NodeId> listed;  // If not empty, in place of `seeds`.
  float new_norm = 1;              // Of a seed that is one past the data set's last node.
};

// A batch grows hop by hop. Its rows, in every layer, are distinct nodes in ascending order.
struct SampledBatch {
  // The budget that its arrays take.
  uint64_t Charge() const;
  std::span<uint64_t> keys() const { return key_storage.span().first(key_count); }

  uint64_t index = 0;
  Array<NodeId> seeds;        // As in the file.
  Array<uint32_t> seed_rows;  // The output row of each.
  Buffer labels;              // For each output row, as they are stored, if asked for.
  std::vector<Block> blocks;  // One for each hop but the last, from the seeds outwards.

  Array<NodeId> frontier;  // The destinations of the outermost hop so far, or of the next.
  // After the last hop: its EdgeKeys, by destination and then each root's; and the arrays that
  // Edges has under these names. The factors lack the sources' norms.
  Array<uint64_t> key_storage;
  size_t key_count = 0;
  Array<uint32_t> indptr;
  Array<float> edge_weights;
  Array<float> normalisers;
};

// What a thread holds for a while to sample a batch of that many links, beyond its hops.
uint64_t LinkSamplingBytes(uint64_t links);

// Each call scans each file that it needs once, whatever the number of batches.
class Sampler {
 public:
  // With no `lists`, it draws from the data set's.
  Sampler(const Graph& dataset, Scanner& scanner, BatchSpec spec, Adjacency* lists = nullptr);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // The batches at these positions, or with these indices, through every hop but the last. These
  // hops are small, so many batches can share their scans.
  std::vector<SampledBatch> SampleInnerHops(Range positions);
  std::vector<SampledBatch> SampleInnerHopsOf(std::span<const uint64_t> indices);
  void SampleLastHop(std::span<SampledBatch> batches);

 private:
  void ChooseSeeds(std::span<SampledBatch> batches);
  void ReadLinks(std::span<SampledBatch> batches, std::span<const std::span<uint64_t>> chosen);
  void ReadLabels(std::span<SampledBatch> batches);
  void SampleHop(std::span<SampledBatch> batches, size_t hop);
  void ReadNorms(std::span<SampledBatch> batches, std::span<Array<float>> norms);
  void MakeRoom(SampledBatch& batch, SampleRequest& wish, const HopSpec& hop) const;
  void MakeKeys(SampledBatch& batch, const SampleRequest& wish, const float* norms,
                size_t hop) const;
  void MakeBlock(SampledBatch& batch) const;

  const Graph& dataset_;
  Scanner& scanner_;
  BufferManager& memory_;
  ThreadPool& pool_;
  BatchSpec spec_;
  EdgeKeys edge_keys_;
  StoredAdjacency stored_;
  Adjacency& lists_;
};

}  // namespace sluice
