// The files of /proc and /sys that hold a number, or lines of a key and a number.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace sluice {

// The number after `key` at the start of a line; with no key, the file's first number. Nothing for
// "max" and -1, which mean no limit.
inline std::optional<uint64_t> ReadKernelNumber(const std::filesystem::path& path,
                                                std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    int64_t value = 0;
    if (std::istringstream(line.substr(key.size())) >> value && value >= 0) return value;
    break;
  }
  return std::nullopt;
}

}  // namespace sluice
