#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/kernels/portable/rank.h"
#include "sluice/predictor.h"
#include "storage/ids/id_lookup.h"
#include "storage/import/end_finder.h"

namespace sluice {

// Between users' ids and the nodes of a run on links. It is for one thread.
class LinkIds {
 public:
  static uint64_t Footprint(const Graph& dataset, IoBackend io);

  // `dataset` is a graph of one type or a link view, and outlives this object.
  LinkIds(const Resources& resources, const Graph& dataset);

  // The node that is one end of a link. Throws kInput if there is none.
  NodeId Find(Side end, const std::string& id);
  // The ids and scores of `best`, whose nodes count from `first`.
  std::vector<ScoredNode> Name(std::span<const portable::Candidate> best, NodeId first = 0);

 private:
  const Graph& dataset_;
  bool sided_;  // Whether ids start with "src:" and "dst:".
  IdLookup lookup_;
  std::optional<EndFinder> ends_;   // For a link view.
  std::optional<Scanner> scanner_;  // For any other graph.
};

}  // namespace sluice
