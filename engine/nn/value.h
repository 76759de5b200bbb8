// A matrix on a device, and the gradient that builds up for it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/device/device.h"

namespace sluice {

// The gradient of a whole matrix, which several Values may view. It is allocated when first
// written, and columns are cleared only if something would otherwise read them unwritten.
struct Gradient {
  size_t rows = 0;
  size_t columns = 0;
  DeviceBuffer buffer;
  std::vector<bool> written = std::vector<bool>(columns);
};

struct Value {
  // A value that has no gradient, and whose memory someone else keeps.
  static Value Of(size_t rows, const Columns& columns) {
    return {.rows = rows, .columns = columns};
  }

  // Packed rows that no tape made, with a gradient to be read afterwards if one is wanted.
  static Value Leaf(size_t rows, uint32_t columns, DeviceBuffer storage, bool has_gradient);

  bool empty() const { return columns.count == 0; }
  size_t width() const { return columns.count; }
  // Requires columns.plain().
  Rows floats() const { return {const_cast<float*>(columns.floats().data), columns.floats().step}; }

  Value SliceColumns(Range range) const;
  // SliceRows is only for parameters, whose gradients are always written.
  Value SliceRows(Range range) const;
  // A copy that keeps the gradient, and does not keep `storage` alive.
  Value WithoutValues() const;

  size_t rows = 0;
  Columns columns;
  DeviceBuffer storage;
  // The gradient of the stored numbers, before any normalisers. Null if none is wanted.
  std::shared_ptr<Gradient> gradient;
  size_t first_row = 0;  // Where this view starts within `gradient`.
  size_t first_column = 0;
  // If set, `columns` hold no values, and only Tape::Multiply can read them. See Matrix.
  const portable::Pull* deferred = nullptr;
};

// A copy, in `host` memory, of a value whose rows are plain and packed.
Array<float> Download(Device& device, BufferManager& host, const Value& value);

// The gradient of `value`, once everything has been added to it.
ConstRows GradientOf(Device& device, const Value& value);

// Makes `gradient` that of `value`, which is a whole matrix whose gradient is still unwritten.
void SetGradient(const Value& value, DeviceBuffer gradient);

// Where a kernel that can either write or add puts what it has for the gradient of `value`.
struct GradientTarget {
  Rows rows;
  bool add =
      false;  // False if nothing has written the gradient yet, so the kernel must write it all.
};
GradientTarget TargetFor(Device& device, const Value& value);

// Copies `count` floats on the device, or writes zeros if `from` is null.
void CopyFloats(Device& device, const float* from, float* to, size_t count);

// Adds `more` to the gradient of `value`, if `value` has one.
void AddGradient(Device& device, const Value& value, ConstRows more);

// Where a kernel writes what it has for the gradient of `value`: the gradient itself if nothing has
// written it yet, and else a buffer that Commit adds to it. The sink has no rows if `value` has no
// gradient.
class GradientSink {
 public:
  GradientSink(Device& device, const Value& value);

  Rows rows() const { return rows_; }
  void Commit() const;

 private:
  Device& device_;
  const Value& value_;
  DeviceBuffer buffer_;
  Rows rows_;
};

}  // namespace sluice
