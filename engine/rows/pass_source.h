#pragma once

#include "engine/rows/pass_times.h"
#include "engine/rows/window_source.h"

namespace sluice {

// Fills each window with one pass over the column. The pass leaves out rows that the devices keep.
class PassSource final : public WindowSource {
 public:
  using WindowSource::WindowSource;

 private:
  void Gather(std::span<Batch> window) override;
  double Share() const override;

  PassTimes times_;
};

}  // namespace sluice
