// What a model is trained to predict: the labels of nodes, or links. A task knows its examples, its
// loss and its scores, so that the loop and the strategies need not.
#pragma once

#include <cstdint>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "engine/nn/loss_log.h"
#include "engine/nn/model.h"
#include "engine/run/run_state.h"

namespace sluice {

class TrainingStrategy;

// The most that a task's batches of one size have and take. Memory is in bytes, beside the model's.
struct TaskBounds {
  uint64_t examples = 0;         // Training examples in an epoch.
  uint64_t training_seeds = 0;   // Seed nodes in a training batch.
  uint64_t seeds = 0;            // Seed nodes in a batch of any split.
  uint64_t loss_bytes = 0;       // Device memory for the loss, during a step.
  uint64_t scoring_bytes = 0;    // Device memory for scoring, while the model is not running.
  uint64_t learner_bytes = 0;    // Host memory for each learner's loss and outputs.
  uint64_t sampling_bytes = 0;   // Host memory for each thread that samples.
  uint64_t seed_file_bytes = 0;  // The size of the file of examples, if the data set lacks it.
  uint64_t hidden_edges = 0;     // Edges that a batch may not see.
};

// Every rank makes each call, unless its comment says otherwise.
class TrainingTask {
 public:
  virtual ~TrainingTask() = default;

  // Planning. These calls come before Start, read nothing and allocate nothing.

  // The host memory that the task takes outside its batches, and its scratch space, in bytes.
  virtual uint64_t Footprint() const = 0;
  virtual uint64_t ScratchBytes() const = 0;
  // For batches of up to `batch_size` examples.
  virtual TaskBounds Bounds(uint32_t batch_size) const = 0;
  // Whether graph() will be the data set as it is stored, with the data set's own splits.
  virtual bool samples_stored_graph() const = 0;

  // Prepares the examples, and resolves what they decide in `config`, which is the job's. Throws
  // kInput if there is nothing to learn, or nothing honest to score.
  virtual void Start(RunConfig& config, bool resumes) = 0;

  // Batches and steps. These calls are thread-safe.

  // The graph that batches are sampled from.
  virtual const Graph& graph() const = 0;
  // A spec that has the split's examples as its seeds. The caller adds the hops and the key.
  virtual BatchSpec Seeds(Split split) const = 0;
  // For a job that mixes parts: where its examples lie, unless they are the data set's own.
  virtual const PartLayout* layout() const { return nullptr; }
  uint64_t examples(Split split) const { return Seeds(split).chosen.size(); }
  // What the sum of the batch's loss is divided by to give its mean. 0 if it has nothing to teach.
  virtual double LossWeight(const Batch& batch) const = 0;
  // Logs the sum of the loss of `out`, which is the model's output for `batch`. It takes the
  // gradient of that sum over `divisor` back through the scope's tape.
  virtual void Backpropagate(const Scope& scope, const Value& out, const Batch& batch,
                             double divisor, LossLog& log) const = 0;

  // The start of a run. Only rank 0 makes these calls.

  // For a new run: takes the weights of --init-from, and notes what that run has trained on.
  virtual void InheritFromParent(Checkpoint& state) = 0;
  // For a new run: writes into `folder` what it and the runs behind it train on.
  virtual void RecordExamples(const Path& folder, RunProgress& progress) = 0;
  // For a resumed run: leaves out of the scores what the run left out when it was new.
  virtual void Resume(RunProgress& /*progress*/) {}
  // For a table of learned inputs that has its random first values.
  virtual void InitialiseTable(LearnedTable& /*table*/) const {}

  // Scores, of the model and of the trivial answer. All ranks get rank 0's.

  // Scores state.candidate() on the validation split, at the end of an epoch.
  virtual Evaluation Validate(TrainingStrategy& strategy, Checkpoint& state) = 0;
  // Makes the epoch that Validate has just scored the best: sets state.best, and keeps whatever
  // else Test and `predict` need. After a throw, `state` is as it was.
  virtual void KeepBest(const Evaluation& valid, Checkpoint& state) = 0;
  // Scores the best epoch on the test split.
  virtual Evaluation Test(TrainingStrategy& strategy, Checkpoint& state) = 0;

  // Adds what only this task reports.
  virtual void Record(TrainReport& /*report*/) const {}
};

}  // namespace sluice
