#include "storage/input/npy_array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/block_stream.h"
#include "storage/format/float_codec.h"
#include "storage/input/table.h"

namespace sluice {
namespace {

// No compressor that we read does better, even on zeros.
constexpr uint64_t kMaxExpansion = 1 << 16;

template <typename T>
void Convert(const std::byte* elements, std::span<float> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    T value;
    std::memcpy(&value, elements + (i * sizeof(T)), sizeof(T));
    out[i] = static_cast<float>(value);
  }
}

template <typename Signed>
void ConvertIntegers(bool is_signed, const std::byte* elements, std::span<float> out) {
  is_signed ? Convert<Signed>(elements, out) : Convert<std::make_unsigned_t<Signed>>(elements, out);
}

// Inlined with `size` constant, the copy is one move.
inline void Spread(std::span<const std::byte> items, size_t size, std::byte* out, size_t stride) {
  for (size_t at = 0; at < items.size(); at += size, out += stride) {
    std::memcpy(out, &items[at], size);
  }
}

}  // namespace

NpyArray::NpyArray(const Resources& resources, std::unique_ptr<Input> input,
                   const Transpose& transpose, NpyRecords records)
    : resources_(resources),
      input_(std::move(input)),
      header_(ReadNpyHeader(input_->bytes(), input_->name(), records)),
      data_offset_(input_->bytes().position()) {
  const std::vector<uint64_t>& shape = header_.shape;
  if (shape.size() > 2) {
    Fail(ErrorKind::kInput, "{}: has the shape ({}); reshape it to one or two dimensions",
         input_->name(), fmt::join(shape, ", "));
  }
  rows_ = shape.empty() ? 1 : shape[0];
  if (shape.size() == 2) {
    columns_ = shape[1];
    transposed_ = transpose && transpose(rows_, columns_);
    if (transposed_) std::swap(rows_, columns_);
    by_column_ = header_.fortran_order != transposed_ && columns_ > 1;
  }
  CheckSize();
}

void NpyArray::CheckSize() {
  CheckColumnCount(input_->name(), columns_);
  if (rows_ > kMaxEdges) {
    Fail(ErrorKind::kInput, "{}: its header claims {} rows, and the limit is 2^48", input_->name(),
         rows_);
  }
  const __uint128_t claimed = __uint128_t{rows_} * row_bytes();
  if (const auto size = input_->size()) {
    if (claimed > *size - data_offset_) FailShort(*size - data_offset_);
  } else if (claimed > UINT64_MAX / 2 ||
             (input_->EstimateSize() > 0 && claimed / kMaxExpansion > input_->EstimateSize())) {
    FailShort(input_->EstimateSize());
  }
  if (columns_ == 0) rows_ = 0;
}

void NpyArray::FailShort(uint64_t found) const {
  const auto claimed = std::min<__uint128_t>(__uint128_t{rows_} * row_bytes(), UINT64_MAX);
  Fail(
      ErrorKind::kInput,
      "{}: is truncated: its header claims ({}) of {}, which is {}, but it holds {}; copy it again",
      input_->name(), fmt::join(header_.shape, ", "), header_.TypeName(),
      FormatBytes(static_cast<uint64_t>(claimed)), FormatBytes(found));
}

std::span<const std::byte> NpyArray::Next(uint64_t most) {
  if (next_row_ == rows_) {
    CheckEnd();
    return {};
  }
  if (ready_.empty()) Load();
  const uint64_t count = std::min(most, ready_.size() / row_bytes());
  const std::span<const std::byte> taken = ready_.first(count * row_bytes());
  ready_ = ready_.subspan(taken.size());
  next_row_ += count;
  return taken;
}

// Reading to the end also makes a decompressor check its checksum.
void NpyArray::CheckEnd() {
  const auto size = input_->size();
  if (input_->plain() && size ? *size > data_offset_ + (rows_ * row_bytes())
                              : !input_->bytes().Peek().empty()) {
    Fail(ErrorKind::kInput, "{}: goes on after its array ends; save one array to a file",
         input_->name());
  }
}

