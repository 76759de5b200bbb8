#include "engine/batch/batch_spec.h"

namespace sluice {

Range BatchSpec::SeedsOf(uint64_t index) const {
  const uint64_t first = index / shares * batch_size;
  const Range share = ShareOf(batch_size, shares, index % shares);
  return {std::min(first + share.begin, chosen.size()), std::min(first + share.end, chosen.size())};
}

uint64_t BatchSpec::BatchesOf(Range some_shares) const {
  const uint64_t whole_steps = chosen.size() / batch_size;
  uint64_t count = whole_steps * some_shares.size();
  for (uint64_t share = some_shares.begin; share < some_shares.end; ++share) {
    count += SeedsOf((whole_steps * shares) + share).size() > 0 ? 1 : 0;
  }
  return count;
}

}  // namespace sluice
