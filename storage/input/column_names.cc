#include "storage/input/column_names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "storage/base/fail.h"

namespace sluice {
namespace {

// By Meaning, the most usual first.
constexpr std::array<std::string_view, 8> kWords = {
    " src source from head subject origin startid citing node1 id1 ",
    " dst dest destination target to tail object endid cited node2 id2 ",
    " rel relation predicate reltype relationtype edgetype ",
    " weight weights edgeweight ",
    " node id vertex nid nodeidx nodeindex entity uuid ",
    " label labels class classlabel classes target y ",
    " split set subset partition fold ",
    " part partition block cluster ",
};

// Where the header stands in the list for `meaning`, or npos.
size_t Rank(std::string_view header, Meaning meaning) {
  std::string word = Lower(header.substr(0, 64));
  std::erase_if(word, [](char c) { return c == '_' || c == ' ' || c == '-' || c == ':'; });
  const std::string_view words = kWords.at(static_cast<size_t>(meaning));
  for (const std::string_view suffix : {"", "id", "node"}) {
    if (word.size() <= suffix.size() || !word.ends_with(suffix)) continue;
    word.resize(word.size() - suffix.size());
    if (const size_t at = words.find(" " + word + " "); at != std::string_view::npos) return at;
  }
  return std::string_view::npos;
}

}  // namespace

bool Means(std::string_view header, Meaning meaning) {
  return Rank(header, meaning) != std::string_view::npos;
}

bool MeansAnything(std::string_view header) {
  for (size_t meaning = 0; meaning < kWords.size(); ++meaning) {
    if (Means(header, static_cast<Meaning>(meaning))) return true;
  }
  return false;
}

std::optional<size_t> FindColumn(const TableInfo& table, Meaning meaning) {
  const auto best = std::ranges::min_element(
      table.headers, {}, [&](const std::string& header) { return Rank(header, meaning); });
  if (best == table.headers.end() || !Means(*best, meaning)) return std::nullopt;
  return best - table.headers.begin();
}

size_t ResolveColumn(const TableInfo& table, const std::string& choice, std::string_view flag) {
  const std::vector<std::string>& headers = table.headers;
  auto named = std::ranges::find(headers, choice);
  if (named == headers.end()) named = std::ranges::find(headers, Lower(choice), Lower);
  const bool from_end = choice.starts_with('-');
  const uint64_t position = ParseCanonical(choice.substr(from_end ? 1 : 0)).value_or(0);
  // A number is a position, unless it cannot be: headers such as 2024 are names.
  if (position >= 1 && position <= table.columns) {
    return from_end ? table.columns - position : position - 1;
  }
  if (named != headers.end()) return named - headers.begin();

  constexpr size_t kMostListed = 20;
  std::vector<std::string> listed;
  for (size_t i = 0; i < std::min(headers.size(), kMostListed); ++i) {
    listed.push_back(Quote(headers[i]));
  }
  Fail(ErrorKind::kUsage, "{}: has no column {} for {}; give a position from 1 to {}{}{}",
       table.name, Quote(choice), flag, table.columns,
       headers.empty() ? " (it has no header)" : " or one of ", fmt::join(listed, ", "));
}

std::optional<size_t> FindEndColumn(const TableInfo& table, Meaning meaning) {
  const std::string_view words = meaning == Meaning::kSource
                                     ? " src source from sender origin "
                                     : " dst dest destination target to receiver recipient ";
  const auto names_end = [&](const std::string& header) {
    std::string spaced = " ";
    for (const char c : header.substr(0, 64)) {
      if (std::isupper(static_cast<uint8_t>(c)) != 0 &&
          std::islower(static_cast<uint8_t>(spaced.back())) != 0)
        spaced += ' ';
      spaced += c == '_' || c == '-' || c == '.' ? ' ' : c;
    }
    spaced = Lower(spaced) + " ";
    const std::string first = spaced.substr(0, spaced.find(' ', 1) + 1);
    const std::string last = spaced.substr(spaced.rfind(' ', spaced.size() - 2));
    return words.find(first) != std::string_view::npos ||
           words.find(last) != std::string_view::npos;
  };
  if (std::ranges::count_if(table.headers, names_end) != 1) return std::nullopt;
  return std::ranges::find_if(table.headers, names_end) - table.headers.begin();
}

bool EndsInId(std::string_view header) {
  return Lower(header).ends_with("_id") || Lower(header).ends_with(" id") ||
         header.ends_with("Id") || header.ends_with("ID");
}

bool IsIndexHeader(std::string_view header) {
  return header.empty() || header == "Unnamed: 0" || header == "__index_level_0__";
}

}  // namespace sluice
