#include "storage/import/edge_ends.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "storage/base/fail.h"
#include "storage/ids/id_key.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

using Words = std::vector<std::string>;

constexpr std::array<std::string_view, 2> kEndWords = {
    " src source from origin orig sender payer caller follower citing ",
    " dst dest destination target to receiver recipient payee callee followee followed cited "};
// Alone, each of these may mean something else, as the "subject" of a message does.
constexpr std::array<std::array<std::string_view, 2>, 9> kEndPairs = {{{"head", "tail"},
                                                                       {"subject", "object"},
                                                                       {"start", "end"},
                                                                       {"row", "col"},
                                                                       {"u", "v"},
                                                                       {"i", "j"},
                                                                       {"h", "t"},
                                                                       {"1", "2"},
                                                                       {"a", "b"}}};
// Words that say how one node stands to another of its own kind.
constexpr std::string_view kRoleWords =
    " head tail subject object start end row col column left right first second other friend "
    "neighbor neighbour following follows parent child manager contact peer related similar next "
    "prev previous ";
constexpr std::string_view kIdWords = " id ids idx index key node nodeid vertex number no ";
// Words that say something about an edge or its ends, and never name a node.
constexpr std::string_view kAttributeWords =
    " time timestamp ts date datetime day month year hour created updated since at when step "
    "amount value price cost rating score weight count quantity qty distance length duration label "
    "type kind status sign rel relation predicate ";
constexpr std::string_view kKindWords =
    " user customer client member person author item product movie book song track article paper ";

Words HeaderWords(const TableInfo& table, size_t column) {
  Words words = WordsOf(table.headers[column]);
  std::erase_if(words, [](const std::string& word) { return IsAmong(word, kIdWords); });
  return words;
}

bool HasWord(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return IsAmong(word, list); });
}

// The words of a header that say what kind of thing it names.
Words KindOf(const TableInfo& table, size_t column) {
  Words words = HeaderWords(table, column);
  std::erase_if(words, [](const std::string& word) {
    return word.size() == 1 || ParseCanonical(word) || IsAmong(word, kRoleWords) ||
           IsAmong(word, kEndWords[0]) || IsAmong(word, kEndWords[1]);
  });
  return words;
}

bool IsAttribute(const TableInfo& table, size_t column) {
  return table.Is(ColumnType::kTime, column) || table.Is(ColumnType::kNested, column) ||
         HasWord(HeaderWords(table, column), kAttributeWords);
}

// The columns whose headers have one of the `list`. If some have no other word, only those.
std::vector<size_t> ColumnsNamed(const TableInfo& table, std::span<const size_t> columns,
                                 std::string_view list) {
  std::vector<size_t> named;
  std::vector<size_t> bare;
  for (const size_t column : columns) {
    const Words words = HeaderWords(table, column);
    if (IsAttribute(table, column) || !HasWord(words, list)) continue;
    named.push_back(column);
    if (words.size() == 1) bare.push_back(column);
  }
  return bare.empty() ? named : bare;
}

// What the first rows show of a column.
struct ColumnSample {
  ColumnSample(const TableInfo& table, const CellBatch& first, size_t column) {
    for (size_t row = 0; row < first.rows(); ++row) {
      Digits spare;
      const std::string_view text = TextOf(first.row(row)[column], spare);
      if (distinct.empty() || distinct.back() != IdKey(text)) distinct.push_back(IdKey(text));
      const auto number = NumberOf(first.row(row)[column], table.decimal);
      numbers &= number.has_value();
      fractions |= number && *number != std::trunc(*number);
      // Seconds or milliseconds from 1985 to 2049, or a date such as 2026-12-29.
      const auto within = [&](double unit) {
        return number > 4.7e8 * unit && number < 2.5e9 * unit;
      };
      times &= within(1) || within(1e3) ||
               (text.size() >= 10 && ParseCanonical(text.substr(0, 4)) && text[4] == '-' &&
                text[7] == '-');
    }
    runs = distinct.size();
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  }

  bool Shares(const ColumnSample& other) const {
    return std::ranges::any_of(
        distinct, [&](uint64_t key) { return std::ranges::binary_search(other.distinct, key); });
  }

