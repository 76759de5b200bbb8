// The source of rows for a typed graph: one pass over each column of cells for each window.
//
// A typed batch is most often far below its bound, and a long window is what makes a pass cheap. So
// a batch is admitted on the bound of its last hop alone, given its real frontiers, and the window
// ends when the batches are *expected* to fill it, by the sizes of those before them. Their cells
// are paid for once their sizes are known. If they do not all fit, the window takes two passes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch_spec.h"
#include "engine/rows/row_source.h"
#include "engine/sample/typed_footprint.h"

namespace sluice {

class TypedSource final : public RowSource {
 public:
  // `context.typed` must be set.
  explicit TypedSource(RowContext context) : context_(std::move(context)) {}

  void StartWindow() override;
  uint64_t Lookahead(size_t admitted, uint64_t left) override;
  bool Admit(const Batch& batch, size_t admitted) override;
  void Fill(std::span<Batch> window) override;

 private:
  // The footprint of a batch that is through its inner hops, by its real frontiers.
  TypedFootprint FootprintOf(const Batch& batch) const;
  // Reads the rows of some batches of the window, and passes them on.
  void PassOn(std::span<Batch> batches, std::span<Permit> permits);

  RowContext context_;
  std::vector<Permit> permits_;  // One for each batch of the window.
  uint64_t held_ = 0;            // The bytes of `permits_`.
  uint64_t expected_ = 0;        // The bytes that the window is expected to take at its peak.
  uint64_t mean_bytes_ = 0;      // The mean charge of the last window's complete batches, or 0.
};

}  // namespace sluice
