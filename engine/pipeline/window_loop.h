// The one loop that turns seeds into batches with rows. Training, prediction, push-pull, the
// servers and the host's loader differ only in the sampler and the source that they give it.
#pragma once

#include <vector>

#include "engine/rows/row_source.h"
#include "engine/sample/batch_sampler.h"

namespace sluice {

class WindowLoop {
 public:
  // Makes the batches at `positions`. `scanner` is the sampler's, and sampling is timed in
  // `profile`. All four must outlive the loop.
  WindowLoop(BatchSampler& sampler, Range positions, RowSource& source, const Scanner& scanner,
             Profile& profile)
      : sampler_(sampler),
        unsampled_(positions),
        source_(source),
        scanner_(scanner),
        profile_(profile) {}

  // Samples one window and hands it to the source. Returns false if the window was empty: there are
  // no more batches, or the source has no room for one.
  bool Step();
  // Makes every window, and returns once the source has passed them all on.
  void Run();

 private:
  std::vector<Batch> Assemble();

  BatchSampler& sampler_;
  Range unsampled_;
  RowSource& source_;
  const Scanner& scanner_;
  Profile& profile_;
  std::vector<Batch> ahead_;  // Batches that are through their inner hops. The next is at the back.
};

}  // namespace sluice
