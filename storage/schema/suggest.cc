#include "storage/schema/suggest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "sluice/spelling.h"
#include "storage/input/cell.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

// The fewest insertions, removals, changes and swaps of neighbours that turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> NearestName(std::string_view given, std::span<const std::string> names) {
  constexpr size_t kLongestCompared = 64;
  const std::string plain = PlainName(given.substr(0, kLongestCompared));
  const auto distance = [&](std::string_view name) {
    return EditDistance(plain, PlainName(name.substr(0, kLongestCompared)));
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > (plain.size() + 1) / 4) return std::nullopt;
  return *nearest;
}

std::string Suggest(std::string_view given, std::span<const std::string> names,
                    std::string_view what) {
  constexpr size_t kMostListed = 24;
  if (names.empty()) return fmt::format("there are no {}", what);
  if (const std::optional<std::string> nearest = NearestName(given, names))
    return fmt::format("did you mean {}?", Quote(*nearest));
  std::vector<std::string> listed;
  for (const std::string& name : names.first(std::min(names.size(), kMostListed)))
    listed.push_back(Quote(name));
  return fmt::format("the {} are {}{}", what, fmt::join(listed, ", "),
                     names.size() > kMostListed ? " and others" : "");
}

}  // namespace sluice
