// Neighbour sampling from disk, for many batches at once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/kernels/edge_key.h"
#include "engine/sample/block.h"
#include "engine/sample/gathering.h"
#include "engine/sample/part_index.h"
#include "storage/base/keyed_random.h"
#include "storage/format/stored_dataset.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Which batches to make. They are a function of this and of the graph, and of nothing else.
struct BatchSpec {
  uint64_t batches() const { return CeilDiv(chosen.size(), batch_size); }

  const BlockFile* seeds = nullptr;  // Node ids, in any order, repeats allowed.
  uint32_t seed_bytes = 0;
  Range chosen;  // Which of them.
  uint32_t batch_size = 0;
  bool shuffle = false;  // Batches take the seeds in an order drawn from `key`.
  bool labels = false;
  std::vector<HopSpec> hops;
  const BlockFile* norms = nullptr;  // From SaveNorms, if the hops have norms.
  // Only this part's nodes have lists, and the last hop's sources are given as its rows.
  const PartIndex* part = nullptr;
  RandomKey key{0};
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
  Array<uint32_t> starts;
  Array<float> factors;
  Array<float> scales;
};

// Each call scans each file that it needs once, whatever the number of batches.
class Sampler {
 public:
  Sampler(const StoredDataset& dataset, Scanner& scanner, BatchSpec spec);

  // The batches with these indices, through every hop but the last. These hops are small, so many
  // batches can share their scans.
  std::vector<SampledBatch> SampleInnerHops(Range indices);
  void SampleLastHop(std::span<SampledBatch> batches);

 private:
  struct Draws;

  void ChooseSeeds(std::span<SampledBatch> batches);
  void ReadLabels(std::span<SampledBatch> batches);
  void SampleHop(std::span<SampledBatch> batches, size_t hop);
  void ReadNorms(std::span<SampledBatch> batches, std::span<Draws> draws);
  void ReadLists(std::span<SampledBatch> batches, std::span<Draws> draws);
  void Draw(SampledBatch& batch, Draws& draws, size_t hop) const;
  void MakeKeys(SampledBatch& batch, const Draws& draws, size_t hop) const;
  void MakeBlock(SampledBatch& batch) const;

  const StoredDataset& dataset_;
  Scanner& scanner_;
  BufferManager& memory_;
  ThreadPool& pool_;
  BatchSpec spec_;
  EdgeKeys edge_keys_;
};

}  // namespace sluice
