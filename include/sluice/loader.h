// Sampled batches for a model of your own, from disk and inside a budget.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/error.h"
#include "sluice/runtime.h"

namespace sluice {

// An array whose values live, and may be changed, for as long as any copy of it does, even after
// their loader has gone.
template <typename T>
struct SharedArray {
  std::span<T> values;
  std::shared_ptr<void> owner;
};

// One batch, laid out as by PyG's NeighborLoader. Each node is there once, and has had its
// neighbours sampled at most once.
struct Subgraph {
  SharedArray<int64_t> nodes;  // Node numbers in the data set: the seeds, and then each hop's.
  // Indices into `nodes`: every edge's source, and then every edge's destination, hop by hop.
  SharedArray<int64_t> edges;
  SharedArray<float> features;  // A row for each node.
  // Each node's label. A class is an index into NeighbourLoader::labels(), or -1 for none; other
  // kinds of label are a row of `targets`.
  SharedArray<int64_t> classes;
  SharedArray<float> targets;
  // The nodes that each hop adds. The first entry counts the seeds.
  std::vector<int64_t> nodes_per_hop;
  std::vector<int64_t> edges_per_hop;
  // Each edge's weight, or its relation's index in NeighbourLoader::relations(), if the data set
  // has them.
  SharedArray<float> edge_weights;
  SharedArray<int64_t> edge_relations;
};

struct LoaderOptions {
  // The neighbours to sample in each hop, from the seeds outwards. -1 takes them all.
  std::vector<int> fanout = {10, 10, 10};
  uint32_t batch_size = 1024;
  // The seeds: a split; or these numbers, each once; or with neither, all the nodes.
  std::optional<Split> split;
  std::optional<std::vector<int64_t>> nodes;
  bool shuffle = false;
  bool drop_last = false;
  uint64_t seed = 0;
};

// Makes batches for a host program. A node's number is its id if the ids are 0, 1, 2 and so on, and
// the data set is not partitioned.
//
// A loader has a budget of its own, which covers the last two batches that it has handed out. The
// caller may keep older ones, at its own cost. The batches are the same at any budget and on any
// number of threads. One thread at a time uses a loader, and no child of fork() does.
class NeighbourLoader {
 public:
  // Of `resources` it takes the threads, the I/O, and the memory: by default a quarter of what is
  // free, since a program often has three. Throws kBudget if one batch may not fit. `hooks` serve
  // only this call.
  NeighbourLoader(const std::filesystem::path& dataset, const LoaderOptions& options,
                  const EngineOptions& resources = {}, const Hooks& hooks = {});
  NeighbourLoader(NeighbourLoader&&) noexcept;
  NeighbourLoader& operator=(NeighbourLoader&&) noexcept;
  ~NeighbourLoader();

  const DatasetInfo& info() const;
  const std::vector<std::string>& labels() const;  // The names of the classes, or of the targets.
  // The relations' names. Empty if edges have none.
  const std::vector<std::string>& relations() const;
  uint64_t batches() const;  // The batches in an epoch.

  // Goes to the start of that epoch, which decides the order and the samples. A new loader is at 0.
  void Start(uint64_t epoch);

  // The next batch. There is none at the end of the epoch, or after a call has thrown, as one
  // throws kInterrupted at `stop`.
  std::optional<Subgraph> Next(const std::stop_token& stop = {});

  // The users' ids of some nodes.
  std::vector<std::string> IdsOf(std::span<const int64_t> nodes) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
