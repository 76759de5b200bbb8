// The areas under the ROC and precision-recall curves, exactly, by a sort that may spill.
#pragma once

#include <cstdint>
#include <optional>

#include "storage/sort/external_sorter.h"

namespace sluice {

class Curves {
 public:
  static constexpr uint64_t kFootprint = MiB(4);
  static uint64_t ScratchBytes(uint64_t rows, uint32_t columns);

  // Each area is a mean over the columns that have both positives and negatives.
  struct Areas {
    double roc = 0;        // The share of (negative, positive) pairs in order; a tie counts half.
    double precision = 0;  // Average precision, in which tied rows share one threshold.
    // The positives' share of the rows, which is the average precision of a guess.
    double positives = 0;
    // The score above which predicting a positive gives the best F1, in the last such column. It is
    // 0 if 0 does as well, or if all the scores are the same.
    float threshold = 0;
  };

  // Add may be called at most `rows` times for each column.
  Curves(const Resources& resources, uint64_t rows, uint32_t columns);

  void Add(uint32_t column, float score, bool positive);
  // Returns the areas, once each column has had `rows` scores, of which positives(column) were
  // positive. Call it once.
  std::optional<Areas> Finish(uint64_t rows, const std::function<uint64_t(uint32_t)>& positives);

 private:
  ExternalSorter<uint64_t> sorter_;
};

}  // namespace sluice
