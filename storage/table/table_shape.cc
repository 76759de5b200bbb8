#include "storage/table/table_shape.h"

#include <algorithm>

#include "storage/base/keyed_random.h"

namespace sluice {

TableShape TableShape::Shard(uint32_t index, uint32_t count) const {
  TableShape part = *this;
  part.rows = (rows + count - 1 - index) / count;
  part.shard = index;
  part.shards = count;
  return part;
}

void TableShape::Initial(uint64_t first, std::span<float> floats) const {
  std::ranges::fill(floats, 0.0F);
  const uint64_t end = first + floats.size();
  for (uint64_t row = first / stride(); row * stride() < end && row < rows; ++row) {
    const uint64_t whole_row = (row * shards) + shard;
    if (whole_row >= random_rows) return;
    const uint64_t bits = RandomKey(key).With(whole_row).bits();
    const uint64_t start = row * stride();
    for (uint64_t at = std::max(start, first); at < std::min(start + dim, end); ++at) {
      const auto draw = static_cast<int32_t>(Mix64(bits + ((at - start) * kGoldenGamma)) >> 32);
      floats[at - first] = static_cast<float>(draw) * 0x1p-31F * bound;
    }
  }
}

bool TableShape::IsInitial(uint64_t row, const float* values) const {
  for (size_t i = 0; i < dim; ++i) {
    float first = 0;
    Initial((row * stride()) + i, {&first, 1});
    if (values[i] != first) return false;
  }
  return true;
}

}  // namespace sluice