  std::vector<uint64_t> distinct;  // The hashes of the column's values, ascending.
  size_t runs = 0;                 // The runs of equal values.
  bool numbers = true;
  bool fractions = false;
  bool times = true;
};

// With no header, the ends come first by custom. That holds only if no later column could be an
// end.
bool EndsComeFirst(const TableInfo& table, const CellBatch& first,
                   std::span<const size_t> columns) {
  const ColumnSample src(table, first, columns[0]);
  const ColumnSample dst(table, first, columns[1]);
  const bool linked = src.Shares(dst);
  // Edge ids and times never repeat in the other column, or differ from it in kind.
  const bool numbers_rows = !linked && first.rows() > 3 && src.distinct.size() == first.rows();
  if (src.times != dst.times || numbers_rows) return false;
  return std::ranges::all_of(columns.subspan(2), [&](size_t column) {
    const ColumnSample other(table, first, column);
    const bool shares = other.Shares(src) || other.Shares(dst);
    return (other.fractions && other.numbers) || (other.times && !src.times) ||
           (other.numbers != src.numbers && other.numbers != dst.numbers) || (linked && !shares) ||
           other.distinct.size() == 1 || 4 * other.distinct.size() <= dst.distinct.size();
  });
}

// Whether two of `others` look more like ends than `named` do: they share ids, and have far more of
// them, as "user" and "friend" do beside a "source" and a "target" that are kinds of device.
bool HasRivalEnds(const TableInfo& table, const CellBatch& first, Ends named,
                  std::span<const size_t> others) {
  constexpr size_t kMostCompared = 8;
  const size_t named_ids =
      std::max(ColumnSample(table, first, named.src.value_or(0)).distinct.size(),
               ColumnSample(table, first, named.dst.value_or(0)).distinct.size());
  std::vector<ColumnSample> rivals;
  for (const size_t column : others.first(std::min(others.size(), kMostCompared))) {
    ColumnSample sample(table, first, column);
    if (sample.fractions || sample.distinct.size() <= 4 * named_ids) continue;
    if (std::ranges::any_of(rivals, [&](const auto& rival) { return rival.Shares(sample); }))
      return true;
    rivals.push_back(std::move(sample));
  }
  return false;
}

bool IsSquareOfNumbers(const TableInfo& table, const CellBatch& first) {
  return first.rows() == table.columns && ColumnSample(table, first, 0).distinct.size() <= 2;
}

[[noreturn]] void FailWhichEnds(const TableInfo& table, const CellBatch& first) {
  constexpr size_t kMostEdgeColumns = 4;
  const bool bare = table.headers.empty();
  if (bare && (table.columns > kMostEdgeColumns || IsSquareOfNumbers(table, first))) {
    Fail(ErrorKind::kInput,
         "{}: has {} columns and no header. If it is an adjacency matrix, save it with "
         "scipy.sparse.save_npz{}; if each row is one edge, pass --src-column and --dst-column",
         table.name, table.columns,
         table.has_lines() ? "; if it is an adjacency list, pass --format edges=adjlist" : "");
  }
  Fail(ErrorKind::kInput,
       "{}: {} which columns are the ends of an edge; pass --src-column and --dst-column{}",
       table.name, bare ? "has no header to say" : "its header does not say",
       bare && table.columns == 3 && !ColumnSample(table, first, 0).times
           ? ", or if one is a relation, read it with --triples"
           : "");
}

}  // namespace

Ends NamedEnds(const TableInfo& table, std::span<const size_t> columns) {
  if (table.headers.empty()) return {};
  const auto only = [&](std::string_view list) -> std::optional<size_t> {
    const std::vector<size_t> named = ColumnsNamed(table, columns, list);
    return named.size() == 1 ? std::optional(named[0]) : std::nullopt;
  };
  const Ends ends{only(kEndWords[0]), only(kEndWords[1])};
  if (ends.src && ends.dst) return ends.src == ends.dst ? Ends() : ends;
  for (const auto& [first, second] : kEndPairs) {
    const Ends pair{only(fmt::format(" {} ", first)), only(fmt::format(" {} ", second))};
    if (!pair.src || !pair.dst || pair.src == pair.dst) continue;
    // "c1,c2,c3" and "a,b,c" only count the columns.
    const bool counts = (first == "1" || first == "a") &&
                        !ColumnsNamed(table, columns, first == "1" ? " 0 3 " : " c ").empty();
    if (!counts) return pair;
  }
  return ends;
}

