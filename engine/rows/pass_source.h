#pragma once

#include "engine/rows/window_source.h"

namespace sluice {

// Fills each window with one pass over the column. The pass leaves out rows that the devices keep.
class PassSource final : public WindowSource {
 public:
  using WindowSource::WindowSource;

 private:
  // The times of the first pass, which has the machine to itself.
  struct FirstPass {
    double seconds = 0;
    double wait_seconds = 0;
    size_t batches = 0;
  };

  void Gather(std::span<Batch> window) override;
  double Share() const override;

  FirstPass first_;
};

}  // namespace sluice
