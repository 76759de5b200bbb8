// A YAML document as plain values that know their lines. Only yaml.cc includes yaml-cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// Parsing takes about this many bytes of memory for each byte of text.
inline constexpr uint64_t kYamlExpansion = 100;

struct Yaml {
  enum class Kind { kNull, kScalar, kList, kMap };

  // The member of a map that has this key, or null.
  const Yaml* Find(std::string_view name) const;

  Kind kind = Kind::kNull;
  uint32_t line = 1;        // Counted from 1. A member of a map has the line of its key.
  std::string key;          // Set for a member of a map.
  std::string text;         // A scalar's text.
  std::vector<Yaml> items;  // A list's items, or a map's members, in the order of the file.
};

// Parses one document, and expands its aliases. Throws kInput, with `name` and a line, for bad
// syntax, text that is not UTF-8, and a key that comes twice.
Yaml ParseYaml(const std::string& text, const std::string& name);

// `text` as a scalar that reads back as itself anywhere on one line, in quotes if it needs them.
std::string YamlScalar(std::string_view text);

}  // namespace sluice
