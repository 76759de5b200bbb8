// What a prediction needs of a run: its weights, its vectors and its data set.
#pragma once

#include <memory>

#include "engine/run/train_run.h"

namespace sluice {

// The data set that a run was trained on.
struct Origin {
  const Path& folder;
  const std::string& digest;
  bool tied;  // Whether the run has vectors for its nodes, and so suits no other.
  bool typed = false;
};

// Throws kUsage unless the run's model can take `fanout` and, if asked, give embeddings. An empty
// `fanout` means the run's own.
void CheckInference(const RunConfig& config, const std::vector<int>& fanout, bool embeddings);

Parameters ReadWeights(const Resources& resources, const RunConfig& config,
                       const TensorList& tensors);
inline Parameters ReadWeights(const Resources& resources, const RunConfig& config,
                              const Network& model) {
  return ReadWeights(resources, config, model.tensors());
}
std::unique_ptr<BlockFile> OpenVectors(const Resources& resources, const Path& run,
                                       std::string_view kind);

// Opens the data set at `given` or, if that is empty, the origin.
Graph OpenDataset(const Resources& resources, const Origin& origin, const Path& given,
                  Portion enough);

// The data set of a run on links, or its link view if the run has one. It is at `given` or, if that
// is empty, where the run was trained. Only a view may be of another data set than the run's.
Graph OpenLinkDataset(const Resources& resources, const RunConfig& config, const Path& given);

// As OpenDataset. A run's learned inputs become features, in the data set and in `config`. Unless
// `other_edges` is set, it throws if the edges lack weights or reverses that the model relies on.
Graph OpenTrainedOn(const Resources& resources, RunConfig& config, const Path& given,
                    bool other_edges);

// The variant of `dataset` whose features have the columns and the scaling of the run's own data
// set, which `trained` describes. With `only_check` the features may not be readable.
Graph AsTrained(const Resources& resources, const RunConfig& config, const Schema& trained,
                const Graph& dataset, bool only_check = false);

// As OpenDataset, for a typed run. Throws kUsage if `other_edges` is set.
Graph OpenTypedDataset(const Resources& resources, const RunConfig& config, const Path& given,
                       bool other_edges);

// The task that a typed run has trained.
const TargetTask& TargetOf(const RunConfig& config);

// The task of `graph` that has the name of the run's. Throws if there is none, or if it labels
// something else.
const TaskTable& MatchingTask(const RunConfig& config, const Graph& graph);

}  // namespace sluice
