// A run on a typed data set: the encoders that it keeps, and its model bound to a graph.
//
//   const RunConfig config = ReadRunConfig(fs, folder);  // config.target describes the task.
//   const TypedRun run = TypedRun::Open(resources, config, graph);
//   const Parameters weights(memory, run.model().tensors());
//   ReadModel(fs, folder, weights);
//
// ReadRunSchema gives the labels' names. The batches that were scored in training had the key
// RunKeys::Evaluation, and were not keyed by batch.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/run/run_config.h"
#include "engine/typed/typed_model.h"

namespace sluice {

inline constexpr std::string_view kEncodersName = "encoders.json";

// What a run keeps in kEncodersName.
struct RunEncoders {
  // The encoders of the run in `folder`.
  static RunEncoders Read(FileSystem& fs, const Path& folder);
  // Writes them into a run's folder that is not yet published.
  void Save(FileSystem& fs, const Path& folder) const;
  // Errors name `path`, the file that held `json`.
  static RunEncoders FromJson(const Json& json, const Path& path);
  Json ToJson() const;

  // The memory that making them for a new run takes, in bytes.
  static uint64_t StartFootprint(const Graph& graph, IoBackend io);

  // Gives every node that `graph` has of the learned types a learned input, and notes their ids.
  void AdoptLearnedNodes(const Resources& resources, const Graph& graph);
  // Throws kInput unless `graph` numbers the nodes that have learned inputs as the run's own data
  // set did. `run` is for the message.
  void CheckLearnedNodes(const Resources& resources, const Graph& graph, const Path& run) const;

  Encoders encoders;
  // For each type with learned inputs: a digest of the ids of the nodes that have one, in order.
  std::map<std::string, std::string> learned_ids;
  // The time of the last training example of this run, or of any behind its --init-from.
  Time trained_until = kAlways;
  bool own_times = false;  // Whether the task labels nodes at their own times. See own_times.h.
};

// The tensors of a typed run's model. They do not depend on the data set that it is used with.
TensorList TypedTensors(const RunConfig& config, const Encoders& encoders);

class TypedRun {
 public:
  // Binds the run in config.options.out to `graph`, which may be its own data set, a child of that,
  // or another import. A `fanout` that is not empty replaces the run's, but not those that it has
  // for single edge types. Throws kInput if `graph` lacks something that the model reads.
  static TypedRun Open(const Resources& resources, const RunConfig& config, const Graph& graph,
                       const std::vector<int>& fanout = {});

  // A TypedRun keeps no reference to its arguments.
  TypedRun(const RunConfig& config, const Graph& graph, RunEncoders encoders,
           const std::vector<int>& fanout = {});

  const RunEncoders& encoders() const { return encoders_; }
  const TypedSampling& sampling() const { return sampling_; }
  const TypedModel& model() const { return model_; }

 private:
  RunEncoders encoders_;
  TypedSampling sampling_;
  TypedModel model_;
};

}  // namespace sluice
