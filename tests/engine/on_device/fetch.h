#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/device/device.h"

namespace sluice::test {

// A copy of some values that are on `device`.
template <typename T>
std::vector<T> Fetch(Device& device, const T* values, size_t count) {
  std::vector<T> copy(count);
  if (count > 0) device.Read(std::as_writable_bytes(std::span(copy)), values);
  return copy;
}

}  // namespace sluice::test