void NpyArray::Load() {
  ByteStream& stream = input_->bytes();
  const uint64_t left = rows_ - next_row_;
  const bool in_place = !by_column_ && !header_.big_endian;
  if (in_place && stream.Peek().size() >= row_bytes()) {
    ready_ = stream.Peek().first(std::min(left, stream.Peek().size() / row_bytes()) * row_bytes());
    stream.Consume(ready_.size());
    return;
  }
  if (tile_.size() == 0) {
    const uint64_t room =
        in_place ? 0 : (by_column_ ? 8 : 1) * StreamBufferBytes(resources_.memory);
    const uint64_t rows =
        std::clamp<uint64_t>(std::min(room, columns_ * KiB(256)) / row_bytes(), 1, left);
    tile_ = resources_.memory.Allocate(rows * row_bytes(), "rows of an array");
  }
  const std::span<std::byte> tile = tile_.span().first(std::min(tile_.size(), left * row_bytes()));
  if (by_column_) {
    LoadColumns(tile.size() / row_bytes());
  } else if (stream.Read(tile) < tile.size()) {
    FailShort(stream.position() - data_offset_);
  }
  if (header_.big_endian && header_.kind != 'S') {
    const size_t word = header_.kind == 'U' ? 4 : header_.item_bytes;
    for (size_t at = 0; at < tile.size(); at += word) std::ranges::reverse(tile.subspan(at, word));
  }
  ready_ = tile;
}

void NpyArray::LoadColumns(uint64_t rows) {
  if (!column_file_) OpenColumns();
  const size_t size = header_.item_bytes;
  const std::span<std::byte> items = column_.span().first(rows * size);
  for (uint64_t column = 0; column < columns_; ++column) {
    column_file_->ReadExactly(data_offset_ + (((column * rows_) + next_row_) * size), items);
    std::byte* out = tile_.data() + (column * size);
    if (size == 4) {
      Spread(items, 4, out, row_bytes());
    } else if (size == 8) {
      Spread(items, 8, out, row_bytes());
    } else {
      Spread(items, size, out, row_bytes());
    }
  }
}

// Rows come from all over the file, so one that can only be streamed is unpacked to scratch space.
void NpyArray::OpenColumns() {
  column_ = resources_.memory.Allocate(tile_.size() / columns_, "a column of an array");
  if (input_->plain()) {
    column_file_ = resources_.fs.Open(input_->source().path, Access::kBuffered);
    return;
  }
  const uint64_t bytes = rows_ * row_bytes();
  resources_.scratch.Require(bytes);
  column_file_ = resources_.scratch.Create(Access::kBuffered);
  ByteStream& stream = input_->bytes();
  for (uint64_t done = 0; done < bytes;) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report(
        {.stage = "unpacking", .unit = "bytes", .done = done, .total = bytes});
    const auto piece = stream.Peek().first(std::min(stream.Peek().size(), bytes - done));
    if (piece.empty()) FailShort(done);
    column_file_->WriteAt(data_offset_ + done, piece);
    stream.Consume(piece.size());
    done += piece.size();
  }
}

void NpyArray::ToFloats(const std::byte* elements, std::span<float> out) const {
  const bool is_signed = header_.kind == 'i';
  if (header_.kind == 'f' && header_.item_bytes == 8) {
    Convert<double>(elements, out);
  } else if (header_.kind == 'f') {
    DecodeFloats(elements, header_.item_bytes == 4 ? FeatureType::kF32 : FeatureType::kF16, out);
  } else if (header_.item_bytes == 1) {
    ConvertIntegers<int8_t>(is_signed, elements, out);
  } else if (header_.item_bytes == 2) {
    ConvertIntegers<int16_t>(is_signed, elements, out);
  } else if (header_.item_bytes == 4) {
    ConvertIntegers<int32_t>(is_signed, elements, out);
  } else {
    ConvertIntegers<int64_t>(is_signed, elements, out);
  }
}

}  // namespace sluice
