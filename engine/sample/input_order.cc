#include "engine/sample/input_order.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/sort/key_sort.h"

namespace sluice {

InputOrder::InputOrder(uint64_t inputs, const LoaderOptions& options, uint64_t epoch,
                       LoaderRank rank)
    : inputs_(inputs),
      batch_size_(options.batch_size),
      shuffle_(options.shuffle),
      rank_(rank),
      key_(RandomKey(options.seed).With(epoch)) {
  if (rank.rank >= rank.ranks) {
    Fail(ErrorKind::kUsage, "a loader's rank is {}, but must be below the number of ranks, {}",
         rank.rank, rank.ranks);
  }
  if (rank.ranks > 1) key_ = key_.With(kRank).With(rank.rank);
  owned_ = inputs > rank.rank ? CeilDiv(inputs - rank.rank, rank.ranks) : 1;
  const uint64_t step = batch_size_ * rank.ranks;
  batches_ = options.drop_last ? inputs / step : CeilDiv(inputs, step);
}

Range InputOrder::PlacesOf(uint64_t batch) const {
  const bool one_short = owned_ == (batches_ - 1) * batch_size_;
  if (one_short && batch + 1 == batches_) return {owned_ - 1, owned_};
  const uint64_t end = one_short && batch_size_ > 1 ? owned_ - 1 : owned_;
  return {batch * batch_size_, std::min((batch + 1) * batch_size_, end)};
}

void InputOrder::InputsOf(uint64_t batch, std::span<uint64_t> out) const {
  const RandomPermutation order(owned_, key_.With(kShuffle));
  for (uint64_t place = PlacesOf(batch).begin; uint64_t& input : out) {
    input = (rank_.rank + ((shuffle_ ? order(place) : place) * rank_.ranks)) % inputs_;
    ++place;
  }
  SortKeys(out);
}

}  // namespace sluice
