// The labels of nodes, and which loss they call for: cross-entropy for classes, binary
// cross-entropy for several labels, and squared or absolute error for real values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/kernels/portable/node_loss.h"
#include "sluice/dataset.h"

namespace sluice {

// Some nodes' labels, as a data set stores them.
class Labels {
 public:
  Labels(LabelKind kind, uint32_t classes, std::span<const std::byte> bytes);

  size_t rows() const { return rows_; }
  std::span<const std::byte> bytes() const { return {data_, rows_ * row_bytes_}; }
  // ClassOf is for classes, Has for several labels, and RealsOf for real values.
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

// One scale for each column of real labels. Empty if labels are learnt as they are.
using LabelScale = std::vector<portable::ColumnScale>;

struct Objective {
  Labels Read(std::span<const std::byte> bytes) const { return {kind, classes, bytes}; }

  // What the sum of the loss over `labels` is divided by to give its mean. 0 if no label is known.
  double Weight(const Labels& labels) const;

  LabelKind kind = LabelKind::kClass;
  uint32_t classes = 0;
  // Each class's weight or, with several labels, that of each label's positives. Empty if all are
  // 1.
  std::vector<float> class_weights;
  LabelScale scale;
  bool absolute = false;  // Whether the loss of real labels is their absolute error.
};

}  // namespace sluice
