// The vectors that a run of LightGCN gives the nodes of an appended data set, with no training.
//
// The run's learned vectors go to the nodes that it knows, and new nodes get zeros, or with --given
// their own. Propagating over the child's links then gives a new user a vector from the items that
// the user has.
#pragma once

#include <memory>
#include <optional>

#include "engine/run/run_config.h"

namespace sluice {

class ChildEncoder {
 public:
  // `view` is the child's link view. The links that carry messages are its KnownLinksOfTask for
  // `split`. The arguments outlive the encoder. Throws kUsage unless the run's model is LightGCN.
  ChildEncoder(const Resources& resources, const RunConfig& config, const Graph& view,
               std::optional<Split> split, Device& device);

  // What Encode takes at its peak, in bytes.
  uint64_t host_bytes() const;
  uint64_t device_bytes() const;
  uint64_t scratch_bytes() const;

  // A scratch file with a vector for each node of the view. A node with no link and no trained or
  // given vector gets one from its columns, or zeros if its type has none. Throws kInput unless the
  // view starts with the run's nodes.
  std::unique_ptr<BlockFile> Encode() const;

 private:
  uint64_t vector_bytes() const { return degrees_.nodes * dim_ * sizeof(float); }
  Value LearnedVectors() const;
  std::unique_ptr<BlockFile> Propagate() const;
  // Replaces the zeros of the nodes of `set`, which starts at `first`, by what their columns say.
  std::unique_ptr<BlockFile> WithUnlinkedNodes(std::unique_ptr<BlockFile> vectors,
                                               const NodeSet& set, NodeId first) const;

  const Resources& resources_;
  const RunConfig& config_;
  const Graph& view_;
  std::optional<Split> split_;
  Device& device_;
  uint32_t dim_;
  uint64_t most_links_;  // A bound on the links that are read, repeats included.
  Degrees degrees_;      // Bounds on the nodes and edges that carry messages.
};

}  // namespace sluice
