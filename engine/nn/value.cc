#include "engine/nn/value.h"

#include <algorithm>

namespace sluice {
namespace {

auto WrittenOf(const Value& value) {
  const auto first = value.gradient->written.begin() + static_cast<ptrdiff_t>(value.first_column);
  return std::pair(first, first + static_cast<ptrdiff_t>(value.width()));
}

bool IsUnwritten(const Value& value) {
  const auto [first, last] = WrittenOf(value);
  return std::find(first, last, true) == last;
}

// Returns the gradient's rows for `value`, marked as written. The caller must write whichever of
// those columns were not.
Rows Claim(Device& device, const Value& value) {
  Gradient& all = *value.gradient;
  if (all.buffer.data == nullptr) {
    all.buffer = device.Allocate(all.rows * all.columns * sizeof(float), "gradients");
  }
  const auto [first, last] = WrittenOf(value);
  std::fill(first, last, true);
  return {all.buffer.floats() + (value.first_row * all.columns) + value.first_column, all.columns};
}

Rows Filled(Device& device, const Value& value) {
  const auto [first, last] = WrittenOf(value);
  for (auto gap = std::find(first, last, false); gap != last; gap = std::find(gap, last, false)) {
    const Value unwritten =
        value.SliceColumns({static_cast<uint64_t>(gap - first),
                            static_cast<uint64_t>(std::find(gap, last, true) - first)});
    device.Run(portable::Convert{
        value.rows, {.count = unwritten.columns.count}, Claim(device, unwritten)});
  }
  return Claim(device, value);
}

}  // namespace

Value Value::Leaf(size_t rows, uint32_t columns, DeviceBuffer storage, bool has_gradient) {
  return {.rows = rows,
          .columns = Columns::Of(storage.floats(), columns),
          .storage = std::move(storage),
          .gradient = has_gradient ? std::make_shared<Gradient>(Gradient{rows, columns}) : nullptr};
}

Value Value::SliceColumns(Range range) const {
  Value slice = *this;
  slice.columns.data += range.begin * ElementBytes(columns.type);
  slice.columns.count = range.size();
  slice.first_column += range.begin;
  return slice;
}

Value Value::SliceRows(Range range) const {
  Value slice = *this;
  slice.columns.data += range.begin * columns.row_bytes;
  slice.rows = range.size();
  slice.first_row += range.begin;
  return slice;
}

Value Value::WithoutValues() const {
  Value shell = *this;
  shell.storage = {};
  return shell;
}

Array<float> Download(Device& device, BufferManager& host, const Value& value) {
  auto floats = host.AllocateArray<float>(value.rows * value.width(), "a model's outputs");
  device.Read(std::as_writable_bytes(floats.span()), value.columns.data);
  return floats;
}

ConstRows GradientOf(Device& device, const Value& value) { return Filled(device, value); }

void SetGradient(const Value& value, DeviceBuffer gradient) {
  value.gradient->buffer = std::move(gradient);
  value.gradient->written.assign(value.width(), true);
}

GradientTarget TargetFor(Device& device, const Value& value) {
  if (IsUnwritten(value)) return {Claim(device, value), /*add=*/false};
  return {Filled(device, value), /*add=*/true};
}

void CopyFloats(Device& device, const float* from, float* to, size_t count) {
  constexpr uint32_t kRow = 1024;
  const auto copy = [&](size_t first, size_t rows, uint32_t columns) {
    device.Run(portable::Convert{
        rows,
        from == nullptr ? Columns{.count = columns} : Columns::Of({from + first, kRow}, columns),
        {to + first, kRow}});
  };
  copy(0, count / kRow, kRow);
  copy(RoundDown(count, kRow), 1, count % kRow);
}

void AddGradient(Device& device, const Value& value, ConstRows more) {
  if (!value.gradient) return;
  const auto [rows, add] = TargetFor(device, value);
  device.Run(portable::Convert{value.rows, Columns::Of(more, value.width()), rows, add});
}

GradientSink::GradientSink(Device& device, const Value& value) : device_(device), value_(value) {
  if (!value.gradient) return;
  if (IsUnwritten(value)) {
    rows_ = Claim(device, value);
    return;
  }
  buffer_ = device.Allocate(value.rows * value.width() * sizeof(float), "gradients");
  rows_ = {buffer_.floats(), value.width()};
}

void GradientSink::Commit() const {
  if (buffer_.data != nullptr) AddGradient(device_, value_, rows_);
}

}  // namespace sluice
