#include "storage/base/mounts.h"

#include <charconv>
#include <fstream>
#include <sstream>

namespace sluice {
namespace {

// The kernel writes a space, a tab, a line end and a backslash as "\040" and so on.
std::string WithoutOctalEscapes(const std::string& field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    unsigned char byte = field[at];
    if (byte == '\\' && at + 3 < field.size()) {
      std::from_chars(&field[at + 1], field.data() + at + 4, byte, 8);
      at += 3;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

}  // namespace

std::vector<Mount> ReadMounts(const std::filesystem::path& table) {
  std::vector<Mount> mounts;
  std::ifstream file(table);
  for (std::string line; std::getline(file, line);) {
    const size_t dash = line.find(" - ");
    if (dash == std::string::npos) continue;
    std::string skipped;
    std::string root;
    std::string point;
    std::istringstream(line) >> skipped >> skipped >> skipped >> root >> point;
    const size_t type = dash + 3;
    mounts.push_back({.root = WithoutOctalEscapes(root),
                      .point = WithoutOctalEscapes(point),
                      .type = line.substr(type, line.find(' ', type) - type),
                      .options = line.substr(line.rfind(' ') + 1)});
  }
  return mounts;
}

}  // namespace sluice
