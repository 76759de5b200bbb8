#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "storage/input/input.h"
#include "storage/input/npy_header.h"

namespace sluice {

// An .npy array as rows, whatever its byte order and layout. A vector is one column, and a
// record is one element.
class NpyArray {
 public:
  // Given a matrix's shape, says whether to read its columns as rows.
  using Transpose = std::function<bool(uint64_t rows, uint64_t columns)>;

  NpyArray(const Resources& resources, std::unique_ptr<Input> input,
           const Transpose& transpose = {}, NpyRecords records = NpyRecords::kRefuse);

  const NpyHeader& header() const { return header_; }
  const Input& input() const { return *input_; }
  bool transposed() const { return transposed_; }
  uint64_t rows() const { return rows_; }
  uint64_t columns() const { return columns_; }
  uint64_t next_row() const { return next_row_; }

  // Up to `most` rows, little-endian and at any alignment; none at the end. Valid until the next
  // call.
  std::span<const std::byte> Next(uint64_t most);

  // Converts elements that Next gave, which are numbers. Those beyond a float's range become
  // infinite.
  void ToFloats(const std::byte* elements, std::span<float> out) const;

 private:
  uint64_t row_bytes() const { return columns_ * header_.item_bytes; }
  void CheckSize();
  void Load();
  void LoadColumns(uint64_t rows);
  void OpenColumns();
  void CheckEnd();
  [[noreturn]] void FailShort(uint64_t found) const;

  Resources resources_;
  std::unique_ptr<Input> input_;
  NpyHeader header_;
  uint64_t rows_ = 0;
  uint64_t columns_ = 1;
  bool transposed_ = false;
  bool by_column_ = false;  // Whether the file holds one column after another.
  uint64_t data_offset_ = 0;
  std::unique_ptr<File> column_file_;
  uint64_t next_row_ = 0;
  Buffer tile_;
  Buffer column_;
  std::span<const std::byte> ready_;
};

}  // namespace sluice
