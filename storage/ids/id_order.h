// Users' ids are text, and nodes are numbered in the order of that text: shorter ids first, then
// byte by byte. That is numeric order for plain integers, so 0 to n - 1 number themselves, and it
// does not depend on the order of any file's rows.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice {

inline bool IdLess(std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

// Stands for an id that is not a node.
inline constexpr uint64_t kNoNode = UINT64_MAX;

}  // namespace sluice
