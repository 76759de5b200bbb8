#include "storage/input/column_names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "storage/base/fail.h"

namespace sluice {
namespace {

// The usual names for each Meaning, the most usual first.
constexpr std::array<std::string_view, 8> kWords = {
    " src source from head subject origin startid citing node1 id1 sender payer follower ",
    " dst dest destination target to tail object endid cited node2 id2 receiver recipient "
    "payee followee followed ",
    " rel relation predicate reltype relationtype edgetype ",
    " weight weights edgeweight ",
    " node id vertex nid nodeidx nodeindex entity uuid ",
    " label labels class classlabel classes target y ",
    " split set subset partition fold ",
    " part partition block cluster ",
};

// Where the header stands in the list for `meaning`, or npos.
size_t UsualIndex(std::string_view header, Meaning meaning) {
  // Neo4j puts a column's part after a colon, and its set of ids in brackets: "name:ID(Person)".
  header = header.substr(0, std::min<size_t>(header.find('('), 64));
  const size_t colon = header.rfind(':');
  std::string word = PlainName(header.substr(colon + 1));
  if (colon != std::string_view::npos && !IsAmong(word, " id startid endid ")) {
    word = PlainName(header.substr(0, colon));
  }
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
  return UsualIndex(header, meaning) != std::string_view::npos;
}

bool MeansAnything(std::string_view header) {
  for (size_t meaning = 0; meaning < kWords.size(); ++meaning) {
    if (Means(header, static_cast<Meaning>(meaning))) return true;
  }
  return false;
}

std::optional<size_t> ColumnCalled(const TableInfo& table, const std::string& name) {
  const auto header = std::ranges::find(table.headers, Lower(name), Lower);
  if (name.empty() || header == table.headers.end()) return std::nullopt;
  return header - table.headers.begin();
}

std::optional<size_t> FindColumn(const TableInfo& table, Meaning meaning) {
  const auto best = std::ranges::min_element(
      table.headers, {}, [&](const std::string& header) { return UsualIndex(header, meaning); });
  if (best == table.headers.end() || !Means(*best, meaning)) return std::nullopt;
  return best - table.headers.begin();
}

void RefuseTwoUsualColumns(const TableInfo& table, Meaning meaning, std::string_view flag) {
  std::vector<std::string> usual;
  for (const std::string& header : table.headers) {
    const bool coordinate = Lower(header) == "y";
    if (Means(header, meaning) && !coordinate) usual.push_back(Quote(header));
  }
  if (usual.size() < 2) return;
  Fail(ErrorKind::kInput, "{}: has the columns {}; choose one with {}", table.name,
       fmt::join(usual, " and "), flag);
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

std::vector<std::string> WordsOf(std::string_view header) {
  std::vector<std::string> words;
  uint8_t before = ' ';
  for (const uint8_t c : header) {
    const auto in_word = [](uint8_t byte) { return byte >= 0x80 || std::isalnum(byte) != 0; };
    const bool starts = !in_word(before) || (std::isupper(c) != 0 && std::islower(before) != 0) ||
                        (std::isdigit(c) != 0) != (std::isdigit(before) != 0);
    if (in_word(c) && starts) words.emplace_back();
    if (in_word(c)) words.back() += static_cast<char>(c < 0x80 ? std::tolower(c) : c);
    before = c;
  }
  return words;
}

std::string PlainName(std::string_view header) {
  return fmt::to_string(fmt::join(WordsOf(header), ""));
}

bool NamesSplitMask(std::string_view header) {
  std::vector<std::string> words = WordsOf(header);
  std::erase_if(words, [](const std::string& word) { return IsAmong(word, " is in mask set "); });
  return words.size() == 1 && IsAmong(words[0], " train training val valid validation test ");
}

bool EndsInId(std::string_view header) {
  return Lower(header).ends_with("_id") || Lower(header).ends_with(" id") ||
         header.ends_with("Id") || header.ends_with("ID");
}

bool IsIndexHeader(std::string_view header) {
  return header.empty() || header == "Unnamed: 0" || header == "__index_level_0__";
}

}  // namespace sluice
