// What the training loop, its task and its strategies share, and the batches that they draw on.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>

#include "engine/pipeline/loader.h"
#include "engine/pipeline/typed_plan.h"
#include "engine/run/examples.h"
#include "engine/train/row_preview.h"
#include "engine/train/training_task.h"
#include "net/ranks/ranks.h"

namespace sluice {

class InputTable;
class Servers;
class TypedRun;

// A job on links in time has only tensors, since it runs no layers.
using AnyModel = std::variant<Model, const TypedRun*, TensorList>;

struct TrainingJob {
  const TrainOptions& options() const { return config.options; }
  bool is_root() const { return ranks.rank() == 0; }
  // The labelled examples of a job on nodes.
  Examples examples() const;
  const TensorList& tensors() const;
  // The model: of any job on batches, of a job on a graph of one type, or of one on a typed graph.
  const Network& network() const;
  const Model& model() const { return std::get<Model>(any_model); }
  const TypedRun& typed() const { return *std::get<const TypedRun*>(any_model); }

  // The copies of the model that each device trains, on a share of each step each.
  uint32_t replicas() const;

  // A split's batches: whole, or this rank's shares of batches that all the devices share.
  BatchSpec SpecOf(Split split, RandomKey key) const;
  BatchSpec SharedSpec(Split split, RandomKey key) const { return Shared(SpecOf(split, key)); }
  BatchSpec Shared(BatchSpec whole) const;

  // What a loader must plan for: batches of that size from any split, with `learners` that step at
  // once; or the batches of SharedSpec.
  SampledJob Describe(uint32_t batch_size, size_t learners) const;
  SampledJob DescribeShared() const;
  TypedLoad DescribeTyped() const;  // As DescribeShared, for a typed graph.

  // As PlanLoader and Loader::Run, but through the servers if there are any.
  LoaderPlan PlanFor(DeviceSpan some_devices, const SampledJob& sampled) const;
  void Load(Loader& loader, const BatchSpec& spec, Split split, uint64_t first, Profile& profile,
            const Loader::Consumer& consume, const RowPreview& preview = nullptr) const;
  // The model's input for a batch that Load has given, with its learned rows. Thread-safe.
  ModelInput InputOf(Device& device, const Batch& batch, bool has_gradient) const;

  // Whether `error` leaves a state that is worth saving: this rank has done nothing wrong.
  bool Resumable(const Error& error) const;
  [[noreturn]] void FailDiverged() const;
  // Calls FailDiverged unless all `values` are finite.
  void CheckFinite(std::span<const float> values) const;

  const Resources& resources;
  const Graph& dataset;
  const RunConfig& config;
  const Devices& devices;
  Ranks& ranks;
  Servers* servers;  // Null unless servers give features or batches.
  AnyModel any_model;
  std::unique_ptr<TrainingTask> task;
  bool mixes = false;          // The steps are those of Sync::kMixed, on several parts.
  uint64_t loop_bytes = 0;     // Host memory that the loop, the task and the table will allocate.
  uint64_t scratch_bytes = 0;  // Scratch space for the task. The loader plans its own.
  bool looks_ahead = false;    // The table is on disk, and gains from seeing batches early.
  uint64_t table_device_bytes = 0;  // Device memory for the table. 0 unless the device keeps it.
  // These two are set when training starts.
  std::unique_ptr<Graph> graph;  // The task's graph with the model's norms: the one to sample.
  InputTable* table = nullptr;   // Null unless the model has learned inputs.
};

}  // namespace sluice
