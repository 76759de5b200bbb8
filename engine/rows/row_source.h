// The seam between sampling and rows. A WindowLoop samples batches, and a RowSource gets the rows
// that they want, from wherever those are. For each window the loop calls
//
//   StartWindow()
//   Lookahead(...)   whenever it has run out of batches that are through their inner hops
//   Admit(...)       for each such batch in turn, until the source refuses one
//   Fill(window)     once it has sampled the last hop of those that were admitted
//
// and after the last window, Finish(). So the source decides how large a window is, and no source
// can change a result: each adds a destination's rows in ascending order of node.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "engine/batch/batch_queue.h"
#include "engine/kernels/edge_key.h"
#include "engine/rows/window_plan.h"
#include "storage/scan/scanner.h"

namespace sluice {

struct TypedSampling;

class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual void StartWindow() {}
  // How many batches to take through their inner hops at once, when the window has `admitted` and
  // the epoch has `left` more. 0 ends the window.
  virtual uint64_t Lookahead(size_t admitted, uint64_t left) = 0;
  // Whether `batch` joins the window. It may wait for memory. It never refuses the first.
  virtual bool Admit(const Batch& /*batch*/, size_t /*admitted*/) { return true; }
  // Takes the batches. It gives each its rows and passes it on, in order, now or in a later call.
  virtual void Fill(std::span<Batch> window) = 0;
  // Returns once every batch has been passed on.
  virtual void Finish() {}
};

// What a source that feeds a BatchQueue works with. All of it outlives the source.
struct RowContext {
  const Resources& resources() const { return scanner.resources(); }
  EdgeKeys edge_keys() const { return EdgeKeys(graph.info().nodes); }

  // The bound of the last hop of a batch that is through its inner hops.
  HopBound LastHopOf(const Batch& batch) const;
  // The cost of such a batch, by its real size. Throws kDamaged if that is above the plan's bound.
  BatchCost CostOf(const Batch& batch) const;

  const Graph& graph;
  const Column& column;  // The rows to add up.
  HopSpec last_hop;
  const WindowPlan& plan;
  Scanner& scanner;  // The loop's own. Only the loop's thread may read with it.
  BatchSink sink;
  // For ranks that sample together, the least of the values that they give. A source whose choices
  // could differ between them passes each through this, since none can sample ahead of another.
  std::function<uint64_t(uint64_t)> least = std::identity();
  const TypedSampling* typed = nullptr;  // For a typed graph, in place of `column` and `last_hop`.
};

}  // namespace sluice
