#include "engine/pipeline/window_loop.h"

#include <algorithm>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "storage/base/fail.h"

namespace sluice {

std::vector<Batch> WindowLoop::Assemble() {
  std::vector<Batch> window;
  for (;; ahead_.pop_back()) {
    if (ahead_.empty()) {
      const uint64_t left = unsampled_.size();
      const uint64_t count = left == 0 ? 0 : std::min(source_.Lookahead(window.size(), left), left);
      if (count == 0) return window;
      const ScanTimer timer(scanner_);
      ahead_ = sampler_.SampleInnerHops({unsampled_.begin, unsampled_.begin + count});
      timer.AddTo(profile_, kSamplingStage);
      unsampled_.begin += count;
      std::ranges::reverse(ahead_);
    }
    if (!source_.Admit(ahead_.back(), window.size())) return window;
    window.push_back(std::move(ahead_.back()));
  }
}

bool WindowLoop::Step() {
  source_.StartWindow();
  std::vector<Batch> window = Assemble();
  if (window.empty()) return false;
  const ScanTimer timer(scanner_);
  sampler_.SampleLastHop(window);
  timer.AddTo(profile_, kSamplingStage);
  source_.Fill(window);
  return true;
}

void WindowLoop::Run() {
  while (unsampled_.size() > 0 || !ahead_.empty()) {
    if (!Step()) Fail(ErrorKind::kBudget, "there is no room to sample a batch; raise --memory");
  }
  source_.Finish();
}

}  // namespace sluice
