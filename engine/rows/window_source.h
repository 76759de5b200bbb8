// The sources that hold a whole window in memory, and pass it on as soon as it has its rows.
#pragma once

#include <span>
#include <vector>

#include "engine/rows/row_source.h"

namespace sluice {

// Does the accounting: it admits batches by their real sizes, and holds their permits. A subclass
// says only where the rows come from.
class WindowSource : public RowSource {
 public:
  explicit WindowSource(RowContext context) : context_(std::move(context)) {}

  void StartWindow() final;
  uint64_t Lookahead(size_t admitted, uint64_t left) final;
  bool Admit(const Batch& batch, size_t admitted) final;
  void Fill(std::span<Batch> window) final;

 protected:
  const RowContext& context() const { return context_; }

  // Completes the sums of every batch, but for the rows that the devices keep.
  virtual void Gather(std::span<Batch> window) = 0;
  // The share of the plan's bytes that a window takes. At a half, one is made while one is in use.
  virtual double Share() const { return 0.5; }

  // For Gather: waits for room, and gives each batch its sums.
  void AllocateSums(std::span<Batch> window);

 private:
  struct Admitted {
    BatchCost cost;
    Permit permit;
  };

  RowContext context_;
  std::vector<Admitted> admitted_;
  uint64_t bytes_ = 0;  // The total cost of the batches in `admitted_`.
};

// For devices that keep every row. They add up a batch's rows just before its turn.
class ResidentSource final : public WindowSource {
 public:
  using WindowSource::WindowSource;

 private:
  void Gather(std::span<Batch> /*window*/) override {
    ++context().sink.profile.windows;
    ++context().sink.profile.cached_windows;
  }
};

}  // namespace sluice
