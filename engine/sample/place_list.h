#pragma once

#include <cstddef>

#include "engine/batch/batch_array.h"
#include "engine/device/list_queue.h"

namespace sluice {

// Points `array` at the first `size` values of that batch, unless the lists have no data.
template <typename T>
void PlaceList(BatchArray<T>& array, const DeviceLists<T>& lists, size_t batch, size_t size) {
  if (lists) array.PlaceAt({lists[batch], size});
}

}  // namespace sluice
