// The vectors that a link task takes from one of its types' tables, and those that do not train.
#pragma once

#include <functional>
#include <optional>

#include "engine/run/run_config.h"

namespace sluice {

class GivenVectors {
 public:
  // Gets a node of the view. `vector` is empty if the node's is missing.
  using Visitor = std::function<void(NodeId node, std::span<const float> vector)>;

  // Those that options.link.given names in `view`, which outlives them. Throws kUsage unless that
  // is one of its types, with a column of options.learned.dim numbers.
  GivenVectors(const Graph& view, const TrainOptions& options);

  // The nodes of that type, or none if the options give no vectors. Throws as the constructor does.
  static Range NodesOf(const Graph& view, const TrainOptions& options) {
    return options.link.given.empty() ? Range() : GivenVectors(view, options).nodes();
  }

  Range nodes() const { return {first_, first_ + set_->count}; }

  // Visits the nodes in order, with their latest vectors.
  void Visit(BufferManager& memory, const Visitor& visit) const;

 private:
  const NodeSet* set_;
  NodeId first_;
  uint32_t first_cell_ = 0;
  uint32_t dim_;
};

// The nodes of `view` that a new run with those options freezes. Throws kUsage if the type's
// vectors would come from nowhere.
Range FrozenNodes(const Resources& resources, const Graph& view, const TrainOptions& options);

}  // namespace sluice
