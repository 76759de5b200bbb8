// What the training loop and its strategies share.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>

#include "engine/device/collectives.h"
#include "engine/nn/learner.h"
#include "engine/pipeline/loader.h"
#include "engine/run/run_state.h"

namespace sluice {

class LearnedRows;
class LinkSplits;
class Servers;

struct TrainingJob {
  // Gets each batch's labels, and a packed row of outputs for each.
  using OutputVisitor = std::function<void(const Labels&, std::span<const float>)>;

  struct Loss {
    double sum = 0;
    double weight = 0;
  };

  const TrainOptions& options() const { return config.options; }
  // The graph that batches are sampled from, once training starts.
  const Graph& message_graph() const;

  // For whole batches, or for this rank's shares of batches that all the devices share.
  BatchSpec SpecOf(Split split, RandomKey key) const;
  BatchSpec SharedSpec(Split split, RandomKey key) const;
  // For every node in order, in batches no larger than a step's. Each rank has them all.
  BatchSpec AllNodesSpec() const;

  // For batches of that size from any split, with `learners` that step at once.
  SampledJob Describe(uint32_t batch_size, size_t learners) const;
  SampledJob DescribeShared() const;

  // As PlanLoader and Loader::Run, but through the servers if there are any.
  LoaderPlan PlanFor(DeviceSpan some_devices, const SampledJob& sampled) const;
  void Load(Loader& loader, const BatchSpec& spec, Split split, uint64_t first, Profile& profile,
            const Loader::Consumer& consume) const;

  // One step, with a batch for each of the first learners, and with `collectives` on every rank at
  // once. It does nothing if there are no labels.
  Loss Step(std::span<Learner* const> learners, Collectives* collectives,
            std::span<const DeviceBatch> batches, const RunKeys& keys, uint64_t epoch) const;
  // Shared among the learners of all ranks, whose weights it replaces.
  void Infer(Loader& loader, std::span<Learner* const> learners, Split split,
             const Parameters& weights, const OutputVisitor& visit) const;
  // Hands `sink` the output for every node, in order.
  using VectorSink = std::function<void(std::span<const float>)>;
  void Encode(Loader& loader, std::span<Learner* const> learners, const Parameters& weights,
              const VectorSink& sink) const;

  Array<float> Compute(Learner& learner, const DeviceBatch& batch) const;

  uint64_t GatherToRootFootprint(uint64_t rows) const;
  // Every rank calls it, perhaps with no batch, and rank 0 visits what they all have.
  void GatherToRoot(const DeviceBatch* batch, std::span<const float> outputs,
                    const OutputVisitor& visit) const;

  // Whether it leaves a state that is worth saving: this rank has done nothing wrong.
  bool Resumable(const Error& error) const;
  [[noreturn]] void FailDiverged() const;
  // Calls FailDiverged unless all are finite.
  void CheckFinite(std::span<const float> values) const;

  const Resources& resources;
  const Graph& dataset;
  const RunConfig& config;
  const Devices& devices;
  Ranks& ranks;
  Servers* servers;  // Or null.
  Model model;
  Objective objective;
  uint64_t loop_bytes = 0;     // What the loop itself has yet to allocate.
  uint64_t scratch_bytes = 0;  // That it takes, beside the loader's.
  bool looks_ahead = false;    // For a table on disk.
  // Once training starts, and if the job has them.
  std::unique_ptr<BlockFile> norms;
  const LinkSplits* links = nullptr;
  LearnedRows* learned = nullptr;
};

// The loop's side of an epoch.
struct EpochHooks {
  std::function<void(uint64_t done, uint64_t total)> report;  // In batches.
  std::function<bool()> checkpoint_due;
  std::function<void()> checkpoint;
};

// One way to get from one epoch's weights to the next's. Making one plans it, and throws if a
// budget is too small; it allocates only once it is used.
class TrainingStrategy {
 public:
  virtual ~TrainingStrategy() = default;

  virtual Plan plan() const = 0;
  // Goes on from state.progress.partial. At each checkpoint, and if it returns or throws what is
  // Resumable, `state` is one to resume from.
  virtual void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) = 0;
  // Over the whole graph. Only rank 0 visits.
  virtual void Infer(Split split, const Parameters& weights,
                     const TrainingJob::OutputVisitor& visit) = 0;
  // See TrainingJob::Encode. Only for a strategy that takes links.
  virtual void Encode(const Parameters& /*weights*/, const TrainingJob::VectorSink& /*sink*/) {}

  // Adds what it has read and uploaded to `profile`.
  virtual void Record(Profile& profile) const = 0;
};

std::unique_ptr<TrainingStrategy> PlanExact(const TrainingJob& job);
std::unique_ptr<TrainingStrategy> PlanPartitioned(const TrainingJob& job);
std::unique_ptr<TrainingStrategy> PlanPushPull(const TrainingJob& job);

}  // namespace sluice
