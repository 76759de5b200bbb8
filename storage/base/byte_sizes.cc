// Sizes in bytes, as people write them.
#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "sluice/error.h"
#include "sluice/runtime.h"

namespace sluice {

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return value >= 100 ? fmt::format("{:.0f} {}", value, kUnits.at(unit))
                      : fmt::format("{:.3g} {}", value, kUnits.at(unit));
}

uint64_t ParseBytes(std::string_view text) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  std::string unit(end, text.data() + text.size());
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::tolower(letter & 0x7F));
  // GiB and G count in 1024s, and GB in 1000s.
  double scale = unit.empty() || unit == "b" ? 1 : 0;
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    ++power;
    if (unit == prefix || unit == prefix + "i" || unit == prefix + "ib") {
      scale = std::pow(1024, power);
    }
    if (unit == prefix + "b") scale = std::pow(1000, power);
  }
  const double bytes = count * scale;
  if (error != std::errc() || !(bytes >= 1 && bytes < 0x1p62)) {
    throw Error(ErrorKind::kUsage, "is not a size such as 512MiB or 1.5GiB");
  }
  return static_cast<uint64_t>(bytes);
}

}  // namespace sluice
