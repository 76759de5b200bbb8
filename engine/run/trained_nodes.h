// The nodes whose labels have shaped a run's weights: its own training nodes, and those of every
// run behind its --init-from. A run keeps a hash of each one's id, so that a warm start can leave
// them out of its scores, on any import of the graph and after the data set has gone. In a typed
// graph the same goes for examples, which are nodes at times: see Examples::VisitKeys.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/run/examples.h"

namespace sluice {

// The hashes, as ascending uint64.
inline constexpr std::string_view kTrainedNodesFile = "trained-nodes";

class TrainedNodes {
 public:
  // The memory that any one call takes while it runs.
  static uint64_t Footprint(const Examples& examples, IoBackend io, bool warm);
  static uint64_t ScratchBytes(const Examples& examples, bool warm);

  // The set starts empty. `examples` are the job's.
  TrainedNodes(const Resources& resources, const Examples& examples)
      : resources_(resources), examples_(examples), dataset_(examples.graph()) {}

  // Adds the training nodes of the job's data set.
  void AddOwn() { datasets_.push_back(dataset_.folder()); }
  // Adds the nodes that `run` has recorded.
  void AddRecord(const Path& run, const FileRecord& record) { records_.emplace_back(run, record); }
  // Adds the nodes behind `run`. For a run with no record they are found in its data set and its
  // own --init-from. If one of those is gone, it returns an error's text, which names a remedy.
  std::optional<std::string> AddLineage(Path run);

  bool empty() const { return datasets_.empty() && records_.empty(); }

  FileRecord Save(const Path& run) const;

  // A scratch file of the places in `split` that hold one of the nodes, as ascending uint64.
  std::unique_ptr<BlockFile> PlacesIn(Split split) const;

 private:
  void VisitHashes(const std::function<void(uint64_t)>& visit) const;

  const Resources& resources_;
  Examples examples_;
  const Graph& dataset_;
  std::vector<Path> datasets_;
  std::vector<std::pair<Path, FileRecord>> records_;
};

void VerifyTrainedNodes(const Resources& resources, const Path& run, const FileRecord& record,
                        VerifyReport& report);

}  // namespace sluice
