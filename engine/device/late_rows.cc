#include "engine/device/late_rows.h"

#include <utility>

namespace sluice {

uint64_t LateRows::Footprint(const Device& device, uint64_t buffer_rows, uint32_t width) {
  return device.on_host() ? 0 : 2 * LateRead::Footprint(buffer_rows * width * sizeof(float));
}

LateRows::LateRows(BufferManager& host, Device& device, uint64_t buffer_rows, uint32_t width,
                   Sink sink)
    : buffer_rows_(buffer_rows), width_(width), sink_(std::move(sink)) {
  if (device.on_host()) return;
  for (Slot& slot : slots_) slot.read.emplace(host, device, buffer_rows * width * sizeof(float));
}

void LateRows::Add(const float* values, uint64_t rows) {
  if (slots_[current_].rows.size() + rows > buffer_rows_) Swap();
  Slot& slot = slots_[current_];
  const Range more{added_, added_ + rows};
  added_ = more.end;
  if (!slot.read) return sink_(more, {values, rows * width_});
  const size_t bytes = rows * width_ * sizeof(float);
  if (slot.rows.size() == 0) {
    slot.read->Start(values, bytes);
    slot.rows = more;
  } else {
    slot.read->Append(values, bytes);
    slot.rows.end = more.end;
  }
}

void LateRows::Flush() {
  Swap();
  Swap();
}

void LateRows::Swap() {
  current_ = 1 - current_;
  Slot& slot = slots_[current_];
  if (!slot.read || slot.rows.size() == 0) return;
  const Range rows = std::exchange(slot.rows, {});
  sink_(rows, {reinterpret_cast<const float*>(slot.read->Finish().data()), rows.size() * width_});
}

}  // namespace sluice
