#include "storage/format/option_value.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace sluice {
namespace {

std::vector<std::string> SplitAt(char separator, std::string_view text) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(text, separator))
    pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

}  // namespace

void RejectText(std::string_view why) { Fail(ErrorKind::kUsage, "{}", why); }

std::vector<std::string> SplitAtCommas(std::string_view text) { return SplitAt(',', text); }

void RequireChoice(std::string_view text, std::string_view choices) {
  const std::vector<std::string> words = SplitAt('|', choices);
  if (std::ranges::count(words, text) == 0)
    RejectText(fmt::format("is not among the choices: {}", fmt::join(words, ", ")));
}

}  // namespace sluice
