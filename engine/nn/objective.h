// What training minimises: cross-entropy for classes, binary cross-entropy for several labels, and
// squared error for real values. It runs on the host, since it sees only a batch's seeds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sluice/dataset.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Some nodes' labels, as a data set stores them.
class Labels {
 public:
  Labels(LabelKind kind, uint32_t classes, std::span<const std::byte> bytes);

  size_t rows() const { return rows_; }
  // Each is for its own kind.
  int32_t ClassOf(size_t row) const { return reinterpret_cast<const int32_t*>(data_)[row]; }
  bool Has(size_t row, size_t label) const {
    return (std::to_integer<int>(data_[(row * row_bytes_) + (label / 8)] >> (label % 8)) & 1) != 0;
  }
  const float* RealsOf(size_t row) const {
    return reinterpret_cast<const float*>(data_ + (row * row_bytes_));
  }

 private:
  const std::byte* data_;
  size_t row_bytes_;
  size_t rows_;
};

// The model learns (value - mean) / unit for a column of real labels.
struct ColumnScale {
  float mean = 0;
  float unit = 1;
};
using LabelScale = std::vector<ColumnScale>;  // Empty if labels are learnt as they are.

struct Objective {
  Labels Read(std::span<const std::byte> bytes) const { return {kind, classes, bytes}; }

  // What the sum of the loss over `labels` is divided by to give its mean. 0 if none is known.
  double Weight(const Labels& labels) const;
  // Returns that sum, and replaces `outputs` by the gradient of the sum over `divisor`.
  double Differentiate(BufferManager& memory, const Labels& labels, double divisor,
                       std::span<float> outputs) const;
  // What that takes for `rows`.
  uint64_t Footprint(uint64_t rows) const;

  LabelKind kind = LabelKind::kClass;
  uint32_t classes = 0;
  std::vector<float> class_weights;  // Empty if all are 1. With several labels, of the positives.
  LabelScale scale;
};

}  // namespace sluice
