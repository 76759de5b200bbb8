#include "storage/output/memory_results.h"

#include <algorithm>

#include "storage/input/cell.h"

namespace sluice {
namespace {

class MemoryResults final : public ResultFile {
 public:
  MemoryResults(const ResultSpec& spec, ResultTable& table) : table_(table) {
    table = {};
    for (const TypedResultColumn& column : TypedColumnsOf(spec)) {
      if (column.has_words()) {
        AddWords(column.name, column.integers, [&spec, column](const ResultRows& rows, size_t i) {
          return column.WordAt(spec, rows, i);
        });
      } else if (column.role != TypedResultColumn::Role::kTime) {
        const bool vector = column.role == TypedResultColumn::Role::kVector;
        AddFloats(column.name, column.value, spec.values_per_row(), vector ? spec.dim : 0);
      } else if (spec.times) {
        AddTimes(*spec.times);
      }
    }
  }

  void Write(const ResultRows& rows) override {
    for (size_t column = 0; column < appenders_.size(); ++column) {
      for (size_t i = 0; i < rows.ids.size(); ++i)
        appenders_[column](rows, i, table_.columns[column]);
    }
    table_.rows += rows.ids.size();
  }

  void Commit() override {}

 private:
  using Type = ResultColumn::Type;
  // Appends row i to a column.
  using Appender = std::function<void(const ResultRows& rows, size_t i, ResultColumn& column)>;

  template <typename T>
  static void Append(ResultColumn& column, const T* values, size_t count = 1) {
    const auto bytes = std::as_bytes(std::span(values, count));
    column.values.insert(column.values.end(), bytes.begin(), bytes.end());
  }

  void Add(ResultColumn column, Appender appender) {
    table_.columns.push_back(std::move(column));
    appenders_.push_back(std::move(appender));
  }

  template <typename Word>
  void AddWords(const std::string& name, bool integers, const Word& word) {
    if (integers) {
      Add({name, Type::kInt64}, [word](const ResultRows& rows, size_t i, ResultColumn& column) {
        const int64_t value = IntegerOf(word(rows, i)).value_or(0);
        Append(column, &value);
      });
      return;
    }
    Add({.name = name, .type = Type::kText, .offsets = {0}},
        [word](const ResultRows& rows, size_t i, ResultColumn& column) {
          const std::string_view text = word(rows, i);
          Append(column, text.begin(), text.size());
          column.offsets.push_back(std::ssize(column.values));
        });
  }

  void AddTimes(const ResultTimes& style) {
    if (style.unit != 0 && !style.whole) {
      Add({"time", Type::kFloat64},
          [&style](const ResultRows& rows, size_t i, ResultColumn& column) {
            const double value = style.NumberOf(rows.times[i]);
            Append(column, &value);
          });
      return;
    }
    Add({"time", style.unit == 0 ? Type::kTimestamp : Type::kInt64},
        [&style](const ResultRows& rows, size_t i, ResultColumn& column) {
          const int64_t value = rows.times[i] / std::max<Time>(style.unit, 1);
          Append(column, &value);
        });
  }

  // A column of the values from `first` in rows of `stride`. See ResultColumn for `width`.
  void AddFloats(const std::string& name, size_t first, size_t stride, uint32_t width) {
    Add({name, Type::kFloat32, width}, [=](const ResultRows& rows, size_t i, ResultColumn& column) {
      Append(column, rows.values + (i * stride) + first, std::max(width, 1U));
    });
  }

  ResultTable& table_;
  std::vector<Appender> appenders_;  // One for each column.
};

}  // namespace

std::unique_ptr<ResultFile> ResultCollector::Collect(const ResultSpec& spec) {
  return std::make_unique<MemoryResults>(spec, table_);
}

}  // namespace sluice
