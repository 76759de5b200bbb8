// Inputs and results that are in the host's memory. They are not charged to the budget.
//
//   engine.Import("shop", {.edges = {engine.Register("orders", stream)}});
//   sluice::ResultTable scores = engine.Predict("run", {.in_memory = true}).table;
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

struct ArrowArrayStream;  // See arrow_abi.h.

namespace sluice {

// The path of a registered input is this folder and then its name. No disk has the folder.
constexpr std::string_view kMemoryFolder = "/<memory>/";

// One column of results, laid out as an Arrow array with no nulls.
struct ResultColumn {
  enum class Type {
    kInt64,
    kFloat32,
    kFloat64,
    kTimestamp,  // An int64 of microseconds since 1970, in UTC.
    kText,
  };

  std::string name;
  Type type = Type::kFloat32;
  uint32_t width = 0;  // The floats in each row, if the column is a vector. Otherwise 0.
  std::vector<std::byte> values;
  std::vector<int64_t> offsets;  // For text: row i is the bytes from offsets[i] to offsets[i + 1].
};

// The columns that a Parquet file of the results would have.
struct ResultTable {
  uint64_t rows = 0;
  std::vector<ResultColumn> columns;
};

}  // namespace sluice
