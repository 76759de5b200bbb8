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

  // Each is a mean over the columns that have both positives and negatives.
  struct Areas {
    double roc = 0;        // The share of (negative, positive) pairs in order; a tie counts half.
    double precision = 0;  // Average precision, in which tied rows share one threshold.
    double positives = 0;  // Their share of the rows, which is the average precision of a guess.
    // For the last such column: calling the scores above this positive gives the best F1. It is 0
    // if that does as well, or if all the scores are the same.
    float threshold = 0;
  };

  // It will see at most `rows` in each column.
  Curves(const Resources& resources, uint64_t rows, uint32_t columns);

  void Add(uint32_t column, float score, bool positive);
  // Each column has seen `rows`, of which positives(column) were positive. Call it once.
  std::optional<Areas> Finish(uint64_t rows, const std::function<uint64_t(uint32_t)>& positives);

 private:
  ExternalSorter<uint64_t> sorter_;
};

}  // namespace sluice
