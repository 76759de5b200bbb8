// Columns that no one leaf of the schema holds.
#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/typed_column.h"

namespace sluice {
namespace {

class SparkVectorColumn final : public TypedColumn {
 public:
  SparkVectorColumn(std::vector<std::unique_ptr<TypedColumn>> members, std::string name,
                    uint64_t first_row)
      : members_(std::move(members)), name_(std::move(name)), row_(first_row) {}

  void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) override {
    for (size_t row = 0; row < rows; ++row, ++row_) {
      std::array<Cell, 4> cells;
      for (size_t i = 0; i < cells.size(); ++i) members_[i]->Read(1, &cells[i], 1, arena);
      const auto& [type, size, indices, values] = cells;
      if (type.null()) {
        out[row * stride] = {};
        continue;
      }
      Expect(IsBelow(type, kDense + 1), "its type is neither 0, sparse, nor 1, dense");
      out[row * stride] = type.bits == kDense ? values : Spread(size, indices, values, arena);
    }
  }

 private:
  static constexpr uint64_t kDense = 1;

  static bool IsBelow(const Cell& cell, uint64_t limit) {
    return cell.kind == Cell::Kind::kUnsigned && cell.bits < limit;
  }

  // An empty list is a null, whose size is 0.
  Cell Spread(const Cell& size, const Cell& indices, const Cell& values, CellArena& arena) const {
    Expect(size.kind == Cell::Kind::kUnsigned, "it is sparse, and has no size");
    if (size.bits > kMaxFeatureColumns) {
      Fail(ErrorKind::kInput, "{}: row {} is a vector of {} values, and the limit is {}", name_,
           row_, size.bits, kMaxFeatureColumns);
    }
    Expect(indices.size == values.size, "it has not as many indices as values");
    if (size.bits == 0) return {};
    const std::span<Cell> dense = arena.NewList(size.bits, Cell::Real(0, sizeof(double)));
    for (size_t i = 0; i < indices.size; ++i) {
      const Cell& index = indices.list()[i];
      Expect(IsBelow(index, size.bits), "an index is outside its size");
      Expect(i == 0 || indices.list()[i - 1].bits < index.bits, "its indices do not ascend");
      dense[index.bits] = values.list()[i];
    }
    return Cell::List(dense);
  }

  void Expect(bool sound, std::string_view otherwise) const {
    if (sound) return;
    Fail(ErrorKind::kInput, "{}: row {} is no Spark vector: {}; export it again", name_, row_,
         otherwise);
  }

  std::vector<std::unique_ptr<TypedColumn>> members_;
  std::string name_;
  uint64_t row_;
};

class RangeColumn final : public TypedColumn {
 public:
  RangeColumn(uint64_t first, uint64_t step) : next_(first), step_(step) {}

  void Read(size_t rows, Cell* out, size_t stride, CellArena& /*arena*/) override {
    for (size_t row = 0; row < rows; ++row, next_ += step_)
      out[row * stride] = Cell::Integer(static_cast<int64_t>(next_));
  }

 private:
  uint64_t next_;  // Unsigned, so that the step past the last row may wrap.
  uint64_t step_;
};

}  // namespace

std::unique_ptr<TypedColumn> JoinSparkVector(std::vector<std::unique_ptr<TypedColumn>> members,
                                             std::string name, uint64_t first_row) {
  return std::make_unique<SparkVectorColumn>(std::move(members), std::move(name), first_row);
}

std::unique_ptr<TypedColumn> CountRange(int64_t start, int64_t step, uint64_t first_row) {
  return std::make_unique<RangeColumn>(start + (first_row * step), step);
}

}  // namespace sluice
