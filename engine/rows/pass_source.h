#pragma once

#include "engine/rows/pass_times.h"
#include "engine/rows/window_source.h"

namespace sluice {

// Fills each window with one pass over the column. The pass leaves out rows that the devices keep.
class PassSource final : public WindowSource {
 public:
  // Until a window has shown how much memory the job needs, the cache would take pages only to give
  // them back. So in a job of several passes, the scanner caches nothing before the first.
  PassSource(RowContext rows, bool first_of_several);
  PassSource(const PassSource&) = delete;
  PassSource& operator=(const PassSource&) = delete;
  ~PassSource() override { context().scanner.set_caching(caching_); }

 private:
  void Gather(std::span<Batch> window) override;
  double Share() const override;

  Caching caching_;  // The scanner's own.
  PassTimes times_;
};

}  // namespace sluice
