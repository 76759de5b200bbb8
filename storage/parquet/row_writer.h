// Writes a plain Parquet table a row at a time. Without the Parquet module it throws kUsage.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "storage/resources.h"

namespace sluice {

// Every value is given as an integer, and the type says what the file holds for it.
struct WrittenColumn {
  enum class Type {
    kInteger,
    kHundredths,  // A float: the integer over 100.
    kTime,        // A timestamp: that many microseconds since 1970.
    kWord,        // A string: that entry of `words`.
  };

  std::string name;
  Type type = Type::kInteger;
  std::span<const std::string_view> words;  // They must outlive the writer.
  bool few_values = false;                  // Whether a dictionary suits the numbers.
};

class RowWriter {
 public:
  virtual ~RowWriter() = default;

  virtual void Write(std::initializer_list<int64_t> row) = 0;  // Takes a value for each column.
  // Gives the file its name. Without this call, nothing is left.
  virtual void Commit() = 0;
};

uint64_t ParquetRowsFootprint(size_t columns);
std::unique_ptr<RowWriter> CreateParquetRows(const Resources& resources, const Path& path,
                                             std::span<const WrittenColumn> columns);

}  // namespace sluice
