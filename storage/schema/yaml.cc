#include "storage/schema/yaml.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "storage/base/fail.h"
#include "storage/input/cell.h"
#include "storage/input/unicode.h"

namespace sluice {
namespace {

// An alias may hold itself, or double a document many times over.
constexpr int kMaxYamlDepth = 32;
constexpr uint64_t kMaxExpandedBytes = uint64_t{32} << 20;

uint32_t LineOf(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

class YamlCopier {
 public:
  explicit YamlCopier(const std::string& name) : name_(name) {}

  Yaml Copy(const YAML::Node& node, int depth) {
    Yaml copy{.line = LineOf(node.Mark())};
    bytes_ += sizeof(Yaml);
    if (depth > kMaxYamlDepth || bytes_ > kMaxExpandedBytes)
      Refuse(copy.line, "is nested too deeply, or its aliases make it too large");
    if (node.IsScalar()) {
      copy.kind = Yaml::Kind::kScalar;
      copy.text = TextIn(node);
    } else if (node.IsSequence()) {
      copy.kind = Yaml::Kind::kList;
      for (const YAML::Node& item : node) copy.items.push_back(Copy(item, depth + 1));
    } else if (node.IsMap()) {
      copy.kind = Yaml::Kind::kMap;
      CopyMembers(node, depth, copy.items);
    }
    return copy;
  }

 private:
  void CopyMembers(const YAML::Node& map, int depth, std::vector<Yaml>& members) {
    std::map<std::string, uint32_t> lines;
    for (const auto& entry : map) {
      const uint32_t line = LineOf(entry.first.Mark());
      if (!entry.first.IsScalar()) Refuse(line, "has a key that is not a name; put it in quotes");
      Yaml& member = members.emplace_back(Copy(entry.second, depth + 1));
      member.key = TextIn(entry.first);
      member.line = line;
      if (const auto [first, fresh] = lines.emplace(member.key, line); !fresh)
        Refuse(line, fmt::format("{} is on line {} already", Quote(member.key), first->second));
    }
  }

  std::string TextIn(const YAML::Node& scalar) {
    if (!IsUtf8(scalar.Scalar())) Refuse(LineOf(scalar.Mark()), "is not UTF-8; save it as that");
    bytes_ += scalar.Scalar().size();
    return scalar.Scalar();
  }

  [[noreturn]] void Refuse(uint32_t line, std::string_view why) const {
    Fail(ErrorKind::kInput, "{}:{}: {}", name_, line, why);
  }

  const std::string& name_;
  uint64_t bytes_ = 0;
};

}  // namespace

const Yaml* Yaml::Find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Yaml::key);
  return kind != Kind::kMap || found == items.end() ? nullptr : &*found;
}

Yaml ParseYaml(const std::string& text, const std::string& name) {
  try {
    return YamlCopier(name).Copy(YAML::Load(text), 0);
  } catch (const YAML::Exception& error) {
    const bool tabs = text.find("\n\t") != std::string::npos;
    Fail(ErrorKind::kInput, "{}:{}: is not YAML: {}{}", name, LineOf(error.mark), error.msg,
         tabs ? "; indent with spaces, and not tabs" : "");
  }
}

std::string YamlScalar(std::string_view text) {
  const auto plain = [](uint8_t c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  if (!text.empty() && text[0] != '-' && std::ranges::all_of(text, plain) &&
      !IsAmong(Lower(text), " null true false yes no on off ... ")) {
    return std::string(text);
  }
  std::string quoted = "\"";
  for (const uint8_t c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c < 0x20 || c == 0x7F ? fmt::format("\\x{:02X}", c) : std::string(1, c);
  }
  return quoted + '"';
}

}  // namespace sluice
