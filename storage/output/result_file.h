// Results about nodes, in the format that a file's name asks for. They stream: no memory grows
// with their number, and the file appears only when it is whole.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/dataset/time.h"
#include "storage/resources.h"

namespace sluice {

enum class ResultFormat { kCsv, kParquet, kNpy, kWord2Vec, kMetisParts, kMemory };

// A column `time`, which follows the id.
struct ResultTimes {
  static constexpr size_t kMostTextBytes = 64;

  double NumberOf(Time time) const { return static_cast<double>(time) / static_cast<double>(unit); }

  Time unit = 0;       // If not 0, times are numbers that count this. Otherwise timestamps.
  bool whole = false;  // Whether every such number is an integer.
  std::function<std::string(Time)> text;  // Writes a time for CSV. It is thread-safe.
};

struct ResultSpec {
  bool vectors() const { return dim > 0; }
  size_t values_per_row() const {
    return vectors() ? dim : size_t{!assignment} + size_t{!second_score.empty()};
  }
  bool has_class() const { return !vectors() && (!pairs || !labels.empty()); }
  bool two_ids() const { return pairs || labelled_pairs; }
  std::string id_column() const { return two_ids() ? "src" : "node"; }
  std::string class_column() const {
    if (pairs) return "relation";
    return assignment ? "part" : "prediction";
  }

  Path path;
  uint64_t rows = 0;
  uint32_t dim = 0;  // The values in each node's vector. 0 for a class and its score.
  std::vector<std::string> column_names;  // The names of the vector's values. None for embeddings.
  bool assignment = false;                // The class is a part, and has no score.
  std::vector<std::string> labels;        // The name of each class.
  bool integer_ids = false;               // Whether every id fits int64.
  uint32_t longest_id = 0;                // Without `integer_ids`: the bytes of the longest id.
  bool ids_are_rows = false;              // Whether row i is about the node with id i.
  bool raw_text = false;     // In CSV, leave text that a spreadsheet would run as it is.
  bool pairs = false;        // A second id comes before the score. Any classes are relations.
  std::string second_score;  // If not empty, the name of a column that follows the score.
  std::optional<ResultTimes> times;
  bool labelled_pairs = false;  // A second id follows the first, and the rest is as for nodes.
};

struct ResultRows {
  std::span<const std::string_view> ids;
  const uint32_t* classes = nullptr;  // Each row's class, for predictions.
  const float* values = nullptr;      // Each row's score, or its vector.
  const std::string_view* second_ids = nullptr;
  const Time* times = nullptr;  // Each row's time, if the spec has times.
};

// A column of the formats that have types: Parquet, and tables in memory.
struct TypedResultColumn {
  enum class Role { kId, kSecondId, kTime, kClass, kValue, kVector };

  bool has_words() const {
    return role == Role::kId || role == Role::kSecondId || role == Role::kClass;
  }
  // The column's id or class in row i. Requires has_words().
  std::string_view WordAt(const ResultSpec& spec, const ResultRows& rows, size_t i) const;

  std::string name;
  Role role;
  bool integers = false;  // Whether the column's words are all integers, and are written as such.
  size_t value = 0;       // For kValue, the column's place among a row's values.
};

// The columns in their order. Those of values come last.
std::vector<TypedResultColumn> TypedColumnsOf(const ResultSpec& spec);

class ResultFile {
 public:
  // The most rows that one call of Write takes.
  static size_t BatchRows(const ResultSpec& spec);

  virtual ~ResultFile() = default;

  virtual void Write(const ResultRows& rows) = 0;
  virtual void Commit() = 0;
};

// The values of `labels` if they are all integers, which typed formats then keep. Else empty.
std::vector<int64_t> IntegerLabels(const ResultSpec& spec);

}  // namespace sluice
