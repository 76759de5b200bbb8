// The nodes that a typed run is asked to predict, each with its time: the examples of a split, a
// user's list, or all the nodes of a type that are known at the time.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/batch/batch_spec.h"
#include "engine/infer/prediction_time.h"
#include "sluice/predict.h"

namespace sluice {

// A copy of the file of TimedNodes `listed`, in which each has its node's own time.
std::unique_ptr<BlockFile> AtOwnTimes(const Resources& resources, const NodeSet& set,
                                      const BlockFile& listed);

class ChosenSeeds {
 public:
  struct Request {
    const Resources& resources;
    const RunConfig& config;
    const PredictOptions& options;
    const Graph& graph;  // It outlives the seeds.
    NodeSetId type;
    const PredictionTime& time;
  };

  // Throws kInput if the request chooses no node.
  explicit ChosenSeeds(const Request& request);

  // A spec that has the seeds and their times, and lacks what to sample. It points into this
  // object.
  const BatchSpec& spec() const { return spec_; }
  // The least memory that choosing them has taken for a while, in bytes.
  uint64_t least_memory() const { return least_memory_; }

  // Whether every seed's time is a whole number of `unit`.
  bool AreMultiplesOf(BufferManager& memory, Time unit) const;

 private:
  void ChooseSplit(const Request& request, Split split);
  void ChooseListed(const Request& request);
  void ChooseAll(const Request& request);
  void Keep(std::unique_ptr<BlockFile> timed_nodes);

  std::unique_ptr<BlockFile> file_;  // The seeds as TimedNodes, unless the data set has them.
  BatchSpec spec_;
  uint64_t least_memory_ = 0;
};

}  // namespace sluice