Ends FindEnds(const TableInfo& table, const CellBatch& first, std::span<const size_t> columns,
              Ends given) {
  const Ends named = NamedEnds(table, columns);
  std::vector<size_t> rest(columns.begin(), columns.end());
  if (!table.headers.empty()) {
    std::erase_if(rest, [&](size_t column) {
      const bool in_folder = column >= table.columns - table.folder_columns;
      const bool beside = table.IsIndex(column) && columns.size() > 2;
      return IsAttribute(table, column) ||
             ((in_folder || beside) && column != named.src && column != named.dst);
    });
  }
  const size_t wanted = (given.src ? 0 : 1) + (given.dst ? 0 : 1);
  // One usual name among many may be a coincidence: a "source" that says where a row came from.
  if (rest.size() == wanted || ((given.src || named.src) && (given.dst || named.dst))) {
    if (!given.src && named.src) given.src = named.src;
    if (!given.dst && named.dst) given.dst = named.dst;
  }
  std::erase_if(rest, [&](size_t column) { return column == given.src || column == given.dst; });
  const size_t missing = (given.src ? 0 : 1) + (given.dst ? 0 : 1);
  if (missing == 0 && wanted == 2 && HasRivalEnds(table, first, given, rest))
    FailWhichEnds(table, first);
  if (missing == 0) return given;

  const bool by_format = table.graph.sources > 0 || table.format == FileFormat::kSnap ||
                         table.format == FileFormat::kKonect || table.format == FileFormat::kLinqs;
  const bool by_custom =
      table.headers.empty() && rest.size() > missing &&
      (missing == 1 || (!IsSquareOfNumbers(table, first) && EndsComeFirst(table, first, rest)));
  if (rest.size() < missing || (rest.size() > missing && !by_format && !by_custom)) {
    FailWhichEnds(table, first);
  }
  if (missing == 1) return {given.src.value_or(rest[0]), given.dst.value_or(rest[0])};
  return table.graph.reversed ? Ends{rest[1], rest[0]} : Ends{rest[0], rest[1]};
}

bool NameTwoKinds(const TableInfo& table, size_t src, size_t dst) {
  if (table.headers.empty()) return false;
  const std::array kinds = {KindOf(table, src), KindOf(table, dst)};
  return !kinds[0].empty() && !kinds[1].empty() && kinds[0] != kinds[1];
}

// Every table counts from 1, but the same text in two columns is seldom an accident.
bool IdsMayCollide(const TableInfo& table, const CellBatch& first, size_t src, size_t dst) {
  return ColumnSample(table, first, src).numbers || ColumnSample(table, first, dst).numbers ||
         (HasWord(KindOf(table, src), kKindWords) && HasWord(KindOf(table, dst), kKindWords));
}

size_t FindRelationColumn(const TableInfo& table, const CellBatch& first,
                          std::span<const size_t> columns) {
  const std::array<ColumnSample, 3> samples = {
      {{table, first, columns[0]}, {table, first, columns[1]}, {table, first, columns[2]}}};
  const auto share = [&](size_t a, size_t b) { return samples[a % 3].Shares(samples[b % 3]); };
  // Heads turn up as tails, and relations as neither.
  for (size_t i = 0; i < samples.size(); ++i) {
    if (share(i + 1, i + 2) && !share(i, i + 1) && !share(i, i + 2)) return columns[i];
  }
  // Where all are numbers, relations are few. But so are the values of a column that is sorted.
  const auto* const fewest = std::ranges::min_element(
      samples, {}, [](const ColumnSample& sample) { return sample.distinct.size(); });
  const size_t column = columns[fewest - samples.data()];
  if (3 * fewest->distinct.size() >= samples[1].distinct.size()) return columns[1];
  if (fewest->runs > 2 * fewest->distinct.size()) return column;
  Fail(ErrorKind::kInput, "{}: its relations may be in {} or in {}; pass --relation-column",
       table.name, table.ColumnName(columns[1]), table.ColumnName(column));
}

}  // namespace sluice
