#include "storage/import/split_rules.h"

#include <algorithm>
#include <numeric>

namespace sluice {

std::optional<uint8_t> SplitNamedBy(const Cell& cell) {
  constexpr std::array<std::string_view, 4> kNames = {" train training ",
                                                      " valid val validation validate dev ",
                                                      " test testing ", " unused unassigned "};
  Digits spare;
  const std::string_view text = TextOf(cell, spare);
  if (IsMissing(text)) return kNoSplit;
  const std::string word = Lower(text.substr(0, spare.size()));
  for (size_t split = 0; split < kNames.size(); ++split) {
    if (IsAmong(word, kNames[split])) return split;
  }
  return std::nullopt;
}

SplitDraw::SplitDraw(std::span<const double> shares, uint64_t seed) : key_(seed) {
  std::ranges::copy(shares, ends_.begin());
  std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
}

uint8_t SplitDraw::SplitOf(uint64_t id_key) const {
  return std::ranges::upper_bound(ends_, RandomStream(key_.With(id_key)).Unit()) - ends_.begin();
}

}  // namespace sluice
