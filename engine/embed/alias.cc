#include "engine/embed/alias.h"

namespace sluice {

// Two cursors sweep the table, so it needs no other memory. The heavy entry under one fills up the
// light entries under the other, until it is light itself and is filled from the next.
bool BuildAliases(std::span<Alias> table) {
  const size_t size = table.size();
  double total = 0;
  for (const Alias& entry : table) total += entry.keep;
  for (size_t i = 0; i < size; ++i) {
    const double share = total > 0 ? table[i].keep * static_cast<double>(size) / total : 1;
    table[i] = {static_cast<float>(share), static_cast<uint32_t>(i)};
  }
  const auto next = [&](size_t i, bool heavy) {
    while (i < size && (table[i].other != i || (table[i].keep > 1) != heavy)) ++i;
    return i;
  };
  size_t light = next(0, false);
  size_t heavy = next(0, true);
  for (double left = heavy < size ? table[heavy].keep : 0; heavy < size;) {
    if (left > 1) {
      if (light == size) break;
      table[light].other = heavy;
      left -= 1.0 - table[light].keep;
      light = next(light + 1, false);
    } else {
      const size_t filler = next(heavy + 1, true);
      if (filler == size) break;
      table[heavy] = {static_cast<float>(left), static_cast<uint32_t>(filler)};
      left += table[filler].keep - 1.0;
      heavy = filler;
    }
  }
  return total > 0;
}

}  // namespace sluice
