// Numbers on their way into a data set: features, weights and real labels.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>

#include "storage/format/float_codec.h"
#include "storage/input/table.h"

namespace sluice {

// Throws for a cell that should hold a number, and says why it may not.
[[noreturn]] void FailNotANumber(const TableInfo& table, uint64_t line, size_t column,
                                 const Cell& cell, std::string_view advice);

class ValueCheck {
 public:
  ValueCheck(FeatureType type, DataCheck& check)
      : type_(type), largest_(LargestValue(type)), check_(check) {}

  bool Fits(double value) const { return std::abs(value) <= largest_; }
  float largest() const { return largest_; }

  // For a value that does not fit: tells the data check, and returns what to store. That is NaN for
  // a value that is missing or infinite.
  float Mend(double value, const TableInfo& table, uint64_t line, size_t column) const;

 private:
  FeatureType type_;
  float largest_;
  DataCheck& check_;
};

}  // namespace sluice
